import { createWorker, route } from 'quittance';
import { expect, it } from 'vitest';
import {
  A,
  BY,
  backUp,
  charging,
  inDoubt,
  insert,
  latch,
  needs,
  never,
  openShop,
  provider,
} from '../../core/test/change/scene.ts';
import { moduleOf, quittance, WHY } from './terminal.ts';

const LATER = { delay: () => '10m' };
const failsOnce = (order, { tx, attemptNumber }) =>
  order.fails && attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, order);

/** Runs `return` on a shop. `publish` is given the real call first. */
async function giveBack(
  shop,
  flags = [],
  { publish = (real, messages) => real(messages), shared = false, handler = shop.handler(), ...options } = {},
) {
  const source = shop.broker.source('orders');
  const inlet = await source.inlet();
  const publisher = { ...inlet.publisher, publish: (messages) => publish(inlet.publisher.publish, messages) };
  const consumer = { ...options, source: { ...source, inlet: async () => ({ ...inlet, publisher, shared }) } };
  const file = moduleOf(createWorker(shop.optionsFor(handler, consumer)));
  const { code, out, err } = await quittance('return', file, '--json', ...WHY, ...flags);
  const { kept = [], ...result } = out ? JSON.parse(out) : {};
  return { code, err, ...result, kept: kept.map(({ because }) => because) };
}

/** What a consumer with no ledger would get. */
async function arrivals(shop, queue = 'orders') {
  const signal = AbortSignal.timeout(5_000);
  const subscription = await shop.broker.source(queue).open(signal, { leaseMs: 30_000 });
  const all = [];
  while ((await shop.broker.source(queue).describe()).backlog > 0) {
    const deliveries = await subscription.receive(10, signal);
    await subscription.settle(deliveries.map((delivery) => ({ action: 'ack', delivery })));
    all.push(...deliveries);
  }
  return all;
}

const idsAt = async (...where) => (await arrivals(...where)).map(({ body }) => JSON.parse(Buffer.from(body)).id);

/** A worker has stopped with `a` waiting for a retry, `b` and `c` behind it, and `d` waiting under another key. */
async function stopped() {
  const shop = await openShop();
  const handler = shop.handler({ run: failsOnce, retry: LATER });
  const worker = await shop.start(handler);
  const headers = [['trace', Uint8Array.of(0, 255)]];
  for (const id of ['a', 'b', 'c']) shop.send(`{ "id":"${id}", "fails":${id === 'a'} }`, { orderingKey: 'k', headers });
  await shop.drained();
  shop.send({ id: 'd', fails: true }, { orderingKey: 'other' });
  await shop.drained();
  await worker.stop();
  return { ...shop, again: () => shop.start(handler) };
}

it('gives four messages back as they came and in order, on record, and leaves nothing for a person', async () => {
  const shop = await stopped();
  const [{ messageId }] = await shop.ledger.custody();
  expect(await giveBack(shop, ['--dry-run'])).toMatchObject({ code: 0, matched: 4, done: 0, kept: [] });
  expect(await arrivals(shop)).toEqual([]);

  expect(await giveBack(shop)).toMatchObject({ code: 0, matched: 4, done: 4 });
  const ofKey = (await arrivals(shop)).filter(({ orderingKey }) => orderingKey === 'k');
  expect(ofKey.map(({ body }) => Buffer.from(body).toString())).toEqual([
    '{ "id":"a", "fails":true }',
    '{ "id":"b", "fails":false }',
    '{ "id":"c", "fails":false }',
  ]);
  expect(ofKey[0].headers).toEqual([
    ['trace', Uint8Array.of(0, 255)],
    ['quittance-id', messageId],
  ]);

  await shop.ledger.query(`update ${shop.ledger.schema}.operations set created_at = now() - interval '1 day';
                           update ${shop.ledger.schema}.transitions set at = at - interval '1 day'`);
  expect([await shop.causes(), await needs(shop)]).toEqual([[], []]);
  expect((await shop.inspect('a')).history).toContainEqual(
    expect.objectContaining({ kind: 'returned', by: 'on-call' }),
  );
  const [action] = await shop.ledger.actions();
  expect([action.action, action.done, action.messages.length]).toEqual(['return', 4, 4]);
});

it('lets a worker that comes back run what was returned, once and with no wait', async () => {
  const shop = await stopped();
  await giveBack(shop);
  await shop.again();
  await expect.poll(async () => (await shop.rows()).sort()).toEqual(['a', 'b', 'c', 'd']);
});

