import { describe, expect, test } from 'vitest';
import { freshLedger } from '../../../postgres/test/fresh-ledger.ts';
import {
  admission,
  benchOn,
  fingerprint,
  handover,
  releaseIn,
  reservationOf,
  serialOf,
} from '../../../postgres/test/suite/bench.ts';
import { archiveOn, daysAgo } from './archive.ts';

async function openArchive() {
  const ledger = await freshLedger();
  return { ...archiveOn(await benchOn({ ledger, query: ledger.query }), ledger.schema), s: ledger.schema };
}

const RUNS = { gap: undefined, snapshot: { state: 'reserved', fence: 1 } };
const meets = (gap) => ({ gap, snapshot: undefined, behindCustody: false });

describe('pruning', () => {
  test('removes an expired operation with all its evidence, and no other', async () => {
    const { ledger, store, finish, fail, arrive, expire, keys, count, query, s } = await openArchive();
    const { operationId } = await finish('acked');
    await arrive('acked');
    await store.recordConflict(operationId, fingerprint('other'), admission('acked').arrival);
    await finish('ack-pending', {}, 'sent');
    const { snapshot } = await arrive('renewed');
    await store.renew([{ reservation: reservationOf(snapshot), leaseMs: 1000 }]);
    await releaseIn(store, reservationOf(snapshot), { kind: 'terminal', reason: 'no' }, undefined);
    await fail('terminal');
    await query(`insert into ${s}.calls (operation_id, fence, deadline, provider_key) values ($1, 1, now(), 'k')`, [
      serialOf({ operationId }),
    ]);
    await expire();
    const young = await finish('young');

    expect(await ledger.prune()).toBe(4);
    expect(await keys()).toEqual(['young']);
    for (const table of ['leases', 'deliveries', 'conflicts', 'calls', 'anomalies', 'transitions']) {
      expect(await count(`${table} where operation_id <> ${serialOf(young)}`), table).toBe(0);
    }
    expect(await count('tombstones')).toBe(4);
  });

  test('keeps open work, writes no owned row, and gets past both in small batches', async () => {
    const { store, finish, fail, arrive, expire, keys, query, s } = await openArchive();
    await arrive('owned');
    await fail('retrying', 'failed');
    const letter = await fail('in-custody');
    await store.custody.store([handover('letter', { operationId: letter.operationId })]);
    const doubt = await fail('in-doubt');
    await query(`insert into ${s}.calls (operation_id, fence, deadline, provider_key) values ($1, 1, now(), 'k')`, [
      serialOf(doubt),
    ]);
    await finish('done');
    await expire();
    const ownedRow = () => query(`select xmin::text, xmax::text from ${s}.operations where key = 'owned'`);
    const before = await ownedRow();

    const pruned = [];
    for (let more = true; more; ) {
      const batch = await store.retention.prune(2);
      pruned.push(batch.pruned);
      more = batch.more;
    }
    expect(pruned.slice(0, 2)).toEqual([0, 1]);
    expect(await keys()).toEqual(['in-custody', 'in-doubt', 'owned', 'retrying']);
    expect((await ownedRow()).rows).toEqual(before.rows);
    expect(await store.retention.prune(1)).toEqual({ pruned: 0, more: false });
  });

  test('removes only finished outbox entries, with their operation or by their own retention', async () => {
    const { ledger, finish, expire, keys, query, s } = await openArchive();
    const add = (name, state, operation, retainedUntil = null) =>
      query(
        `insert into ${s}.outbox (id, encrypted, destination, state, operation_id, retained_until)
         values (gen_random_uuid(), false, $1, $2, $3, $4)`,
        [name, state, operation ? serialOf(operation) : null, retainedUntil],
      );
    for (const state of ['pending', 'blocked', 'published', 'discarded']) {
      await add(state, state, await finish(state));
      await add(`lone ${state}`, state, undefined, daysAgo(1));
    }
    await add('young', 'published', undefined, daysAgo(-1));
    await expire();

    expect(await ledger.prune()).toBe(2);
    expect(await keys()).toEqual(['blocked', 'pending']);
    const { rows } = await query(`select destination from ${s}.outbox order by 1`);
    expect(rows.map((row) => row.destination)).toEqual(['blocked', 'lone blocked', 'lone pending', 'pending', 'young']);
  });

  test('keeps an operation whose delivery a worker still holds', async () => {
    const { ledger, finish, arrive, expire } = await openArchive();
    await finish('a');
    await expire();
    await arrive('a');
    expect(await ledger.prune()).toBe(0);
  });

  test('keeps the finished step of a list while its message waits in custody for a later step', async () => {
    const { ledger, store, begin, settle, expire } = await openArchive();
    const message = admission('a');
    const [{ snapshot }] = await store.admit([message]);
    await begin(snapshot).commit({});
    const [letter] = await store.custody.store([handover('m1', { earlierSteps: [snapshot.operationId] })]);
    await settle(snapshot, message.arrival, 'handed-over');
    await expire();
    expect(await ledger.prune()).toBe(0);

    await ledger.discard(letter, { by: 'ada', reason: 'cancelled' });
    await expire();
    expect(await ledger.prune()).toBe(1);
  });
});

