import { confirmed, createWorker, external, notApplied } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished, test } from 'vitest';
import { freshDatabase } from '../servers/index.ts';
import { bystander, sessionsWaitingOn, subjectIn } from './subject.ts';

const BY = { by: 'on-call', reason: 'mended' };
const bodyOf = (id: string, total: number) => Buffer.from(JSON.stringify({ id, total }));

/** Each order has been declined, and has then come again with another total. The provider now takes any. */
async function declined(ids: readonly string[]) {
  const database = await freshDatabase();
  const { ledger } = await subjectIn(database);
  const broker = memoryBroker();
  const charged: string[] = [];
  let declines = true;
  const handler = external({
    workflow: 'charge',
    key: (order) => order.id,
    attempt: async ({ id }) =>
      declines ? notApplied('declined', { retry: false }) : confirmed(`ch_${charged.push(id)}`),
  });
  const start = async () => {
    const worker = createWorker({ ledger, logger: false, consumers: [{ source: broker.source('orders'), handler }] });
    onTestFinished(async () => void (await worker.stop()));
    await worker.start();
    return worker;
  };
  const worker = await start();
  for (const total of [1, 2]) {
    for (const id of ids) broker.send('orders', bodyOf(id, total));
    await broker.drained('orders');
  }
  declines = false;
  return { database, ledger, operating: ledger['~store'].operating, broker, charged, worker, start };
}

test('one payload is charged when an edit, a replacement, a redrive and redeliveries race', async () => {
  const ids = Array.from({ length: 30 }, (_, index) => `o-${index}`);
  const { ledger, operating, broker, charged, start } = await declined(ids);
  await start();
  const refusals = new Set<string>();
  for (const [turn, key] of ids.entries()) {
    const [failure, conflict] = await ledger.custody({ key });
    const rivals = [
      () => operating.edit(failure, { body: bodyOf(key, 3), ...BY }),
      () => operating.replace(conflict, BY),
      () => ledger.redrive({ workflow: 'charge', key }, BY),
      async () => [1, 2].map((total) => broker.send('orders', bodyOf(key, total))),
    ];
    const inTurn = [...rivals.slice(turn % 4), ...rivals.slice(0, turn % 4)];
    await Promise.all(inTurn.map((rival) => rival().catch((error) => refusals.add(error.code))));
  }
  await broker.drained('orders');
  await expect.poll(() => ledger.custody({ needsPerson: false })).toEqual([]);

  expect(charged.toSorted()).toEqual(ids.toSorted());
  expect([...refusals].filter((code) => code !== 'NOT_CORRECTABLE' && code !== 'NOT_FOUND')).toEqual([]);
  expect(new Set((await ledger.custody({ limit: 1_000 })).map(({ cause }) => cause))).toEqual(new Set(['conflict']));
});

test('a replacement waits for the lock of its operation, and then sees the answer that was being stored', async () => {
  const { database, ledger, operating, charged, worker, start } = await declined(['a']);
  await worker.stop();
  const row = await operating.replace({ custodyId: '2' }, BY);
  const late = await bystander(
    database,
    `select from quittance.operations for no key update; update quittance.calls set result = 'confirmed', effect_id = 'ch_late'`,
  );
  await start();
  await expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(1);
  await late.query('commit');

  await expect.poll(async () => (await operating.correctionOf(row))?.draft?.refusal).toMatch(/had its effect/);
  expect([charged, (await ledger.custody()).length]).toEqual([[], 2]);
});

test('nothing is corrected beside a worker of the last release', async () => {
  const { database, operating, worker } = await declined(['a']);
  await worker.stop();
  await database.query(`
    alter table quittance.workers drop constraint this_worker_needs_an_upgrade;
    insert into quittance.workers (id, expires_at, report) values (gen_random_uuid(), now() + interval '1 hour', '{}')`);
  await expect(operating.replace({ custodyId: '2' }, BY)).rejects.toMatchObject({ code: 'WORKER_STATE' });
});
