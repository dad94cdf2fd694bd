import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { admission, request } from '../../packages/postgres/test/suite/bench.ts';
import { freshDatabase } from '../servers/index.ts';
import { pgbouncerBefore } from './pgbouncer.ts';
import { bystander, ledgerFor, sessionsWaitingOn } from './subject.ts';

const INSERT = 'insert into orders values ($1)';
const FORMS = {
  run: (order, { tx }) => tx.query(INSERT, [order.id]),
  writes: (order) => ({ text: INSERT, values: [order.id] }),
  runBatch: (orders, { tx }) => tx.query('insert into orders select unnest($1::text[])', [orders.map(({ id }) => id)]),
};

describe.each([
  ['directly', async (database) => database.url],
  ['through PgBouncer in transaction mode', pgbouncerBefore],
])('two workers on one ledger, %s', (_, reach) => {
  it.each(Object.keys(FORMS))('give each of 300 orders one row with %s, and blame only the bad one', async (form) => {
    const database = await freshDatabase();
    await database.query("create table orders (id text check (id <> 'o-150'))");
    const connectionString = await reach(database);
    const broker = memoryBroker();
    for (let sent = 0; sent < 400; sent++) broker.send('orders', { id: `o-${(sent * 7) % 300}` });
    const errors = [];
    const logger = { debug() {}, info() {}, warn() {}, error: (_, message) => errors.push(message) };
    const handler = transactional({ workflow: 'w', key: ({ id }) => id, retry: { attempts: 1 }, [form]: FORMS[form] });
    const workers = [1, 2].map(() => {
      const consumers = [{ source: broker.source('orders'), handler, concurrency: 40 }];
      return createWorker({ ledger: ledgerFor({ connectionString }), migrate: true, logger, consumers });
    });
    for (const worker of workers) onTestFinished(() => worker.stop());
    await Promise.all(workers.map((worker) => worker.start()));
    await broker.drained('orders');
    await Promise.all(workers.map((worker) => worker.stop()));

    expect(await database.query('select count(*)::int, count(distinct id)::int as ids from orders')).toEqual([
      { count: 299, ids: 299 },
    ]);
    expect(await database.query('select state, count(*)::int from quittance.operations group by 1 order by 1')).toEqual(
      [
        { state: 'acknowledged', count: 299 },
        { state: 'terminal-failure', count: 1 },
      ],
    );
    expect(new Set(errors)).toEqual(new Set(['a message is in custody, and needs a person']));
  });
});

async function workerOn(database, broker, options) {
  const handler = transactional({ workflow: 'w', key: ({ id }) => id, retry: { attempts: 1 }, ...options });
  const ledger = ledgerFor({ connectionString: database.url });
  const consumers = [{ source: broker.source('orders'), handler }];
  const worker = createWorker({ ledger, migrate: true, logger: false, consumers });
  onTestFinished(() => worker.stop());
  await worker.start();
  return ledger;
}

it('spends no attempt on a deadlock', async () => {
  const database = await freshDatabase();
  await database.query('create table orders (id text)');
  const rival = await bystander(database, "set deadlock_timeout = '1min'; select pg_advisory_xact_lock(2)");
  const gate = await bystander(database, 'select pg_advisory_xact_lock(3)');
  const broker = memoryBroker();
  broker.send('orders', { id: 'a' });
  const lock = (key) => ({ text: `select pg_advisory_xact_lock(${key})` });
  const ledger = await workerOn(database, broker, {
    writes: (order) => [lock(1), lock(3), lock(2), FORMS.writes(order)],
  });
  await expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(1);
  const rivalDone = rival.query('select pg_advisory_xact_lock(1); commit');
  await expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(2);
  await gate.query('commit');

  await Promise.all([rivalDone, broker.drained('orders')]);
  expect(await database.query('select id from orders')).toEqual([{ id: 'a' }]);
  expect(await ledger.inspect({ workflow: 'w', key: 'a' })).toMatchObject({ attempts: 1, fence: 2 });
});

it('ends a shared transaction when any of its members is taken over', async () => {
  const database = await freshDatabase();
  const broker = memoryBroker();
  for (const id of ['first', 'second']) broker.send('orders', { id });
  const runBatch = (orders, { tx }) => tx.query('select pg_sleep($1)', [orders.length > 1 ? 600 : 0]);
  const store = (await workerOn(database, broker, { runBatch, lease: { duration: '10m' } }))['~store'];
  await expect.poll(() => sessionsWaitingOn(database, 'Timeout')).toBe(1);

  await database.query("update quittance.operations set lease_expires_at = now() where key = 'second'");
  const [{ snapshot }] = await store.admit([admission('', { identity: { tenant: '', workflow: 'w', key: 'second' } })]);
  await store.reserve([{ seen: snapshot, request: request(1), alone: false, refund: false }]);
  await expect.poll(() => sessionsWaitingOn(database, 'Timeout')).toBe(0);
});

it('stops excusing a first statement that breaks its own connection every time', async () => {
  const database = await freshDatabase();
  const broker = memoryBroker();
  broker.send('orders', { id: 'a' });
  const run = (_, { tx }) => tx.query('select pg_terminate_backend(pg_backend_pid())');
  const ledger = await workerOn(database, broker, { run });
  await expect.poll(async () => (await ledger.inspect({ workflow: 'w', key: 'a' }))?.fence).toBeGreaterThan(2);
  await expect
    .poll(async () => {
      await database.query("update quittance.operations set interruptions = 20 where state = 'received'");
      return (await ledger.inspect({ workflow: 'w', key: 'a' })).state;
    })
    .toBe('terminal-failure');
});
