import { expect, it, onTestFinished } from 'vitest';
import { admission, releaseIn, reservationOf } from '../../packages/postgres/test/suite/bench.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { freshDatabase } from '../servers/index.ts';
import { benchIn, bystander, sessionsWaitingOn, userPool } from './subject.ts';

const INTERRUPTED = { kind: 'interrupted', reason: 'no reply', delayMs: 0 } as const;
const isCommit = (request: Buffer) => request.includes('commit\0');

async function writing(pooled = false) {
  const database = await freshDatabase();
  const proxy = await faultProxy(database);
  const connectionString = proxy.url;
  const bench = await benchIn(database, pooled ? { pool: userPool({ connectionString }) } : { connectionString });
  const snapshot = await bench.admit('a');
  const owned = bench.begin(snapshot);
  await owned.tx.query("insert into orders values ('a')");
  const release = () => releaseIn(bench.store, reservationOf(snapshot), INTERRUPTED, undefined);
  return { ...bench, database, proxy, snapshot, owned, release };
}

it.each(['cut', 'silence'] as const)('finds a commit whose reply was lost to a %s', async (afterwards) => {
  const { proxy, owned, release, orders } = await writing(true);
  void proxy.dropReply(isCommit, afterwards);
  await expect(owned.commit({})).rejects.toThrow();
  expect(owned.interrupted).toBe(true);
  expect(await release()).toMatchObject({ state: 'effect-confirmed', attempts: 1 });
  expect(await orders()).toEqual(['a']);
});

it('waits for a commit that is under way and cannot be ended, rather than reading past it', async () => {
  const { database, owned, snapshot, release } = await writing();
  await owned.rollBack();
  const committer = await bystander(
    database,
    `set local quittance.owner = '${snapshot.owner}';
     select quittance.confirm('${snapshot.owner}', ${Number.parseInt(snapshot.operationId, 10)}, 1, '${snapshot.owner}', null, null, false)`,
  );
  const released = release();
  await expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(1);
  await committer.query('commit');
  expect(await released).toMatchObject({ state: 'effect-confirmed' });
});

it('refuses a commit that arrives after the release', async () => {
  const { owned, release, orders } = await writing();
  await owned.tx.query("set local application_name = 'out of reach'");
  expect(await release()).toMatchObject({ state: 'received', attempts: 0 });
  await expect(owned.commit({})).rejects.toMatchObject({ code: 'FENCED' });
  expect(await orders()).toEqual([]);
});

it('blames the handler for a constraint that fails only at COMMIT', async () => {
  const { owned, release } = await writing();
  await owned.tx.query('create table once (n int unique deferrable initially deferred)');
  await owned.tx.query('insert into once values (1), (1)');
  await expect(owned.commit({})).rejects.toMatchObject({ code: '23505' });
  expect(owned.interrupted).toBe(false);
  expect(await release()).toMatchObject({ state: 'received' });
});

it('marks a transaction whose connection broke as interrupted, and works again afterwards', async () => {
  const { proxy, owned, admit, begin, inspect, orders } = await writing();
  await proxy.refuse();
  await expect.poll(() => owned.interrupted).toBe(true);
  await expect(owned.commit({})).rejects.toThrow();
  await expect(admit('b')).rejects.toMatchObject({ code: 'LEDGER_UNAVAILABLE' });
  await proxy.heal();
  await begin(await admit('b')).commit({ skipped: 'empty' });
  expect(await inspect('b')).toMatchObject({ state: 'effect-confirmed' });
  expect(await orders()).toEqual([]);
});

it('gives up on bookkeeping that gets no answer, and a repeat finds the same reservation', async () => {
  const { proxy, store } = await writing();
  const batch = [admission('b')];
  proxy.silence();
  await expect(store.admit(batch)).rejects.toThrow(/unavailable: no answer came within 10s/);
  await proxy.heal();
  expect(await store.admit(batch)).toMatchObject([{ snapshot: { owner: batch[0]?.request.owner, attempts: 1 } }]);
});

it('bounds the wait for a pool that the application has used up', async () => {
  const database = await freshDatabase();
  const pool = userPool({ connectionString: database.url, max: 1 });
  const { admit, begin } = await benchIn(database, { pool });
  const taken = await pool.connect();
  onTestFinished(() => taken.release());
  const owned = begin(await admit('a'));
  await expect(owned.tx.query('select 1')).rejects.toThrow(/the pool gave a handler no connection within 10s/);
  expect(owned.interrupted).toBe(true);
});

it('commits synchronously where the database would not, and leaves nothing in the session', async () => {
  const database = await freshDatabase();
  await database.query(`alter database ${new URL(database.url).pathname.slice(1)} set synchronous_commit = off`);
  const pool = userPool({ connectionString: database.url, max: 1 });
  const { ledger, admit, begin, orders } = await benchIn(database, { pool });
  await database.query(`
    create function note() returns trigger language plpgsql as
      $$ begin insert into orders values (current_setting('synchronous_commit')); return null; end $$;
    create constraint trigger note after insert or update on quittance.operations
      initially deferred for each row execute function note()`);
  const settings = 'select name, setting from pg_settings';
  const before = await pool.query(settings);
  await begin(await admit('a')).commit({ skipped: 'empty' });
  expect(await orders()).toEqual(['on', 'on']);
  await ledger.close();
  expect((await pool.query(settings)).rows).toEqual(expect.arrayContaining(before.rows));
});