it('keeps a refused message as it was, with its key behind it', async () => {
  const shop = await stopped();
  const [before] = await shop.ledger.custody();
  const refusal = { status: 'refused', reason: 'too large', permanent: true };
  const publish = (real, messages) =>
    Promise.all(messages.map(async (each) => (each.orderingKey === 'k' ? refusal : (await real([each]))[0])));
  expect(await giveBack(shop, [], { publish })).toMatchObject({ code: 4, kept: ['refused', 'behind', 'behind'] });
  expect(await idsAt(shop)).toEqual(['d']);
  expect((await shop.ledger.custody())[0]).toEqual(before);
});

it('stops when the broker gives no answer, and sends the same copy at the next try', async () => {
  const shop = await stopped();
  const ids = [];
  const noting = (answer) => ({ publish: (real, messages) => ids.push(messages[0].id) && answer(real, messages) });
  const lost = await giveBack(
    shop,
    [],
    noting(() => Promise.reject(new Error('reset'))),
  );
  expect(lost).toMatchObject({ code: 4, done: 0, kept: ['unconfirmed', 'behind', 'behind', 'not-tried'] });
  expect(
    await giveBack(
      shop,
      [],
      noting((real, messages) => real(messages)),
    ),
  ).toMatchObject({ done: 4 });
  expect(ids[1]).toBe(ids[0]);
});

it('lets no worker run what a return was sending when it died, even after its claim has ended', async () => {
  const shop = await stopped();
  const sql = (change) => shop.ledger.query(`update ${shop.ledger.schema}.${change}`);
  await sql('custody set due_at = now()');
  await sql('operations set retry_at = null');
  const sending = latch();
  void giveBack(shop, [], { publish: () => sending.open() ?? never() });
  await sending.opened;
  expect((await giveBack(shop, ['--dry-run'])).kept).toEqual(['running', 'behind', 'behind']);

  await sql('custody set claimed_until = now()');
  await shop.again();
  await expect.poll(shop.causes).toEqual(['retry', 'follower', 'follower']);
  expect(await shop.rows()).toEqual(['d']);
  expect(await shop.ledger.custody({ needsPerson: true })).toMatchObject([
    { reason: expect.stringMatching(/may have it/) },
  ]);
});

it('leaves to a live worker what that claims after the return has looked', async () => {
  const shop = await stopped();
  const [running, go] = [latch(), latch()];
  const run = (order, { tx }) => running.open() ?? go.opened.then(() => insert(tx, order));
  const publish = async (real, messages) => {
    if ((await shop.stateOf('d')) !== 'reserved') {
      await shop.start(shop.handler({ run }));
      await shop.ledger.redrive({ ...A, key: 'd' }, BY);
      await running.opened;
    }
    return real(messages);
  };
  expect(await giveBack(shop, ['--destination', 'old'], { publish })).toMatchObject({
    kept: expect.arrayContaining(['running']),
  });
  go.open();
  await expect.poll(shop.causes).toEqual([]);
  expect(await shop.rows()).toContain('d');
  expect([...(await idsAt(shop, 'old')), ...(await shop.rows())].sort()).toEqual(['a', 'b', 'c', 'd']);
});

it('never returns a charge in doubt, not even once it is abandoned', async () => {
  const { shop } = await inDoubt();
  expect(await giveBack(shop, ['--allow-repeats'])).toMatchObject({ code: 4, kept: ['outside-effect'] });
  await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  expect(await giveBack(shop, ['--allow-repeats'])).toMatchObject({ kept: ['outside-effect'] });
  expect(await arrivals(shop)).toEqual([]);
});

it.each([
  ['an outside effect', () => charging({ attempt: provider().attempt }), 'outside-effect', []],
  ['a local one', (shop) => shop.handler(), 'may-repeat', ['a']],
])('keeps a list whose first step had %s', async (_, first, because, withRepeats) => {
  const shop = await openShop();
  const worker = await shop.start([first(shop), shop.handler({ workflow: 'ship', run: failsOnce, retry: LATER })]);
  shop.send({ id: 'a', fails: true }, { orderingKey: 'k' });
  await shop.drained();
  await worker.stop();
  expect(await giveBack(shop)).toMatchObject({ code: 4, kept: [because] });
  await giveBack(shop, ['--allow-repeats']);
  expect(await idsAt(shop)).toEqual(withRepeats);
});

