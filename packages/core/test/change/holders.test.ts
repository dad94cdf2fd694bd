import { kafkaSource } from 'quittance/kafka';
import { expect, it } from 'vitest';
import { A, altered, BY, insert, latch, loggedAbout, needs, openShop, startWith } from './scene.ts';

/** Four messages are in custody with a retry due in ten minutes. */
async function withRetries(consumer = () => ({})) {
  const shop = await openShop();
  const run = (order, { tx, attemptNumber }) =>
    attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, order);
  const handler = shop.handler({ run, retry: { delay: () => '10m' } });
  const worker = await startWith(shop, { handler, ...consumer(shop) });
  for (const id of ['a', 'b', 'c', 'd']) shop.send({ id }, { orderingKey: id });
  await shop.drained();
  return { shop, handler, worker };
}

const age = ({ ledger }, table, column) =>
  ledger.query(`update ${ledger.schema}.${table} set ${column} = now() - interval '1 hour'`);

it('says in the stop report and in status what a clean stop leaves in custody', async () => {
  const { shop, worker } = await withRetries();
  expect(await needs(shop)).toEqual([]);
  expect(await worker.stop()).toEqual({ aborted: 0, unsettled: 0, inCustody: 4 });
  expect((await shop.ledger.status()).needsPerson).toMatchObject([{ cause: 'unserved', count: 4 }]);
});

it("shows a renamed consumer's custody to a person, who can move it", async () => {
  const { shop, handler, worker } = await withRetries(() => ({ name: 'old' }));
  await worker.stop();
  await shop.start(handler, { name: 'new' });
  expect(await needs(shop)).toEqual(['unserved']);
  expect(loggedAbout(shop, /cannot serve/)).toMatchObject([{ problem: expect.stringContaining('"old"') }]);

  expect(await shop.ledger.move({ consumer: 'old' }, { consumer: 'new' }, BY)).toEqual({ matched: 4, done: 4 });
  expect(await needs(shop)).toEqual([]);
  await shop.ledger.redrive(A, BY);
  await expect.poll(shop.rows).toEqual(['a']);
});

it('shows a copy of finished work whose fingerprint version no live worker knows', async () => {
  const shop = await openShop();
  const newer = shop.handler({ fingerprint: { version: 2, pick: ['id'] } });
  const worker = await shop.start(newer);
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();

  await shop.start(shop.handler());
  shop.send({ id: 'a' });
  await shop.drained();
  expect([await shop.causes(), await needs(shop)]).toEqual([['unknown-fingerprint-version'], ['unserved']]);
  await shop.start(newer);
  expect(await needs(shop)).toEqual([]);
});

it('offers a message to newer workers for an hour, and then leaves it for a person', async () => {
  const shop = await openShop();
  const newer = await shop.start(shop.handler({ fingerprint: { version: 2, pick: ['id'] } }));
  shop.send({ id: 'a' });
  await shop.drained();
  await newer.stop();
  await shop.start(shop.handler());
  shop.send({ id: 'a' });
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ dueAt: expect.any(Date) }]);

  await shop.ledger.query(
    `update ${shop.ledger.schema}.custody set due_at = now(), cause_since = now() - interval '61 minutes'`,
  );
  await expect
    .poll(() => shop.ledger.custody())
    .toMatchObject([{ cause: 'unknown-fingerprint-version', dueAt: undefined }]);
});

/** The shop's queue, under the names of a Kafka source. */
function named(shop, groupId, topics) {
  const { name, formerNames } = kafkaSource({ brokers: ['127.0.0.1:1'], groupId, topics });
  return { source: { ...shop.broker.source('orders'), name, formerNames } };
}

it("needs no action when a topic is added to a group, and takes no other group's custody", async () => {
  const { shop, handler, worker } = await withRetries((shop) => named(shop, 'shop', ['orders']));
  await worker.stop();
  await startWith(shop, { handler, ...named(shop, 'shop:eu', ['orders']) });
  expect(await needs(shop)).toEqual(['unserved']);

  await startWith(shop, { handler, ...named(shop, 'shop', ['orders', 'refunds']) });
  expect(await needs(shop)).toEqual([]);
  await shop.ledger.redrive(A, BY);
  await expect.poll(shop.rows).toEqual(['a']);
});

it('keeps apart the custody of two deployments in one group, when one of them adds a topic', async () => {
  // The last release named each after its topics, whatever the ledger knew.
  const released = (shop, topic) => ({ source: { ...shop.broker.source(topic), name: `kafka:shop:${topic}` } });
  const { shop, handler, worker } = await withRetries((shop) => released(shop, 'orders'));
  await worker.stop();
  await startWith(shop, { handler, ...released(shop, 'archive') });
  expect(await needs(shop)).toEqual(['unserved']);

  await startWith(shop, { handler, ...named(shop, 'shop', ['orders', 'refunds']) });
  expect(await needs(shop)).toEqual([]);
});

it('takes a new deployment in a group for a change of its topics, unless it has a name', async () => {
  const { shop, handler, worker } = await withRetries((shop) => named(shop, 'shop', ['orders']));
  await worker.stop();
  await startWith(shop, { handler, name: 'refunds', ...named(shop, 'shop', ['refunds']) });
  expect(await needs(shop)).toEqual(['unserved']);

  await startWith(shop, { handler, ...named(shop, 'shop', ['refunds']) });
  expect(await needs(shop)).toEqual([]);
});

