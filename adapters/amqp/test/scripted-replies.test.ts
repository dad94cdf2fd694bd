// Replies that neither RabbitMQ 4.2 nor Artemis can be made to give.

import { expect, test } from 'vitest';
import { ack, never, outcome, scriptedPeer } from './scripted-peer.ts';

const outgoing = (id, orderingKey) => ({ id, destination: 'orders', body: Buffer.from(id), headers: [], orderingKey });

test('an unknown broker that refuses settle mode second is asked for first', async () => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => {
    if (link.rcv_settle_mode !== 1) return;
    link.set_source({});
    link.close({ condition: 'amqp:not-implemented' });
  };
  expect((await peer.open()).scope).toMatchObject({ ackProves: 'sent', canReject: false });
});

test('an unknown broker claims no order, and a group is an ordering key unless that is turned off', async () => {
  const peer = await scriptedPeer();
  for (const [orderByGroup, orderingKey] of [
    [false, undefined],
    [undefined, 'customer'],
  ]) {
    const subscription = await peer.open({ orderByGroup });
    const { delivery } = await peer.deliver(subscription, { body: 'one', group_id: 'customer' });
    expect(subscription.scope.ordered).toBe(false);
    expect(delivery).toMatchObject({ orderingKey, headers: [['amqp-group-id', 'customer']] });
  }
});

test('a broker that does not tell its delivery limit is taken to have its default', async () => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => {
    if (link.target.address !== 'activemq.management') return;
    link.set_target({});
    link.close({ condition: 'amqp:unauthorized-access' });
  };
  expect((await peer.open({ broker: 'artemis' })).scope).toMatchObject({ deliveryLimit: 10, canReject: false });
});

test('a broker that would settle each message as it sends it is refused', async () => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => {
    link.local.attach.snd_settle_mode = 1;
  };
  await expect(peer.open()).rejects.toThrow(/would forget each message/);
});

test('a refused permission names the address', async () => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => {
    link.set_source({});
    link.close({ condition: 'amqp:unauthorized-access' });
  };
  await expect(peer.open()).rejects.toMatchObject({
    code: 'SOURCE_DENIED',
    message: expect.stringContaining('address (orders)'),
  });
});

test('an unanswered ack is unknown, and a repeat gets the late verdict without a second outcome', async () => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { sent, delivery } = await peer.deliver(subscription);
  let outcomes = 0;
  sent.link.on('accepted', () => outcomes++);
  expect(await subscription.settle([ack(delivery)])).toMatchObject([{ status: 'unknown' }]);
  const repeat = subscription.settle([ack(delivery)]);
  setImmediate(() => sent.update(true, outcome('accepted')));
  expect(await repeat).toEqual([{ status: 'confirmed' }]);
  expect(outcomes).toBe(1);
}, 30_000);

test('an ack that the broker settles with another outcome is refused', async () => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { sent, delivery } = await peer.deliver(subscription);
  sent.link.on('accepted', () => sent.update(true, outcome('released')));
  expect(await subscription.settle([ack(delivery)])).toMatchObject([{ status: 'refused' }]);
});

test('a delivery that the broker took back, as RabbitMQ 4.3 does at its timeout, is settled and not acked', async () => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { sent, delivery } = await peer.deliver(subscription);
  sent.update(false, outcome('released'));
  await peer.deliver(subscription);
  await peer.deliver(subscription);
  expect(await subscription.settle([ack(delivery)])).toMatchObject([{ status: 'refused' }]);
  await expect.poll(() => sent.remote_settled).toBe(true);
});

test("RabbitMQ's reply to an ack proves nothing once the link has closed", async () => {
  const peer = await scriptedPeer();
  peer.onAttach = (link) => link.target.address === '/management' && link.close({ condition: 'amqp:not-allowed' });
  const subscription = await peer.open({ broker: 'rabbitmq' });
  const sender = peer.senders.find(({ source }) => source.address === '/queues/orders');
  const sent = sender.send({ body: 'one' });
  const [delivery] = await subscription.receive(1, never);
  sender.on('accepted', () => {
    // One write, so that both frames are read before anything else runs.
    const { socket } = sender.connection;
    socket.cork();
    sender.close();
    setImmediate(() => {
      sent.update(true, outcome('accepted'));
      setImmediate(() => socket.uncork());
    });
  });
  expect(await subscription.settle([ack(delivery)])).toMatchObject([{ status: 'unknown' }]);
});