/** Leaves messages in custody as a worker does that stops between their handoff and their turn. */
async function handOff(shop, handler, bodies) {
  const store = shop.ledger['~store'];
  const custody = { ...store.custody, claim: (request) => store.custody.claim({ ...request, consumer: 'nobody' }) };
  const ledger = { ...shop.ledger, '~store': { ...store, custody } };
  const worker = await shop.start(handler, { ackAfter: 'handoff' }, { ledger });
  for (const body of bodies) shop.send(body);
  await shop.drained();
  await worker.stop();
  expect(await shop.causes()).toEqual(bodies.map(() => 'handoff'));
}

const charges = () => charging({ attempt: provider().attempt });

it.each([
  ['a charge', charges, 'outside-effect', ['new']],
  ['a routed charge', () => route({ by: 'id', to: { a: charges() }, otherwise: 'skip' }), 'outside-effect', ['new']],
  ['a local effect', (shop) => shop.handler(), 'may-repeat', ['new', 'a']],
])('keeps a copy of %s that no worker has read', async (_, handlerOf, because, withRepeats) => {
  const shop = await openShop();
  const handler = handlerOf(shop);
  const worker = await shop.start(handler);
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();
  await handOff(shop, handler, [{ id: 'a' }, { id: 'new' }]);

  expect(await giveBack(shop, ['--dry-run'], { handler })).toMatchObject({ kept: [because] });
  expect(await giveBack(shop, [], { handler })).toMatchObject({ code: 4, done: 1, kept: [because] });
  await giveBack(shop, ['--allow-repeats'], { handler });
  expect(await idsAt(shop)).toEqual(withRepeats);
});

it.each([
  ['workflow', {}, { workflow: 'charge' }],
  ['tenant', { tenant: () => 'acme' }, {}],
])('keeps an unread copy of a charge that was made under another %s', async (_, before, after) => {
  const shop = await openShop();
  const [old, handler] = [before, after].map((name) => charging({ attempt: provider().attempt, ...name }));
  const worker = await shop.start(old);
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();
  await handOff(shop, handler, [{ id: 'a' }, { id: 'new' }]);
  expect(await giveBack(shop, [], { handler })).toMatchObject({ done: 1, kept: ['outside-effect'] });
});

it('keeps an unread copy of pruned work, and what its codec cannot read just now, but not what is malformed', async () => {
  const shop = await openShop();
  const worker = await shop.start();
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
  await shop.ledger.prune();
  await handOff(shop, shop.handler(), [{ id: 'a' }, '{ malformed']);

  const codec = { decode: () => Promise.reject(new Error('The registry is down.')) };
  expect(await giveBack(shop, [], { codec })).toMatchObject({ done: 0, kept: ['unreadable', 'unreadable'] });
  expect(await giveBack(shop)).toMatchObject({ done: 1, kept: ['may-repeat'] });
});

it('notices a restore that no worker has seen, and keeps a message whose call may be lost', async () => {
  const shop = await openShop();
  const handler = charges();
  await handOff(shop, handler, [{ id: 'a' }]);
  const restore = await backUp(shop);
  const worker = await shop.start(handler);
  await expect.poll(shop.rows).toEqual(['ch_1']);
  await worker.stop();
  await restore();

  const ledger = shop.ledger.withEncryption(undefined);
  const command = { ...shop, optionsFor: (...given) => ({ ...shop.optionsFor(...given), ledger }) };
  for (const flags of [['--dry-run'], [], ['--allow-repeats']])
    expect(await giveBack(command, flags, { handler })).toMatchObject({ done: 0, kept: ['outside-effect'] });
  const [loss, ...more] = await shop.ledger.incidents();
  expect([loss.cause, more]).toEqual(['lost-commits', []]);

  await shop.ledger.dismiss(loss, { ...BY, nothingLost: true });
  expect(await giveBack(command, [], { handler })).toMatchObject({ code: 0, done: 1 });
});

it('sends to a topic that others may read only when told to', async () => {
  const shop = await stopped();
  expect(await giveBack(shop, [], { shared: true })).toMatchObject({
    code: 2,
    err: expect.stringMatching(/--shared-topic/),
  });
  expect(await giveBack(shop, ['--shared-topic'], { shared: true })).toMatchObject({ code: 0, done: 4 });
});
