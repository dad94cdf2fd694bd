import { setTimeout } from 'node:timers/promises';
import { absent, confirmed, handled, route, transactional } from 'quittance';
import { expect, test } from 'vitest';
import { BY, charging } from '../../packages/core/test/effects/provider.ts';
import { aborted, insert, latch, openShop, SHORT_LEASE, tampered } from '../../packages/core/test/worker/shop.ts';

const idsUpTo = (count) => Array.from({ length: count }, (_, n) => `m${n}`);
const lease = { duration: '1s' };

test('what a dead worker held runs again all at once', async () => {
  const shop = await openShop();
  const ids = idsUpTo(8);
  for (const id of ids) shop.send({ id });
  const started = [[], []];
  const together = latch();
  const run = async (order, { tx, attemptNumber }) => {
    started[attemptNumber - 1].push(order.id);
    if (attemptNumber === 1) await new Promise(() => {});
    if (started[1].length === ids.length) together.open();
    await together.opened;
    await insert(tx, order);
  };
  const first = await shop.startCrashable(shop.handler({ run, lease }));
  await expect.poll(() => started[0]).toHaveLength(ids.length);
  first.crash();
  await shop.start(shop.handler({ run, lease }));
  await shop.drained();
  expect((await shop.rows()).sort()).toEqual(ids);
});

test('and shares its commits again', async () => {
  const shop = await openShop();
  for (const id of idsUpTo(8)) shop.send({ id });
  let waiting = 0;
  const together = latch();
  const writes = async ({ id }) => {
    const isRetry = ++waiting > 8;
    if (waiting === 16) together.open();
    await (isRetry ? together.opened : new Promise(() => {}));
    return { text: 'insert into orders (id) values ($1 || txid_current())', values: [id.slice(0, 1)] };
  };
  const handler = transactional({ workflow: 'record', key: ({ id }) => id, lease, writes });
  const first = await shop.startCrashable(handler);
  await expect.poll(() => waiting).toBe(8);
  first.crash();
  await shop.start(handler);
  await shop.drained();
  expect(new Set(await shop.rows()).size).toBe(1);
});

test('a message that kills its worker is narrowed down, and fails for good alone', async () => {
  const shop = await openShop();
  const ids = idsUpTo(15);
  for (const id of ['poison', ...ids]) shop.send({ id });
  const consumer = { concurrency: 16 };
  let worker = null;
  let running = new Set();
  const crashes = [];
  const run = async (order, { tx }) => {
    const mine = running.add(order.id);
    await setTimeout(order.id === 'poison' ? 200 : 400);
    if (order.id === 'poison') {
      crashes.push({ running: mine.size, state: worker.health().consumers[0].state });
      worker.crash();
      running = new Set();
      worker = await shop.startCrashable(handler, consumer);
    }
    if (mine !== running) await new Promise(() => {});
    await insert(tx, order);
    mine.delete(order.id);
  };
  const handler = shop.handler({ run, lease, retry: { attempts: 1 } });
  worker = await shop.startCrashable(handler, consumer);
  await shop.drained();

  expect((await shop.rows()).sort()).toEqual(ids.sort());
  expect(await shop.ledger.custody()).toMatchObject([{ cause: 'terminal-failure', operation: { key: 'poison' } }]);
  expect(crashes).toMatchObject([
    { state: 'consuming' },
    {},
    { state: 'isolating' },
    { running: 1, state: 'isolating' },
  ]);
  for (const id of ids) expect((await shop.inspect(id)).attempts).toBeLessThanOrEqual(2);
});

test.each([
  ['spends no attempt, however often it has happened', 0, 'acknowledged'],
  ['counts in the end, if the handler blocked the event loop', 3_100, 'terminal-failure'],
])('a delivery that the broker takes back %s', async (_, blockMs, state) => {
  const shop = await openShop({ lease: { kind: 'connection' } });
  const worn = ({ snapshot, ...rest }) => ({ ...rest, snapshot: { ...snapshot, interruptions: 20 } });
  const admit = async (real, admissions) => (await real(admissions)).map(worn);
  const run = async (order, { tx, fence, signal }) => {
    if (fence > 1) return insert(tx, order);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
    shop.broker.faults.expireLeases('orders');
    await aborted(signal);
  };
  shop.send({ id: 'a' });
  const handler = shop.handler({ run, retry: { attempts: 1 } });
  await shop.start(handler, {}, { ledger: tampered(shop.ledger, { admit }) });
  await expect.poll(() => shop.inspect('a')).toMatchObject({ state, attempts: 1 });
});

/** Workers of which `kill` replaces the running one. It never resolves, as nothing follows a real kill. */
function succession(shop) {
  let worker = null;
  let next = null;
  const states = [];
  return {
    states,
    async start(handler, consumer) {
      next = () => shop.startCrashable(handler, consumer);
      worker = await next();
    },
    async kill() {
      await expect.poll(() => worker).toBeTruthy();
      states.push(worker.health().consumers[0].state);
      worker.crash();
      worker = null;
      // A loop with no bound must not outlive its test.
      if (states.length < 10) worker = await next();
      await new Promise(() => {});
    },
  };
}

