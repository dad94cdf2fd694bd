// Service Bus itself never ran here. The peer follows its documentation and the requests that Microsoft's client makes.

import { expect, onTestFinished, test, vi } from 'vitest';
import { ack, never, outcome, scriptedPeer } from './scripted-peer.ts';

const tag = Buffer.from('000102030405060708090a0b0c0d0e0f', 'hex');
const token = '030201000504070608090a0b0c0d0e0f';
const lockLost = { condition: 'com.microsoft:message-lock-lost', description: `The lock ${token} is invalid.` };

async function serviceBus(statusOf = (_token) => 200) {
  const peer = await scriptedPeer();
  const requests = [];
  peer.container.on('message', ({ message, delivery, receiver }) => {
    delivery.accept();
    requests.push({ node: receiver.target.address, ...message });
    peer.senders
      .findLast(({ target }) => target.address === message.reply_to)
      .send({
        correlation_id: message.message_id,
        application_properties: { statusCode: statusOf(message.body['lock-tokens'][0].toString('hex')) },
      });
  });
  return { peer, requests, subscription: await peer.open({ broker: 'service-bus', lockDuration: '1m' }) };
}

test('its label has a lease per message, confirmed acks and a dead-letter queue', async () => {
  const { subscription } = await serviceBus();
  expect(subscription.scope).toMatchObject({
    broker: 'Azure Service Bus',
    lease: { kind: 'message', minMs: 60_000, maxMs: 60_000 },
    ackProves: 'confirmed',
    canReject: true,
    ordered: false,
    deliveryLimit: 10,
  });
});

test('a lock is renewed at the management node, by its token and its link', async () => {
  const { peer, requests, subscription } = await serviceBus();
  const { delivery, sent } = await peer.deliver(subscription, undefined, tag);
  expect(await subscription.extend([delivery], 60_000)).toEqual([{ status: 'extended' }]);
  expect(requests).toMatchObject([
    {
      node: 'orders/$management',
      application_properties: { operation: 'com.microsoft:renew-lock', 'associated-link-name': sent.link.name },
      body: { 'lock-tokens': [Buffer.from(token, 'hex')] },
    },
  ]);
});

test('one lost lock is told from its neighbours, and its ack is refused', async () => {
  const statuses = { [token]: 410, ['01'.repeat(16)]: 200, ['02'.repeat(16)]: 503 };
  const { peer, subscription } = await serviceBus((each) => statuses[each]);
  const held = [];
  for (const each of [tag, Buffer.alloc(16, 1), Buffer.alloc(16, 2)]) {
    held.push((await peer.deliver(subscription, undefined, each)).delivery);
  }
  expect(await subscription.extend(held, 60_000)).toMatchObject([
    { status: 'lost' },
    { status: 'extended' },
    { status: 'unknown' },
  ]);
  expect(await subscription.settle([ack(held[0])])).toMatchObject([{ status: 'refused' }]);
});

test('renewal goes on after the idle management link is detached', async () => {
  const { peer, subscription } = await serviceBus();
  const { delivery } = await peer.deliver(subscription, undefined, tag);
  await subscription.extend([delivery], 60_000);
  peer.receivers[0].close({ condition: 'amqp:link:detach-forced' });
  await expect.poll(() => peer.receivers[0].is_closed()).toBe(true);
  expect(await subscription.extend([delivery], 60_000)).toEqual([{ status: 'extended' }]);
  expect(delivery.lost.aborted).toBe(false);
});

test('an ack is confirmed only by the verdict, and lock-lost refuses it without quoting the token', async () => {
  const { peer, subscription } = await serviceBus();
  const [kept, lost] = [await peer.deliver(subscription), await peer.deliver(subscription)];
  kept.sent.link.on('accepted', ({ delivery }) => {
    if (delivery === kept.sent) delivery.update(true, outcome('accepted'));
    else setTimeout(() => delivery.update(true, outcome('rejected', { error: lockLost })));
  });
  expect(await subscription.settle([ack(kept.delivery), ack(lost.delivery)])).toEqual([
    { status: 'confirmed' },
    { status: 'refused', reason: lockLost.condition },
  ]);
});

