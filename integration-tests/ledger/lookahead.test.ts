import { createWorker, transactional } from 'quittance';
import { httpSource } from 'quittance/http';
import { crashableWorker, memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { systemRuntime } from '../../packages/core/src/ports/runtime.ts';
import { listen, post } from '../http/endpoint.ts';
import { freshDatabase } from '../servers/index.ts';
import { ledgerFor } from './subject.ts';

const ORDERS = 120;
const QUICK = 40;
const CONCURRENCY = 2;

/**
 * A worker whose handlers are quick for the first orders, and then hang. Its clock stands still until `letTimePass`, so
 * they count as quick however busy the machine is.
 */
async function hangingAfterQuickOnes(make = createWorker, lease = {}, webhooks = undefined) {
  const database = await freshDatabase();
  await database.query('create table orders (id text, attempt int)');
  const broker = memoryBroker({ lease: { kind: 'connection' } });
  for (let id = 0; id < ORDERS; id++) broker.send('orders', { id });
  const optionsWith = (before) => {
    const handler = transactional({
      workflow: 'w',
      key: ({ id }) => id,
      lease,
      async run({ id }, { tx, attemptNumber }) {
        await before(id);
        await tx.query('insert into orders values ($1, $2)', [id, attemptNumber]);
      },
    });
    const consumers = [{ source: webhooks?.source ?? broker.source('orders'), handler, concurrency: CONCURRENCY }];
    return { ledger: ledgerFor({ connectionString: database.url }), migrate: true, logger: false, consumers };
  };

  let since: number | undefined;
  let started = 0;
  const hanging = new Map<string, () => void>();
  let hangs = true;
  const worker = make({
    ...optionsWith((id) => hangs && ++started > QUICK && new Promise<void>((go) => hanging.set(String(id), go))),
    '~runtime': { ...systemRuntime, now: () => (since === undefined ? 0 : performance.now() - since) },
  });
  const finish = () => {
    hangs = false;
    for (const go of hanging.values()) go();
  };
  await worker.start();
  webhooks?.send();
  const keys = async (condition) =>
    (await database.query(`select key from quittance.operations where ${condition}`)).map(({ key }) => key);
  const waiting = async () => (await keys(`state = 'reserved'`)).filter((key) => !hanging.has(key));
  await expect.poll(() => hanging.size).toBe(CONCURRENCY);
  await expect.poll(async () => (await waiting()).length).toBeGreaterThan(2 * CONCURRENCY);
  return {
    worker,
    broker,
    hanging,
    finish,
    waiting,
    query: database.query,
    letTimePass: () => {
      since = performance.now();
    },
    async startAnother() {
      const other = createWorker(optionsWith(() => {}));
      onTestFinished(() => other.stop());
      await other.start();
    },
    rows: () => database.query('select count(*)::int, count(distinct id)::int as ids, max(attempt) from orders'),
  };
}

const ALL_AT_FIRST_ATTEMPT = [{ count: ORDERS, ids: ORDERS, max: 1 }];

it('gives what it reserved ahead to an idle worker when its handlers turn slow', async () => {
  const shop = await hangingAfterQuickOnes();
  onTestFinished(() => shop.worker.stop());
  await shop.startAnother();
  shop.letTimePass();
  await expect.poll(async () => (await shop.rows())[0].count).toBeGreaterThanOrEqual(ORDERS - 2 * CONCURRENCY);
  await expect.poll(shop.waiting).toEqual([]);
  shop.finish();
  await shop.broker.drained('orders');
  expect(await shop.rows()).toEqual(ALL_AT_FIRST_ATTEMPT);
});

it('does not turn a webhook away when its handlers turn slow', async () => {
  const source = httpSource({ name: 'orders', verify: 'none', respondWithin: '2m' });
  const endpoint = await listen(source.handle);
  onTestFinished(() => endpoint.close());
  const answers = [];
  const send = () => {
    for (let id = 0; id < ORDERS; id++) answers.push(post(endpoint.url, { id }));
  };
  const shop = await hangingAfterQuickOnes(createWorker, {}, { source, send });
  onTestFinished(() => shop.worker.stop());
  shop.letTimePass();
  await expect.poll(shop.waiting).toEqual([]);
  shop.finish();
  expect(new Set((await Promise.all(answers)).map(({ status }) => status))).toEqual(new Set([200]));
  expect(await shop.rows()).toEqual(ALL_AT_FIRST_ATTEMPT);
});

it('gives back what it reserved ahead when it stops, with no attempt spent', async () => {
  const shop = await hangingAfterQuickOnes();
  const stopped = shop.worker.stop();
  await expect.poll(shop.waiting).toEqual([]);
  shop.finish();
  expect(await stopped).toEqual({ aborted: 0, unsettled: 0 });
  expect((await shop.rows())[0].count).toBe(QUICK + CONCURRENCY);
  await shop.startAnother();
  await shop.broker.drained('orders');
  expect(await shop.rows()).toEqual(ALL_AT_FIRST_ATTEMPT);
});

it('counts a crash against the handlers that are known to have started, and not against those that waited', async () => {
  const shop = await hangingAfterQuickOnes(crashableWorker, { duration: '3s' });
  const [renewed] = shop.hanging.keys();
  // The renewal that a handler which runs for a while would have had.
  await shop.query(`insert into quittance.leases (operation_id, fence, expires_at)
                    select id, 1, now() from quittance.operations where key = '${renewed}'`);
  const waited = await shop.waiting();
  await shop.worker.crash();
  await shop.startAnother();
  await shop.broker.drained('orders');

  const again = (await shop.query('select id from orders where attempt > 1')).map(({ id }) => id);
  const crashed =
    await shop.query(`select key from quittance.operations o join quittance.transitions t on t.operation_id = o.id
                                    where kind = 'lease-expired'`);
  expect(await shop.rows()).toMatchObject([{ count: ORDERS, ids: ORDERS }]);
  expect(again).toContain(renewed);
  expect(waited.filter((key) => again.includes(key) || crashed.some((row) => row.key === key))).toEqual([]);
});
