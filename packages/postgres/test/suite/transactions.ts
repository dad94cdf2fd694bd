import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { type Bench, releaseIn, request, reservationOf } from './bench.ts';

const INSERT = 'insert into orders values ($1)';

export function transactionsSuite(fresh: () => Promise<Bench>) {
  const started = async (options = {}) => {
    const bench = await fresh();
    const snapshot = await bench.admit('a');
    const owned = bench.begin(snapshot, options);
    return { ...bench, snapshot, owned, tx: owned.tx };
  };

  describe("a handler's transaction", () => {
    it('commits its writes with the evidence, under the id of that commit', async () => {
      const onProgress = vi.fn();
      const { owned, tx, orders, inspect } = await started({ onProgress });
      expect(owned.used).toBe(false);
      await tx.query('set transaction isolation level repeatable read');
      expect(await tx.query({ text: INSERT, values: ['a'] })).toEqual({ rows: [], rowCount: 1 });
      const { rows } = await tx.query('select pg_current_xact_id()::text as id, count(*) from orders');
      void tx.query(INSERT, ['not awaited']);
      await owned.commit({});
      expect(await orders()).toEqual(['a', 'not awaited']);
      expect(rows).toEqual([{ id: (await inspect('a'))?.effect?.id, count: '1' }]);
      expect(onProgress).toHaveBeenCalledTimes(4);
      await expect(tx.query('select 1')).rejects.toMatchObject({ code: 'TRANSACTION_ENDED' });
    });

    it('commits nothing once it has been taken over, but may commit late if nobody did', async () => {
      const { admit, begin, orders, reserve } = await fresh();
      const taken = await admit('taken', { request: request(0) });
      await reserve(taken);
      const stale = begin(taken);
      await stale.tx.query(INSERT, ['taken']);
      await expect(stale.commit({})).rejects.toMatchObject({ code: 'FENCED' });
      expect(stale.interrupted).toBe(false);
      const late = begin(await admit('late', { request: request(0) }));
      await late.tx.query(INSERT, ['late']);
      await late.commit({});
      expect(await orders()).toEqual(['late']);
    });

    it('keeps a confirmed operation confirmed through a release', async () => {
      const { store, owned, snapshot } = await started();
      await owned.commit({ skipped: 'empty' });
      const released = await releaseIn(
        store,
        reservationOf(snapshot),
        { kind: 'failed', reason: 'x', delayMs: 0 },
        undefined,
      );
      expect(released).toMatchObject({ state: 'effect-confirmed', reason: undefined });
    });

    it('runs nothing more after a rollback, not even what was waiting', async () => {
      const { owned, tx, orders } = await started();
      await tx.query(INSERT, ['a']);
      const waiting = tx.query(INSERT, ['b']);
      await owned.rollBack();
      await expect(waiting).rejects.toMatchObject({ code: 'TRANSACTION_ENDED' });
      await expect(owned.commit({})).rejects.toMatchObject({ code: 'TRANSACTION_ENDED' });
      expect(await orders()).toEqual([]);
      expect(owned.interrupted).toBe(false);
    });

    const circular: Record<string, unknown> = {};
    circular.self = circular;
    it.each([
      ['an SQL error', 'select 1 / 0', [], /rolled back.*division by zero/],
      ['too few values', 'select $1::text, $2::text', ['a'], /rolled back.*parameters/],
      ['a value that cannot be sent', 'select $1::json', [circular], /rolled back.*circular/],
      ['a COMMIT behind another statement', 'select 1; commit', [], /rolled back.*multiple commands/],
    ])('reports %s that the handler never awaited', async (_, text, values, message) => {
      const { owned, tx, orders } = await started();
      await tx.query(INSERT, ['a']);
      void tx.query(text, values);
      void tx.query('select 2');
      await expect(owned.commit({})).rejects.toMatchObject({
        code: 'TRANSACTION_ROLLED_BACK',
        message: expect.stringMatching(message),
      });
      expect(await orders()).toEqual([]);
      expect(owned.interrupted).toBe(false);
    });

    it("treats the handler's own BEGIN, COMMIT and ROLLBACK as savepoints", async () => {
      const { owned, tx, orders } = await started();
      for (const text of ['BEGIN', "insert into orders values ('kept')", 'start transaction']) await tx.query(text);
      await tx.query(INSERT, ['undone']);
      await expect(tx.query('select 1 / 0')).rejects.toMatchObject({ code: '22012' });
      for (const text of ['rollback', 'savepoint s', 'delete from orders', 'rollback to s', 'end;'])
        await tx.query(text);
      await owned.commit({});
      expect(await orders()).toEqual(['kept']);
    });

    it("undoes what the handler's own COMMIT seemed to keep", async () => {
      const { owned, tx, orders } = await started();
      for (const text of ['begin', "insert into orders values ('a')", 'commit']) await tx.query(text);
      await owned.rollBack();
      expect(await orders()).toEqual([]);
    });

    it.each([
      'commit',
      '; /* a /* b */ */ -- c\r END',
      'rollback',
      'commit and chain',
      "prepare transaction 'x'",
      'begin isolation level serializable',
      'begin',
    ])('commits nothing after a swallowed %j', async (text) => {
      const { owned, tx, orders, inspect } = await started();
      await tx.query(INSERT, ['before']);
      await tx.query(text).catch(() => {});
      await tx.query(INSERT, ['after']);
      await expect(owned.commit({})).rejects.toMatchObject({ code: 'TRANSACTION_CONTROL' });
      expect(await orders()).toEqual([]);
      expect((await inspect('a'))?.state).toBe('reserved');
    });

    it('is fenced when it no longer carries the mark of its owner', async () => {
      const { owned, tx } = await started();
      await tx.query('reset quittance.owner');
      await expect(owned.commit({})).rejects.toMatchObject({ code: 'FENCED' });
    });

    it('frees its locks when its owner is silent for the lease, and blames the owner', async () => {
      const { owned, tx, query } = await started({ leaseMs: 1500 });
      await tx.query('lock table orders');
      expect((await query('select * from orders')).rows).toEqual([]);
      await expect(owned.commit({})).rejects.toThrow(/silent for longer than the lease/);
      expect(owned.interrupted).toBe(false);
    });

    it('confirms each member of a shared commit with its own evidence', async () => {
      const { owned, snapshot, admit, inspect, orders } = await started();
      const other = await admit('b');
      await owned.write([{ text: INSERT, values: ['a'] }, { text: 'select 1' }, { text: INSERT, values: ['a"\\'] }]);
      await owned.commitAll([
        { reservation: reservationOf(other), skipped: 'nothing to do' },
        { reservation: reservationOf(snapshot), effect: { id: 'ch_1' } },
      ]);
      expect(await orders()).toEqual(['a', 'a"\\']);
      expect((await inspect('a'))?.effect).toMatchObject({ id: 'ch_1', skipped: undefined });
      expect((await inspect('b'))?.effect).toMatchObject({ skipped: 'nothing to do' });
    });

    it('commits no member of a shared commit if one is fenced', async () => {
      const { owned, snapshot, admit, inspect, orders } = await started();
      const stale = { ...reservationOf(await admit('b')), fence: 0 };
      await owned.write([{ text: INSERT, values: ['a'] }]);
      const members = [{ reservation: reservationOf(snapshot) }, { reservation: stale }];
      await expect(owned.commitAll(members)).rejects.toMatchObject({ code: 'FENCED' });
      expect(await orders()).toEqual([]);
      expect(await inspect('a')).toMatchObject({ state: 'reserved' });
    });

    it('commits nothing after a write whose value the driver could not send', async () => {
      const { owned, orders } = await started();
      const unwritable = {
        toString: () => expect.fail('no text'),
        toPostgres: () => expect.fail('no text'),
      };
      await owned.write([{ text: INSERT, values: ['a'] }]);
      await expect(owned.write([{ text: INSERT, values: [unwritable] }])).rejects.toThrow();
      await expect(owned.commit()).rejects.toThrow();
      expect(await orders()).toEqual([]);
    });

    it('outlasts its lease while it is kept alive', async () => {
      const { owned, tx, orders } = await started({ leaseMs: 2000 });
      await tx.query(INSERT, ['a']);
      for (let beat = 0; beat < 25; beat += 1) await setTimeout(100).then(() => owned.keepAlive());
      await owned.commit({});
      expect(await orders()).toEqual(['a']);
    });
  });
}