test('a release abandons and does not defer, and a reject dead-letters with its reason', async () => {
  const { peer, subscription } = await serviceBus();
  const [released, rejected] = [await peer.deliver(subscription), await peer.deliver(subscription)];
  for (const event of ['modified', 'rejected']) {
    released.sent.link.on(event, ({ delivery }) => delivery.update(true, outcome('accepted')));
  }
  const results = await subscription.settle([
    { action: 'release', delivery: released.delivery, delayMs: 0 },
    { action: 'reject', delivery: rejected.delivery, reason: 'no such customer' },
  ]);
  expect(results).toEqual([{ status: 'confirmed' }, { status: 'confirmed' }]);
  expect(released.sent.remote_state.undeliverable_here).toBe(false);
  expect(rejected.sent.remote_state.error).toMatchObject({
    condition: 'com.microsoft:dead-letter',
    info: { DeadLetterErrorDescription: 'no such customer' },
  });
});

test("a delivery has the broker's count and time", async () => {
  const { peer, subscription } = await serviceBus();
  const enqueuedAt = new Date('2026-01-02T03:04:05Z');
  const message = { body: 'one', delivery_count: 2, message_annotations: { 'x-opt-enqueued-time': enqueuedAt } };
  expect((await peer.deliver(subscription, message)).delivery).toMatchObject({ receiveCount: 3, enqueuedAt });
});

test('the end of a lock is a header that does not identify the message, and its token is none', async () => {
  const { peer, subscription } = await serviceBus();
  const message_annotations = { 'x-opt-locked-until': new Date(0), 'x-opt-sequence-number': 7 };
  const message = {
    body: 'one',
    message_annotations,
    footer: { 'x-sum': 9 },
    delivery_annotations: { 'x-opt-lock-token': token },
  };
  expect((await peer.deliver(subscription, message)).delivery).toMatchObject({
    headers: [
      ['x-sum', '9'],
      ['x-opt-locked-until', '1970-01-01T00:00:00.000Z'],
      ['x-opt-sequence-number', '7'],
    ],
    varyingHeaders: ['x-opt-locked-until'],
  });
});

test.for([
  [
    'It is not possible for an entity that requires sessions to create a non-sessionful message receiver.',
    /requires sessions/,
  ],
  ['Cannot create a message receiver on an entity with auto-forwarding enabled.', /does not allow this use/],
])('a link that is refused with "%s" does not blame a permission', async ([description, message]) => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => {
    link.set_source({});
    link.close({ condition: 'amqp:not-allowed', description });
  };
  await expect(peer.open({ broker: 'service-bus' })).rejects.toThrow(message);
});

test('a publication that lacks a session is told what it needs', async () => {
  const peer = await scriptedPeer();
  const error = { condition: 'amqp:not-allowed', description: 'The SessionId was not set on a message.' };
  peer.container.on('message', ({ delivery }) => delivery.update(true, outcome('rejected', { error })));
  const results = await peer.publisher().publish([{ id: 'a', destination: 'orders', body: null, headers: [] }]);
  expect(results).toMatchObject([{ status: 'refused', reason: expect.stringContaining('orderingKey') }]);
});

/** Two messages arrive on credit that a receive left over, and wait in the adapter. The lock of `lost` is gone. */
async function withTwoWaiting() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const bus = await serviceBus((each) => (each === token ? 410 : 200));
  const [link] = bus.peer.senders;
  link.on('sender_draining', () => link.set_drained(true));
  link.on('modified', ({ delivery }) => delivery.update(true, outcome('accepted')));
  link.send({ body: 'first' });
  const [first] = await bus.subscription.receive(3, never);
  link.send({ body: 'lost' }, tag);
  const kept = link.send({ body: 'kept' }, Buffer.alloc(16, 1));
  const renewal = async () => {
    // The reply comes behind all that the peer has sent so far.
    await bus.subscription.extend([first], 60_000);
    const before = bus.requests.length;
    vi.advanceTimersByTime(15_000);
    await bus.subscription.extend([first], 60_000);
    return bus.requests.slice(before, -1).map(({ body }) => body['lock-tokens'][0].toString('hex'));
  };
  return { ...bus, kept, renewal };
}

test('locks are renewed while messages wait in the adapter, and one that is lost is not handed on', async () => {
  const { subscription, renewal } = await withTwoWaiting();
  expect(await renewal()).toEqual([token, '01'.repeat(16)]);
  expect(await renewal()).toEqual(['01'.repeat(16)]);
  expect(await subscription.receive(3, never)).toMatchObject([{ body: Buffer.from('kept') }]);
  expect(await renewal()).toEqual([]);
});

test('a message that has waited in the adapter for five minutes goes back to the queue', async () => {
  const { kept, renewal } = await withTwoWaiting();
  for (let quarter = 0; quarter < 20; quarter++) expect(await renewal()).toContain('01'.repeat(16));
  expect(await renewal()).toEqual([]);
  await vi.waitUntil(() => kept.remote_state?.undeliverable_here === false, { timeout: 30_000 });
});
