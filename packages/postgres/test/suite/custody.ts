import type { Release } from '@quittance/core';
import { describe, expect, it } from 'vitest';
import { admission, type Bench, HOUR, handover, releaseIn, reservationOf } from './bench.ts';

const DUE = { dueInMs: 0 };
const ANN = { by: 'ann', reason: 'fixed the bug' };
const ids = (claimed: Array<{ message: { id?: string } }>) => claimed.map(({ message }) => message.id);

export function custodySuite(fresh: () => Promise<Bench>) {
  describe('custody', () => {
    it('gives back any message exactly', async () => {
      const { store, claim, ledger } = await fresh();
      const messages = [
        { id: 'a\0\ud800', body: Uint8Array.of(0, 255, 92), headers: [], orderingKey: '\0\udc00'.repeat(3000) },
        { body: null, headers: [] },
        { body: new Uint8Array(), headers: [] },
        { body: Uint8Array.of(1, 2, 3).subarray(1), headers: [], receiveCount: 3, enqueuedAt: new Date(5) },
        {
          body: null,
          headers: [
            ['h', '\0'],
            ['h', Uint8Array.of(0)],
          ] as const,
        },
      ];
      await store.custody.store(messages.map((message) => ({ ...handover('', DUE), message })));
      expect((await claim()).map(({ message }) => message)).toEqual(messages);
      expect((await ledger.custody()).map(({ bytes }) => bytes)).toEqual([3, 0, 0, 2, 0]);
    });

    it('keeps one row per message, which storing again can only make due sooner', async () => {
      const { store, claim } = await fresh();
      const later = handover('a', { dueInMs: HOUR });
      const [a, b, again] = await store.custody.store([later, handover('a', {}, { body: null }), later]);
      expect(again).toEqual(a);
      expect(b).not.toEqual(a);
      expect(await claim()).toEqual([]);
      for (const terms of [DUE, {}, { dueInMs: HOUR }]) {
        expect(await store.custody.store([handover('a', terms, { receiveCount: 9 })])).toEqual([a]);
      }
      expect(ids(await claim())).toEqual(['a']);
    });

    it("claims a consumer's oldest rows, within the count and the bytes", async () => {
      const { store, claim } = await fresh();
      const body = new Uint8Array(1000);
      await store.custody.store(['a', 'b', 'c', 'd', 'e', 'f'].map((id) => handover(id, DUE, { body })));
      expect(await claim({ consumer: 'other' })).toEqual([]);
      expect(ids(await claim({ maxBytes: 1 }))).toEqual(['a']);
      expect(ids(await claim({ maxBytes: 2500 }))).toEqual(['b', 'c']);
      expect(ids(await claim({ limit: 1 }))).toEqual(['d']);
      expect(ids((await Promise.all([claim(), claim()])).flat()).sort()).toEqual(['e', 'f']);
    });

    it('refuses a claim that was replaced, and one that was given back cannot be extended', async () => {
      const { store, claim } = await fresh();
      await store.custody.store([handover('a', DUE)]);
      const old = (await claim({ leaseMs: 0 }))[0]?.claim ?? expect.unreachable();
      const current = (await claim({ leaseMs: 0 }))[0]?.claim ?? expect.unreachable();
      expect(await store.custody.extend([old, current], HOUR)).toEqual([false, true]);
      expect(await store.custody.giveBack([{ claim: old }])).toEqual([false]);
      expect(await claim()).toEqual([]);
      for (const _ of [1, 2]) expect(await store.custody.giveBack([{ claim: current }])).toEqual([true]);
      expect(await store.custody.extend([current], HOUR)).toEqual([false]);
      expect(ids(await claim())).toEqual(['a']);
    });

    it('keeps the order of a key, past a dead letter unless that holds its followers', async () => {
      const { store, claim } = await fresh();
      await store.custody.store(['1', '2', '3', '4'].map((id) => handover(id, DUE, { orderingKey: 'k' })));
      const head = async (id: string) => {
        const claimed = await claim();
        expect(ids(claimed)).toEqual([id]);
        return claimed[0]?.claim ?? expect.unreachable();
      };
      await store.custody.remove([await head('1')]);
      await store.custody.giveBack([{ claim: await head('2'), terms: handover('').terms }]);
      await store.custody.giveBack([{ claim: await head('3'), terms: handover('', { holdsFollowers: true }).terms }]);
      expect(await claim()).toEqual([]);
    });

    it('reaches other keys past more followers than a claim looks at', async () => {
      const { store, claim } = await fresh();
      const followers = Array.from({ length: 1_200 }, (_, n) => handover(`f${n}`, DUE, { orderingKey: 'k' }));
      await store.custody.store([handover('head', { holdsFollowers: true }, { orderingKey: 'k' }), ...followers]);
      await store.custody.store([handover('other', DUE, { orderingKey: 'j' })]);
      expect(await store.custody.due(['main', 'idle'])).toEqual(['main']);
      expect(ids(await claim())).toEqual(['other']);
      expect(await store.custody.due(['main'])).toEqual([]);
    });

    // Plain statements stand for the last release, which knows nothing of the marks on followers.
    it.each([
      ['is deleted', (table: unknown) => `delete from ${table}`],
      ['stops holding its followers', (table: unknown) => `update ${table} set holds_followers = false`],
      ['moves to another consumer', (table: unknown) => `update ${table} set consumer = 'new'`],
    ])('wakes the next of a key when its head %s', async (_, statement) => {
      const { store, claim, query } = await fresh();
      const followers = ['2', '3'].map((id) => handover(id, DUE, { orderingKey: 'k' }));
      await store.custody.store([handover('1', { holdsFollowers: true }, { orderingKey: 'k' }), ...followers]);
      expect(await claim()).toEqual([]);
      const { rows } = await query(`select oid::regclass::text as name from pg_class where relname = 'custody'`);
      for (const { name } of rows) await query(`${statement(name)} where message_id = '1'`);
      for (const id of ['2', '3']) {
        expect(await store.custody.due(['main'])).toEqual(['main']);
        const claimed = await claim();
        expect(ids(claimed)).toEqual([id]);
        await store.custody.remove(claimed.map((row) => row.claim));
      }
    });

    it('creates no operation for a message whose key waits in custody', async () => {
      const { store, admit } = await fresh();
      await admit('known');
      await store.custody.store([handover('a', DUE, { orderingKey: 'k' }), handover('b', {}, { orderingKey: 'dead' })]);
      const admitted = await store.admit([
        admission('new', { orderingKey: 'k' }),
        admission('known', { orderingKey: 'k' }),
        admission('free', { orderingKey: 'dead' }),
      ]);
      expect(admitted).toMatchObject([
        { behindCustody: true, snapshot: undefined },
        { behindCustody: true, snapshot: { fence: 1 } },
        { behindCustody: false, snapshot: { fence: 1 } },
      ]);
    });

    it('redrives an operation with fresh attempts, and records who did', async () => {
      const { store, ledger, admit, claim, inspect } = await fresh();
      const { operationId } = await releaseIn(
        store,
        reservationOf(await admit('a')),
        { kind: 'terminal', reason: 'no' },
        undefined,
      );
      await store.custody.store([handover('m', { cause: 'terminal-failure', operationId })]);
      const operation = { workflow: 'orders', key: 'a' };
      expect(await ledger.custody()).toMatchObject([{ operation, messageId: 'm', dueAt: undefined }]);
      expect([await ledger.redrive(operation, ANN), await ledger.redrive(operation, ANN)]).toEqual([1, 0]);
      expect(await inspect('a')).toMatchObject({
        state: 'received',
        attempts: 0,
        history: [{ kind: 'reserved' }, { kind: 'terminal' }, { kind: 'redriven', ...ANN }],
        custody: [{ operation, dueAt: expect.any(Date) }],
      });
      expect(ids(await claim())).toEqual(['m']);
    });

    it('redrives one dead letter by its id, and a conflicting one reopens nothing', async () => {
      const { store, ledger, admit, claim, inspect } = await fresh();
      const { operationId } = await releaseIn(
        store,
        reservationOf(await admit('a')),
        { kind: 'terminal', reason: 'no' },
        undefined,
      );
      const rows = await store.custody.store([
        handover('x'),
        handover('y', { cause: 'conflict', operationId }),
        handover('z'),
      ]);
      for (const row of rows.slice(0, 2)) expect(await ledger.redrive(row, ANN)).toBe(1);
      expect(ids(await claim())).toEqual(['x', 'y']);
      expect((await inspect('a'))?.state).toBe('terminal-failure');
      expect(await ledger.custody({ consumer: 'main', after: rows[0]?.custodyId, limit: 1 })).toMatchObject([
        { custodyId: rows[1]?.custodyId },
      ]);
    });

    it('ends many reservations at once, each on its own terms', async () => {
      const { store, admit } = await fresh();
      const [a, b, c] = [await admit('a'), await admit('b'), await admit('c')].map(reservationOf);
      const terminal = { kind: 'terminal', reason: 'no' } as const;
      const releases = [
        { reservation: b, failure: { kind: 'failed', reason: 'later', delayMs: HOUR }, checkpoint: '7' },
        { reservation: a, failure: terminal },
        { reservation: { ...c, fence: 0 }, failure: terminal },
        { reservation: { ...c, operationId: '99@1' }, failure: terminal },
      ];
      expect(await store.release(releases as Release[])).toMatchObject([
        { identity: { key: 'b' }, state: 'received', reason: 'later', checkpoint: '7' },
        { identity: { key: 'a' }, state: 'terminal-failure', reason: 'no' },
        { state: 'reserved' },
        undefined,
      ]);
    });

    it('names the argument that it cannot use', async () => {
      const { ledger } = await fresh();
      await expect(ledger.custody({ limit: 0 })).rejects.toThrow(/limit must be .* but it is 0/);
      await expect(ledger.redrive({ custodyId: 'x' }, ANN)).rejects.toThrow(/custodyId \("x"\)/);
      await expect(ledger.redrive({ custodyId: '1' }, { ...ANN, by: ' ' })).rejects.toThrow(/by must be/);
      await expect(ledger.inspect({ workflow: 'w' } as never)).rejects.toThrow(/key must be a string/);
    });
  });
}