test('a detached link loses its deliveries, and the next receive attaches again', async () => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { sent, delivery } = await peer.deliver(subscription);
  const waiting = subscription.receive(1, never);
  sent.link.close({ condition: 'amqp:link:detach-forced' });
  await expect(waiting).rejects.toThrow(/detach-forced/);
  expect(delivery.lost.aborted).toBe(true);
  peer.onAttach = (link) => link.once('sendable', () => link.send({ body: 'again' }));
  expect(await subscription.receive(1, never)).toMatchObject([
    { body: Buffer.from('again'), lost: { aborted: false } },
  ]);
});

test('a transfer that the broker aborts is not taken for a message', async () => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { session } = peer.senders[0];
  const output = session.output.bind(session);
  session.output = (frame, payload) => output(payload ? Object.assign(frame, { aborted: true }) : frame, payload);
  await expect(peer.deliver(subscription)).rejects.toThrow(/aborted-transfer/);
});

test.for([
  ['is cut short', '005375a0ff01'],
  ['has an unknown type', '0053770102'],
  ['has a string that is not UTF-8', '005377a102c328'],
  ['has an array of a million nulls in five bytes', '005377f000000005000f424040'],
  ['has a map as the key of a map', '005377c10502c1010040'],
])('a message that %s arrives whole as its body, and the link goes on', async ([, hex]) => {
  const peer = await scriptedPeer();
  const subscription = await peer.open();
  const { delivery } = await peer.deliver(subscription, Buffer.from(hex, 'hex'));
  expect(delivery.body).toEqual(Buffer.from(hex, 'hex'));
  expect((await peer.deliver(subscription)).delivery.body).toEqual(Buffer.from('one'));
});

test.for([
  ['accepted', {}, { status: 'confirmed' }],
  ['released', {}, { status: 'refused', permanent: false }],
  ['modified', {}, { status: 'refused', permanent: false }],
  ['modified', { delivery_failed: true }, { status: 'unknown' }],
  ['rejected', { error: { condition: 'amqp:resource-limit-exceeded' } }, { status: 'refused', permanent: false }],
  ['rejected', { error: { condition: 'com.microsoft:timeout' } }, { status: 'unknown' }],
  ['rejected', { error: { condition: 'amqp:decode-error' } }, { status: 'refused', permanent: true }],
])('a publication answered with %s %j is %j', async ([name, fields, result]) => {
  const peer = await scriptedPeer();
  peer.container.on('message', ({ delivery }) => delivery.update(true, outcome(name, fields)));
  expect(await peer.publisher().publish([outgoing('one')])).toMatchObject([result]);
});

test('when a link ends, what was sent is unknown and what had no credit is refused', async () => {
  const peer = await scriptedPeer({ credit_window: 0 });
  peer.onAttach = (link) => link.add_credit(1);
  peer.container.on('message', ({ receiver }) => receiver.close({ condition: 'amqp:internal-error' }));
  expect(await peer.publisher().publish([outgoing('sent'), outgoing('kept')])).toMatchObject([
    { status: 'unknown' },
    { status: 'refused', permanent: false },
  ]);
});

test('one publication with no verdict does not hold up 3,000 behind it', async () => {
  const peer = await scriptedPeer({ session_buffer_size: 10_000 });
  const unanswered = [];
  peer.container.on('message', ({ message, delivery }) => {
    if (message.message_id === 'slow') unanswered.push(delivery);
    else delivery.accept();
  });
  const publisher = peer.publisher();
  const slow = publisher.publish([outgoing('slow')]);
  const results = await publisher.publish(Array.from({ length: 3_000 }, (_, index) => outgoing(String(index))));
  expect(new Set(results.map(({ status }) => status))).toEqual(new Set(['confirmed']));
  unanswered[0].accept();
  expect(await slow).toEqual([{ status: 'confirmed' }]);
}, 30_000);

test('one ack with no verdict does not hold up 3,000 deliveries behind it', async () => {
  const peer = await scriptedPeer({ session_buffer_size: 10_000 });
  const subscription = await peer.open();
  const { sent: slow, delivery: first } = await peer.deliver(subscription);
  slow.link.on('accepted', ({ delivery }) => delivery === slow || delivery.update(true, outcome('accepted')));
  const unanswered = subscription.settle([ack(first)]);
  for (let index = 0; index < 3_000; index++) slow.link.send({ body: index });
  for (let left = 3_000; left > 0; ) {
    const deliveries = await subscription.receive(left, never);
    expect(deliveries, `with ${left} to go`).not.toEqual([]);
    await subscription.settle(deliveries.map(ack));
    left -= deliveries.length;
  }
  await subscription.close();
  expect(await unanswered).toMatchObject([{ status: 'unknown' }]);
}, 60_000);