describe('a message whose operation is not in the ledger', () => {
  test('meets the tombstone of its own identity only, each time, until the gap is waived', async () => {
    const { ledger, store, finish, arrive, expire, keys } = await openArchive();
    await finish('a');
    await expire();
    await ledger.prune();

    const again = admission('a');
    expect(await store.admit([again, admission('a')])).toEqual([meets('tombstone'), meets('tombstone')]);
    expect(await store.admit([again])).toEqual([meets('tombstone')]);
    expect(await arrive('a', { occurredAt: new Date() })).toEqual(meets('tombstone'));
    expect(await keys()).toEqual([]);

    expect(await arrive('b', { occurredAt: daysAgo(400) })).toMatchObject(RUNS);
    expect(await arrive('a', { identity: { tenant: 't', workflow: 'orders', key: 'a' } })).toMatchObject(RUNS);
    expect(await arrive('a', { identity: { tenant: '', workflow: 'order', key: 'sa' } })).toMatchObject(RUNS);
    expect(await store.admit([again, admission('a', { waivesGap: true })])).toMatchObject([meets('tombstone'), RUNS]);
    expect(await arrive('a')).toMatchObject(RUNS);
  });

  test('meets the watermark of its workflow and tenant unless it is later', async () => {
    const { ledger, finish, arrive, expire, count } = await openArchive();
    const mark = daysAgo(5);
    await finish('a', { occurredAt: mark });
    await finish('b', { occurredAt: daysAgo(9) });
    await expire();
    await ledger.prune();

    expect(await count('tombstones')).toBe(0);
    expect(await arrive('a', { occurredAt: mark })).toEqual(meets('watermark'));
    expect(await arrive('a', { occurredAt: undefined })).toEqual(meets('watermark'));
    expect(await arrive('c', { occurredAt: new Date(mark.getTime() + 1) })).toMatchObject(RUNS);
    const identity = { tenant: 't', workflow: 'orders', key: 'a' };
    expect(await arrive('a', { identity, occurredAt: mark })).toMatchObject(RUNS);
  });

  test('keeps its reservation when its admission is repeated after the watermark has passed it', async () => {
    const { ledger, store, finish, expire } = await openArchive();
    await finish('a', { occurredAt: daysAgo(5) });
    await expire();
    const backlog = admission('b', { occurredAt: daysAgo(9) });
    await store.admit([backlog]);
    await ledger.prune();
    expect(await store.admit([backlog])).toMatchObject([
      { gap: undefined, snapshot: { owner: backlog.request.owner } },
    ]);
  });

  test('is not held because an earlier one claimed a time in the future', async () => {
    const { ledger, finish, arrive, expire } = await openArchive();
    const occurredAt = daysAgo(-365);
    await finish('a', { occurredAt });
    await expire();
    await ledger.prune();
    expect(await arrive('b', { occurredAt: daysAgo(3) })).toMatchObject(RUNS);
    expect(await arrive('a', { occurredAt })).toEqual(meets('tombstone'));
  });
});

describe('a delivery after its ack', () => {
  test.each([
    ['accepted', true],
    ['confirmed', false],
  ])('that was %s is one anomaly, within scope: %s', async (result, withinScope) => {
    const { store, finish, inspect } = await openArchive();
    await finish('a', {}, result);
    const again = admission('a');
    await store.admit([again]);
    await store.admit([again]);
    expect((await inspect('a')).anomalies).toMatchObject([
      { kind: 'redelivery-after-ack', withinScope, reason: expect.stringMatching(`${result} its ack.*: nothing`) },
    ]);
  });

  test('is no anomaly for another message, consumer or route, or after an ack that proved nothing', async () => {
    const { finish, arrive, count } = await openArchive();
    await finish('a');
    for (const other of [{ messageId: 'm2' }, { messageId: undefined }, { consumer: 'other' }, { via: 'custody' }]) {
      await arrive('a', { arrival: { ...admission('a').arrival, ...other } });
    }
    await finish('b', {}, 'sent');
    await arrive('b');
    expect(await count('anomalies')).toBe(0);
  });

  test('is no anomaly if it had arrived before the ack', async () => {
    const { store, begin, settle, count } = await openArchive();
    const [first, duplicate] = [admission('a'), admission('a')];
    const [{ snapshot }] = await store.admit([first, duplicate]);
    await begin(snapshot).commit({});
    await settle(snapshot, first.arrival);
    await store.admit([duplicate]);
    expect(await count('anomalies')).toBe(0);
  });
});
