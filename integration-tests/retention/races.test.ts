import { expect, it } from 'vitest';
import { archiveOn, daysAgo } from '../../packages/core/test/retention/archive.ts';
import { admission } from '../../packages/postgres/test/suite/bench.ts';
import { benchIn, bystander, sessionsWaitingOn } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

async function openArchive() {
  const database = await freshDatabase();
  const archive = archiveOn(await benchIn(database));
  const waiting = (sessions: number) => expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(sessions);

  /** Stops each transaction that makes this change to a table, until the function returned is called. */
  async function stopAt(change: 'insert' | 'delete', table: string) {
    await database.query(`
      create function gate() returns trigger language plpgsql
        as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
      create trigger gate after ${change} on quittance.${table} for each row execute function gate()`);
    const keeper = await bystander(database, 'select pg_advisory_xact_lock(1)');
    return () => keeper.query('commit');
  }
  return { ...archive, database, waiting, stopAt };
}

it.each([
  ['tombstone', undefined],
  ['watermark', daysAgo(5)],
])('shows a duplicate the %s of a prune that commits during its admission', async (gap, occurredAt) => {
  const { ledger, finish, expire, arrive, keys, stopAt, waiting } = await openArchive();
  await finish('a', { occurredAt });
  await expire();
  const letGo = await stopAt('delete', 'operations');
  const pruned = ledger.prune();
  await waiting(1);
  const admitted = arrive('a', { occurredAt });
  await waiting(2);
  await letGo();

  expect(await pruned).toBe(1);
  expect(await admitted).toMatchObject({ gap, snapshot: undefined });
  expect(await keys()).toEqual([]);
});

it('passes by an operation while a duplicate is being admitted to it', async () => {
  const { ledger, finish, expire, arrive, stopAt, waiting } = await openArchive();
  await finish('a');
  await expire();
  const letGo = await stopAt('insert', 'further_deliveries');
  const admitted = arrive('a');
  await waiting(1);
  expect(await ledger.prune()).toBe(0);
  await letGo();
  expect(await admitted).toMatchObject({ snapshot: { state: 'acknowledged' } });
});

it('does not wait for evidence that another transaction has locked', async () => {
  const { database, ledger, finish, expire, keys } = await openArchive();
  const operationId = Number.parseInt((await finish('locked')).operationId, 10);
  await database.query('insert into quittance.leases values ($1, 1, 1, now())', [operationId]);
  await finish('free');
  await expire();
  await bystander(database, `select from quittance.leases where operation_id = ${operationId} for no key update`);
  expect(await ledger.prune()).toBe(1);
  expect(await keys()).toEqual(['locked']);
});

it('lets a REPEATABLE READ handler commit though its operation has expired and a duplicate came', async () => {
  const { ledger, arrive, expire, begin, orders } = await openArchive();
  const { snapshot } = await arrive('a');
  await expire();
  const owned = begin(snapshot);
  await owned.tx.query('set transaction isolation level repeatable read');
  await owned.tx.query("insert into orders values (current_setting('transaction_isolation'))");
  await arrive('a');
  expect(await ledger.prune()).toBe(0);
  await owned.commit({});
  expect(await orders()).toEqual(['repeatable read']);
});

it('leaves the indexed expiry where it is from the arrival to the ack', async () => {
  const { store, begin, settle, inspect } = await openArchive();
  const message = admission('a');
  const [{ snapshot }] = await store.admit([message]);
  const { retainedUntil } = await inspect('a');
  await begin(snapshot).commit({});
  await settle(snapshot, message.arrival);
  expect(await inspect('a')).toMatchObject({ state: 'acknowledged', retainedUntil });
});