it('shows custody that has long been due, unless a person has paused its consumer', async () => {
  const { shop, handler, worker } = await withRetries();
  await worker.stop();
  const store = shop.ledger['~store'];
  const stuck = { ...shop.ledger, '~store': { ...store, custody: { ...store.custody, claim: async () => [] } } };
  await startWith(shop, { handler }, { ledger: stuck });
  await age(shop, 'custody', 'due_at');
  expect(await needs(shop)).toEqual(['overdue']);
  await shop.ledger.pause({ workflow: 'record' }, BY);
  expect(await needs(shop)).toEqual([]);
});

it('shows an operation whose message the broker has long failed to bring back, however old it is', async () => {
  const shop = await openShop();
  const handler = shop.handler({ run: () => Promise.reject(new Error('Not now.')), retry: { delay: () => '10m' } });
  await shop.start(handler);
  shop.send({ id: 'a' });
  await expect.poll(() => shop.queue().delayed).toBe(1);
  expect(await needs(shop)).toEqual([]);
  for (const column of ['created_at', 'retry_at']) await age(shop, 'operations', column);
  await age(shop, 'transitions', 'at');
  expect(await needs(shop)).toEqual(['no-message']);

  // A heartbeat moves the cursor past it.
  await shop.start(handler);
  expect((await shop.ledger.query(`select from ${shop.ledger.schema}.unfinished`)).rowCount).toBe(1);
  expect(await needs(shop)).toEqual(['no-message']);
});

it('shows outbox entries that no live worker relays', async () => {
  const shop = await openShop();
  const handler = shop.handler({ run: (order, { outbox }) => outbox.add('out', { body: order }) });
  await shop.start(handler, {}, { destinations: { out: shop.broker.publisher() }, relay: false });
  shop.send({ id: 'a' });
  await shop.drained();
  await age(shop, 'outbox', 'added_at');
  expect(await needs(shop)).toEqual(['unrelayed']);
});

it('takes into custody, at a clean stop, what its broker would not deliver again', async () => {
  const shop = await openShop({ deliveryLimit: 1 });
  const go = latch();
  const handler = shop.handler({ run: (order, { tx }) => go.opened.then(() => insert(tx, order)) });
  const worker = await shop.start(handler, { concurrency: 1 });
  for (const id of ['a', 'b']) shop.send({ id });
  await expect.poll(() => shop.queue().inFlight).toBe(2);
  await expect.poll(() => shop.stateOf('a')).toBe('reserved');
  const stopped = worker.stop();
  go.open();
  await stopped;
  expect(shop.queue().deadLettered).toEqual([]);
  await shop.start(handler);
  await expect.poll(shop.rows).toEqual(['a', 'b']);
});

it('runs both of two equal messages with no id under handoff, where their times tell them apart', async () => {
  const shop = await openShop();
  let time = Date.now();
  const source = altered(shop, () => ({ id: undefined, enqueuedAt: new Date(time++) }));
  for (const _ of [1, 2]) shop.send({ id: 'a' });
  const handler = shop.handler({ key: (_, { enqueuedAt }) => enqueuedAt.getTime() });
  await startWith(shop, { source, handler, ackAfter: 'handoff' });
  await shop.drained();
  await expect.poll(shop.causes).toEqual([]);
  expect(await shop.rows()).toEqual(['a', 'a']);
});

it('keeps step 1 from pruning while step 2 waits at the broker', async () => {
  const shop = await openShop();
  const failing = shop.handler({
    workflow: 'ship',
    run: () => Promise.reject(new Error('Not now.')),
    retry: { delay: () => '10m' },
  });
  await shop.start([shop.handler(), failing]);
  shop.send({ id: 'a' });
  await expect.poll(async () => (await shop.inspect('a'))?.deliveries[0].settlement?.disposition).toBe('released');
  await age(shop, 'operations', 'retained_until');
  expect(await shop.ledger.prune()).toBe(0);
});

it('goes on to step 2 when a person says that a gap was done already', async () => {
  const shop = await openShop();
  const first = await shop.start();
  shop.send({ id: 'a' });
  await shop.drained();
  await first.stop();
  await age(shop, 'operations', 'retained_until');
  await shop.ledger.prune();

  await shop.start([
    shop.handler(),
    shop.handler({ workflow: 'ship', run: (_, { tx }) => insert(tx, { id: 'shipped' }) }),
  ]);
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['retention-gap']);
  await shop.ledger.redriveAll({ cause: 'retention-gap' }, { ...BY, alreadyDone: true });
  await expect.poll(shop.rows).toEqual(['a', 'shipped']);
  expect((await shop.inspect('a')).effect.skipped).toMatch(/A person said/);
});

it('holds a message behind an open breaker no longer than its cap, and then in custody', async () => {
  const shop = await openShop();
  const run = () => Promise.reject(new Error('Down.'));
  const handler = shop.handler({ run, lease: { cap: 300 } });
  for (const id of ['a', 'b']) shop.send({ id });
  await shop.start(handler, { concurrency: 1, breaker: { failures: 1, pause: '1h' } });
  await expect.poll(shop.causes, { timeout: 5_000 }).toEqual(['retry', 'retry']);
});
