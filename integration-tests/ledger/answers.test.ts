import {
  confirmed,
  createWorker,
  external,
  handled,
  notApplied,
  pending,
  retryLater,
  skipped,
  transactional,
} from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished, test } from 'vitest';
import { freshDatabase } from '../servers/index.ts';
import { lastRelease } from '../upgrade/release.ts';
import { ledgerFor } from './subject.ts';

const key = ({ id }) => id;
const note = (tx, id, what) => tx.query('insert into notes values ($1, $2)', [id, what]);

async function start(database, consumers) {
  const ledger = ledgerFor({ connectionString: database.url });
  const worker = createWorker({ ledger, migrate: true, logger: false, consumers });
  onTestFinished(() => worker.stop());
  await worker.start();
  return ledger;
}

test('completions that race their calls, their lookups and each other end each order once', async () => {
  const [database, broker, calls] = [await freshDatabase(), memoryBroker(), []];
  await database.query('create table notes (id int, what text)');
  const answerFor = (id) => (id % 2 ? confirmed(`ch_${id}`, { id }) : notApplied('declined', { retry: false }));
  const charge = external({
    workflow: 'charge',
    key,
    retry: { delay: 20 },
    attempt({ id }) {
      calls.push(id);
      for (const copy of [1, 2]) broker.send('events', { id: `${id}-${copy}`, order: id });
      return pending(`ch_${id}`, { within: '1h' });
    },
    lookup: ({ id }) => (id % 3 ? pending(`ch_${id}`, { within: '1h' }) : answerFor(id)),
    record: (_, { data }, { tx }) => note(tx, data.id, 'paid'),
    onFailure: ({ id }, _, { tx }) => note(tx, id, 'declined').then(() => handled('declined')),
  });
  const hear = transactional({
    workflow: 'hear',
    key,
    runBatch: (events, { complete }) =>
      Promise.all(events.map(({ order }) => complete({ workflow: 'charge', key: String(order) }, answerFor(order)))),
  });
  const consumers = () => [
    { source: broker.source('orders'), handler: charge },
    { source: broker.source('events'), handler: hear },
  ];
  const [ledger] = [await start(database, consumers()), await start(database, consumers())];
  for (let id = 0; id < 200; id++) broker.send('orders', { id });
  await broker.drained('orders');
  await broker.drained('events');
  await expect.poll(() => ledger.custody()).toEqual([]);

  const tally = 'select what, count(*)::int, count(distinct id)::int as ids from notes group by 1 order by 1';
  expect(await database.query(tally)).toEqual([
    { what: 'declined', count: 100, ids: 100 },
    { what: 'paid', count: 100, ids: 100 },
  ]);
  expect([calls.length, (await ledger.status()).needsPerson]).toEqual([200, []]);
  const deadlocks = "select from quittance.transitions where reason like '%deadlock%'";
  expect(await database.query(deadlocks)).toEqual([]);
});

test('onFailure is told why, and its message becomes a dead letter if it returns nothing', async () => {
  const [database, broker, told] = [await freshDatabase(), memoryBroker(), []];
  const handler = external({
    workflow: 'charge',
    key,
    attempt: () => notApplied('No funds.', { retry: false, data: { code: 51 } }),
    onFailure: (_, failure) => void told.push(failure),
  });
  const ledger = await start(database, [{ source: broker.source('orders'), handler }]);
  broker.send('orders', { id: 1 });
  await expect
    .poll(() => told)
    .toMatchObject([{ cause: 'refusal', reason: expect.stringContaining('No funds.'), data: { code: 51 } }]);
  await broker.drained('orders');
  expect(await ledger.custody()).toMatchObject([{ cause: 'terminal-failure' }]);
});

test('what the last release would misread waits for the end of the upgrade', async () => {
  const [database, broker, calls] = [await freshDatabase(), memoryBroker(), []];
  const old = (await lastRelease()).postgresLedger({ connectionString: database.url });
  await old.migrate();
  await old.close();
  const compensating = transactional({ workflow: 'ship', key, run: () => retryLater('1s'), onFailure() {} });
  await expect(start(database, [{ source: broker.source('x'), handler: compensating }])).rejects.toThrow('--finalize');

  const answers = { pending: pending('ch_1', { within: '1h' }), key: notApplied('stored', { newKey: true }) };
  const retry = { attempts: 2, delay: 1 };
  const screen = transactional({
    workflow: 'screen',
    key,
    retry,
    run: ({ id }) => skipped('-', { rest: id === 'rest' }),
  });
  const charge = external({ workflow: 'charge', key, retry, attempt: ({ id }) => calls.push(id) && answers[id] });
  const ledger = await start(database, [{ source: broker.source('orders'), handler: [screen, charge] }]);
  for (const id of ['pending', 'key', 'rest']) broker.send('orders', { id });
  await broker.drained('orders');
  await expect
    .poll(() => ledger.custody({ needsPerson: true }))
    .toMatchObject(Array(3).fill({ reason: expect.stringContaining('--finalize') }));
  expect(calls.sort()).toEqual(['key', 'pending']);
});

test('a completion whose operation is moved before its commit is not taken for delivered', async () => {
  const [database, broker] = [await freshDatabase(), memoryBroker()];
  const charge = external({ workflow: 'charge', key, attempt: () => pending('ch_1', { within: '1h' }) });
  const hear = transactional({
    workflow: 'hear',
    key,
    retry: { attempts: 1 },
    async run(_, { complete }) {
      await complete({ workflow: 'charge', key: 'a' }, confirmed('ch_1'));
      await ledger.move({ workflow: 'charge' }, { workflow: 'pay' }, { by: 'on-call', reason: 'renamed' });
    },
  });
  const ledger = await start(database, [
    { source: broker.source('orders'), handler: charge },
    { source: broker.source('events'), handler: hear },
  ]);
  broker.send('orders', { id: 'a' });
  await broker.drained('orders');
  broker.send('events', { id: 'e' });
  await broker.drained('events');
  expect(await ledger.inspect({ workflow: 'hear', key: 'e' })).toMatchObject({
    state: 'terminal-failure',
    reason: expect.stringContaining('Nothing was completed'),
  });
});
