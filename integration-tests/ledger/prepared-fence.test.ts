import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { freshDatabase } from '../servers/index.ts';
import { pgbouncerBefore } from './pgbouncer.ts';
import { ledgerFor } from './subject.ts';

/** Runs ten orders one after another, and gives for each call how many fences its session had prepared. */
async function handleTen(reach, options = {}, also = async (_id, _tx) => {}) {
  const database = await freshDatabase();
  await database.query('create table orders (id int)');
  const broker = memoryBroker();
  for (let id = 0; id < 10; id++) broker.send('orders', { id });
  const fences = [];
  const handler = transactional({
    workflow: 'w',
    key: ({ id }) => id,
    retry: { attempts: 1 },
    async run({ id }, { tx }) {
      await tx.query('insert into orders values ($1)', [id]);
      fences.push((await tx.query(`select from pg_prepared_statements where statement like '%.confirm(%'`)).rowCount);
      await also(id, tx);
    },
  });
  const ledger = ledgerFor({ connectionString: await reach(database), max: 1, ...options });
  const consumers = [{ source: broker.source('orders'), handler, concurrency: 1 }];
  const worker = createWorker({ ledger, migrate: true, logger: false, consumers });
  onTestFinished(() => worker.stop());
  await worker.start();
  await broker.drained('orders');
  expect(await database.query('select count(*)::int, count(distinct id)::int as ids from orders')).toEqual([
    { count: 10, ids: 10 },
  ]);
  return fences;
}

const directly = ({ url }) => url;

it('keeps the fence prepared on a connection that leads straight to the server', async () => {
  expect(await handleTen(directly)).toEqual([0, 0, 1, 1, 1, 1, 1, 1, 1, 1]);
});

it('prepares no fence behind a pooler, or with preparedStatements off, and runs no handler twice', async () => {
  expect(await handleTen(pgbouncerBefore)).toEqual(Array(10).fill(0));
  expect(await handleTen(directly, { preparedStatements: false })).toEqual(Array(10).fill(0));
});

it('spends no attempt on a fence that has been deallocated, and stops preparing it', async () => {
  const fences = await handleTen(directly, {}, (id, tx) => id === 4 && tx.query('deallocate all'));
  expect(fences).toEqual([0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0]);
});
