import { expect, it } from 'vitest';
import {
  admission,
  HOUR,
  handover,
  releaseIn,
  request,
  reservationOf,
} from '../../packages/postgres/test/suite/bench.ts';
import { freshDatabase } from '../servers/index.ts';
import { benchIn, bystander, plainRole, sessionsWaitingOn, subjectIn, userPool } from './subject.ts';

const FAILED = { kind: 'failed', reason: 'x', delayMs: 0 } as const;

it('commits a REPEATABLE READ handler past a renewal, a duplicate and its settlement', async () => {
  const { store, admit, begin, orders } = await benchIn(await freshDatabase());
  const snapshot = await admit('a');
  const owned = begin(snapshot);
  await owned.tx.query('set transaction isolation level repeatable read');
  await owned.tx.query("insert into orders values ('a')");
  expect(await store.renew([{ reservation: reservationOf(snapshot), leaseMs: HOUR, checkpoint: '1' }])).toEqual([true]);
  const duplicate = admission('a');
  await store.admit([duplicate]);
  const ids = { operationId: snapshot.operationId, arrivalId: duplicate.arrival.id };
  await store.recordSettlements([
    { ...ids, disposition: 'acked', result: 'sent', reason: undefined, extensions: 0, leaseLost: false },
  ]);
  await owned.commit({});
  expect(await orders()).toEqual(['a']);
});

it('renews a batch while one of its operations is locked', async () => {
  const database = await freshDatabase();
  const { store, admit } = await benchIn(database);
  const renewals = [await admit('a'), await admit('b')].map((seen) => ({
    reservation: reservationOf(seen),
    leaseMs: HOUR,
  }));
  await bystander(database, "select from quittance.operations where key = 'a' for update");
  expect(await store.renew(renewals)).toEqual([true, true]);
});

it('admits a batch while one of its operations is being updated', async () => {
  const database = await freshDatabase();
  const { store, admit } = await benchIn(database);
  await admit('a');
  await bystander(database, "update quittance.operations set reason = 'x'");
  expect(await store.admit([admission('a'), admission('b')])).toMatchObject([{ snapshot: {} }, { snapshot: {} }]);
});

it('gives each operation and custody row to one of many batches that race in opposite orders', async () => {
  const { store } = await benchIn(await freshDatabase());
  for (let round = 0; round < 5; round += 1) {
    const keys = Array.from({ length: 400 }, (_, n) => `${round}-${n}`);
    const orders = [keys, keys.toReversed(), keys];
    const admitted = await Promise.all(orders.map((order) => store.admit(order.map((key) => admission(key)))));
    expect(new Set(admitted.flat().map(({ snapshot }) => snapshot?.owner)).size).toBe(keys.length);
    const stored = await Promise.all(orders.map((order) => store.custody.store(order.map((key) => handover(key)))));
    expect(new Set(stored.flat().map(({ custodyId }) => custodyId)).size).toBe(keys.length);
  }
});

it("ends a frozen owner's transaction at the takeover, even if it holds the operation's row", async () => {
  const { reserve, admit, begin, orders } = await benchIn(await freshDatabase());
  const seen = await admit('a', { request: request(0) });
  const frozen = begin(seen);
  await frozen.tx.query('lock table orders');
  await frozen.tx.query('select from quittance.operations for update');
  // The row is passed over until the session that was told to end has let go of it.
  const asked = { request: request() };
  await expect.poll(() => reserve(seen, asked)).toMatchObject({ fence: 2 });
  const heir = begin(await reserve(seen, asked));
  await heir.tx.query("insert into orders values ('heir')");
  await heir.commit({});
  await expect(frozen.commit({})).rejects.toThrow();
  expect(await orders()).toEqual(['heir']);
});

it("takes over, and still fences, where it may not end the other's transaction", async () => {
  const database = await freshDatabase();
  const { admit, begin } = await benchIn(database);
  const role = await plainRole(database);
  await database.query(`
    grant usage on schema quittance to ${role.name};
    grant select, insert, update, delete on all tables in schema quittance to ${role.name}`);
  const seen = await admit('a', { request: request(0) });
  const frozen = begin(seen);
  await frozen.tx.query('select 1');
  const { ledger } = await subjectIn(database, { connectionString: role.url });
  expect(await ledger['~store'].reserve([{ seen, request: request(), alone: true, refund: false }])).toMatchObject([
    { fence: 2 },
  ]);
  await expect(frozen.commit({})).rejects.toMatchObject({ code: 'FENCED' });
});

it('frees the locks of a handler that is rolled back in the middle of a statement', async () => {
  const database = await freshDatabase();
  const { admit, begin } = await benchIn(database);
  const owned = begin(await admit('a'));
  await owned.tx.query('lock table orders');
  const sleeping = owned.tx.query('select pg_sleep(3600)');
  await expect.poll(() => sessionsWaitingOn(database, 'Timeout')).toBe(1);
  await owned.rollBack();
  await expect(sleeping).rejects.toMatchObject({ code: 'TRANSACTION_ENDED' });
  await database.query("set lock_timeout = '10s'; select from orders");
  expect(owned.interrupted).toBe(false);
});

it('renews while handlers hold the whole pool, and serves those that wait in order', async () => {
  const database = await freshDatabase();
  const { store, admit, begin } = await benchIn(database, {
    pool: userPool({ connectionString: database.url, max: 1 }),
  });
  const snapshots = await Promise.all(['a', 'b', 'c'].map((key) => admit(key)));
  const queue: string[] = [];
  const all = snapshots.map((snapshot, n) => begin(snapshot, { onQueued: (is) => queue.push(`${n} ${is}`) }));
  await all.map(({ tx }) => tx.query('select 1'))[0];
  const renewals = snapshots.map((snapshot) => ({ reservation: reservationOf(snapshot), leaseMs: HOUR }));
  expect(await store.renew(renewals)).toEqual([true, true, true]);
  await Promise.all(all.map((owned) => owned.commit({})));
  expect(queue).toEqual(['1 true', '2 true', '1 false', '2 false']);
});

it('renews while all other bookkeeping waits for a lock', async () => {
  const database = await freshDatabase();
  const { store, admit } = await benchIn(database);
  const reservation = reservationOf(await admit('a'));
  const locker = await bystander(database, 'select from quittance.operations for update');
  const releases = Promise.all([1, 2, 3, 4].map(() => releaseIn(store, reservation, FAILED, undefined)));
  await expect.poll(() => sessionsWaitingOn(database, 'Lock')).toBe(3);
  expect(await store.renew([{ reservation, leaseMs: HOUR }])).toEqual([true]);
  await locker.query('commit');
  await releases;
});