const reconcilers = {
  'a window': { idempotencyWindow: '1h' },
  'a lookup': { lookup: () => absent(), absentAfter: 1, lease: { duration: '300ms', cap: '600ms' } },
};

test.each(Object.keys(reconcilers))(
  'a crash on the last attempt does not fail an outside call with %s',
  async (way) => {
    const shop = await openShop();
    const workers = succession(shop);
    const attempt = () => (workers.states.length === 0 ? workers.kill() : confirmed('ch_1'));
    shop.send({ id: 'a' });
    await workers.start(
      charging({ attempt, lease: SHORT_LEASE, retry: { attempts: 1, delay: 50 }, ...reconcilers[way] }),
    );
    await expect.poll(shop.rows, { timeout: 8_000 }).toEqual(['ch_1']);
  },
);

test.each([
  ['a window', 'indeterminate'],
  ['a lookup', 'terminal-failure'],
])('an outside call with %s that kills its worker does so five times', async (way, cause) => {
  const shop = await openShop();
  const workers = succession(shop);
  shop.send({ id: 'a' });
  await workers.start(
    charging({ attempt: workers.kill, lease: SHORT_LEASE, retry: { delay: 50 }, ...reconcilers[way] }),
  );
  await expect.poll(() => shop.ledger.custody({ needsPerson: true }), { timeout: 20_000 }).toMatchObject([{ cause }]);
  expect(workers.states).toHaveLength(5);
});

test('onFailure runs for a message that has killed its worker for the last time', async () => {
  const shop = await openShop();
  const workers = succession(shop);
  const onFailure = (_, { cause }, { tx }) => insert(tx, { id: cause }).then(() => handled('given up'));
  shop.send({ id: 'a' });
  await workers.start(shop.handler({ run: workers.kill, onFailure, lease: SHORT_LEASE, retry: { attempts: 1 } }), {
    concurrency: 1,
  });
  await shop.drained();
  expect([await shop.rows(), await shop.ledger.custody()]).toEqual([['crash'], []]);
});

/** A codec that kills the worker when it meets the message `poison`, for as long as `isDeadly` says so. */
const deadlyCodec = (workers, isDeadly = () => true) => ({
  name: 'deadly',
  decode(body) {
    const order = JSON.parse(Buffer.from(body).toString());
    return order.id === 'poison' && isDeadly() ? workers.kill() : order;
  },
});

test.each([
  ['in custody', {}, { ackAfter: 'handoff' }],
  ['at a broker with a delivery limit', { deliveryLimit: 3 }, {}],
])('a message %s that kills its worker as it is decoded fails alone', async (_, broker, consumer) => {
  const shop = await openShop(broker);
  const workers = succession(shop);
  const ids = idsUpTo(6);
  for (const id of ['poison', ...ids]) shop.send({ id, type: 'order' });
  let mended = false;
  const run = (order, { tx }) => setTimeout(100).then(() => insert(tx, order));
  const order = shop.handler({ run, lease, retry: { attempts: 1 } });
  await workers.start(route({ by: 'type', to: { order }, otherwise: 'dead-letter' }), {
    ...consumer,
    codec: deadlyCodec(workers, () => !mended),
  });

  await expect
    .poll(() => shop.ledger.custody(), { timeout: 20_000 })
    .toMatchObject([{ cause: 'malformed', reason: expect.stringContaining('died'), dueAt: undefined }]);
  expect((await shop.rows()).sort()).toEqual(ids);
  const shared = Array(broker.deliveryLimit ? 4 : 3).fill(expect.any(String));
  expect(workers.states).toEqual([...shared, 'isolating', 'isolating']);

  mended = true;
  await shop.ledger.redriveAll({}, BY);
  await expect.poll(shop.rows).toContain('poison');
});

test('what comes back from a broker beside such a message is not left to its delivery limit', async () => {
  const shop = await openShop({ deliveryLimit: 5 });
  const workers = succession(shop);
  const ids = idsUpTo(12);
  for (const [n, id] of ['poison', ...ids].entries()) shop.send({ id }, { orderingKey: `k${n % 2}` });
  await workers.start(shop.handler({ lease: { duration: '400ms' } }), { codec: deadlyCodec(workers) });
  await expect.poll(shop.causes, { timeout: 25_000 }).toEqual(['malformed']);
  expect((await shop.rows()).sort()).toEqual(ids.sort());
});

test('no message is decoded while a suspect runs alone', async () => {
  const shop = await openShop();
  const workers = succession(shop);
  const [alone, done] = [latch(), latch()];
  const decoded = [];
  const run = async (order, { tx }) => {
    if (workers.states.length < 2) await workers.kill();
    alone.open();
    await done.opened;
    await insert(tx, order);
  };
  const key = ({ id }) => decoded.push(id) && id;
  shop.send({ id: 'a' });
  await workers.start(shop.handler({ run, key, lease }), { concurrency: 2 });
  await alone.opened;
  shop.send({ id: 'b' });
  await setTimeout(300);
  expect(decoded).not.toContain('b');
  done.open();
  await expect.poll(shop.rows).toEqual(['a', 'b']);
});
