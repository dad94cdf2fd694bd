import type { SettlementRecord } from '@quittance/core';
import { describe, expect, it } from 'vitest';
import {
  admission,
  type Bench,
  CONTRACT,
  fingerprint,
  HOUR,
  releaseIn,
  request,
  reservationOf,
  SCOPE,
} from './bench.ts';

export function operationsSuite(fresh: () => Promise<Bench>) {
  describe('admission', () => {
    it('reserves a new operation for its first request, and records each arrival once however often it is repeated', async () => {
      const { store, inspect } = await fresh();
      const batch = [admission('b'), admission('a'), admission('b')];
      await store.admit(batch);
      const admitted = await store.admit(batch);
      expect(admitted.map(({ snapshot }) => snapshot?.owner)).toEqual([0, 1, 0].map((n) => batch[n]?.request.owner));
      expect(admitted[0]?.snapshot).toMatchObject({ state: 'reserved', fence: 1, attempts: 1, alone: false });
      expect(admitted[0]?.snapshot?.waitMs).toBeGreaterThan(HOUR / 2);
      expect((await inspect('b'))?.deliveries.map(({ id }) => id)).toEqual([0, 2].map((n) => batch[n]?.arrival.id));
    });

    it('keeps identities exact, up to the longest allowed', async () => {
      const { store, ledger } = await fresh();
      const long = (bytes: number) =>
        Buffer.from(crypto.getRandomValues(new Uint8Array(bytes * 0.75))).toString('base64');
      const identities = [
        ...['a', 'A', 'a ', 'é', 'e\u0301', 'NULL', '"\\,{}\'', '\uFFFD'].map((key) => ({
          tenant: '',
          workflow: 'w',
          key,
        })),
        { tenant: 't', workflow: 'w', key: 'a' },
        { tenant: long(256), workflow: long(128), key: long(2048) },
      ];
      const admitted = await store.admit(identities.map((identity) => admission('x', { identity })));
      expect(new Set(admitted.map(({ snapshot }) => snapshot?.operationId)).size).toBe(identities.length);
      for (const identity of identities) expect((await ledger.inspect(identity))?.key).toBe(identity.key);
      for (const key of ['b', '\ud800', 'a\0']) expect(await ledger.inspect({ workflow: 'w', key })).toBeUndefined();
    });

    it('records a conflict once, beside an operation that stays as it was', async () => {
      const { store, admit, inspect } = await fresh();
      const first = await admit('a');
      const other = fingerprint('other');
      expect(await admit('a', { fingerprint: other })).toMatchObject({ fingerprint: first.fingerprint, fence: 1 });
      for (const _ of [1, 2]) await store.recordConflict(first.operationId, other, admission('a').arrival);
      expect(await inspect('a')).toMatchObject({
        state: 'reserved',
        conflicts: [{ state: 'conflicting', fingerprint: other, messageId: 'm1', at: expect.any(Date) }],
      });
    });
  });

  describe('reservations', () => {
    it('leaves a live or renewed reservation with its owner', async () => {
      const { store, admit, reserve } = await fresh();
      const live = await admit('live');
      const renewed = await admit('renewed', { request: request(0) });
      expect(await store.renew([{ reservation: reservationOf(renewed), leaseMs: HOUR }])).toEqual([true]);
      for (const seen of [live, renewed]) {
        expect(await reserve(seen)).toMatchObject({ owner: seen.owner, fence: 1 });
        expect(await store.exhaust(seen, 'no')).toMatchObject({ state: 'reserved', fence: 1 });
      }
    });

    it('gives an expired reservation to one bidder, with the last checkpoint', async () => {
      const { store, admit, inspect } = await fresh();
      const seen = await admit('a');
      const reservation = reservationOf(seen);
      await store.renew([1, 2].map((n) => ({ reservation, leaseMs: HOUR, checkpoint: `{"n":${n}}` })));
      await store.renew([{ reservation, leaseMs: 0 }]);
      const bids = () => [1, 2].map(() => ({ seen, request: request(), alone: true, refund: false }));
      const snapshots = (await Promise.all([1, 2, 3].map(() => store.reserve(bids())))).flat();
      const taken = snapshots.filter(({ owner }) => owner !== seen.owner);
      expect(new Set(taken.map(({ owner }) => owner)).size).toBe(1);
      expect(taken[0]).toMatchObject({ fence: 2, attempts: 2, crashes: 1, alone: true, checkpoint: '{"n":2}' });
      expect(await store.renew([{ reservation, leaseMs: HOUR }])).toEqual([false]);
      expect(await releaseIn(store, reservation, { kind: 'terminal', reason: 'late' }, '1')).toMatchObject({
        state: 'reserved',
        checkpoint: '{"n":2}',
      });
      const history = (await inspect('a'))?.history.map(({ kind, fence }) => `${kind} ${fence}`);
      expect(history).toEqual(['reserved 1', 'lease-expired 1', 'reserved 2']);
    });

    it('spends the attempt of a failure and waits out its delay', async () => {
      const { store, admit, inspect, reserve } = await fresh();
      const seen = await reserve(await admit('a', { request: request(0) }), { alone: true });
      const failed = await releaseIn(
        store,
        reservationOf(seen),
        { kind: 'failed', reason: 'boom', delayMs: HOUR },
        '7',
      );
      expect(failed).toMatchObject({ state: 'received', owner: undefined, attempts: 2, alone: false, checkpoint: '7' });
      expect(await reserve(failed)).toMatchObject({ state: 'received', fence: 2 });
      expect(await inspect('a')).toMatchObject({ reason: 'boom', retryAt: expect.any(Date) });
    });

    it('gives back the attempt of an interruption, once', async () => {
      const { store, admit, reserve } = await fresh();
      const seen = await reserve(await admit('a', { request: request(0) }), { alone: true });
      const failure = { kind: 'interrupted', reason: 'outage', delayMs: 0 } as const;
      await releaseIn(store, reservationOf(seen), failure, undefined);
      const released = await releaseIn(store, reservationOf(seen), failure, undefined);
      expect(released).toMatchObject({ attempts: 1, interruptions: 1, alone: true, waitMs: 0 });
      expect(await reserve(released)).toMatchObject({ fence: 3, attempts: 2, alone: false });
    });

    it('counts crashes until an attempt fails by itself, and gives back those that it is told to', async () => {
      const { store, admit, reserve } = await fresh();
      const once = await reserve(await admit('a', { request: request(0) }), { request: request(0) });
      const twice = await reserve(once, { refund: true });
      expect(twice).toMatchObject({ fence: 3, attempts: 2, crashes: 2 });
      const stopped = { kind: 'interrupted', reason: 'stop', delayMs: 0, blameless: true };
      const released = await releaseIn(store, reservationOf(twice), stopped, undefined);
      expect(released).toMatchObject({ attempts: 1, crashes: 2, interruptions: 0 });
      const failure = { kind: 'failed', reason: 'boom', delayMs: 0 };
      expect(await releaseIn(store, reservationOf(await reserve(released)), failure, undefined)).toMatchObject({
        crashes: 0,
      });
    });

    it('answers each takeover of a list on its own terms', async () => {
      const { store, admit } = await fresh();
      const [a, b] = [await admit('a', { request: request(0) }), await admit('b', { request: request(0) })];
      const gone = { ...a, operationId: a.operationId.replace(/@.*/, '@1') };
      const asked = [gone, b, await admit('live'), a].map((seen) => ({
        seen,
        request: request(),
        alone: seen === b,
        refund: seen === a,
      }));
      expect(await store.reserve(asked)).toMatchObject([
        undefined,
        { owner: asked[1].request.owner, alone: true, attempts: 2 },
        { fence: 1 },
        { owner: asked[3].request.owner, alone: false, attempts: 1 },
      ]);
    });

    it('never reserves an exhausted operation', async () => {
      const { store, admit, inspect, reserve } = await fresh();
      const seen = await admit('a');
      await store.renew([{ reservation: reservationOf(seen), leaseMs: 0 }]);
      const terminal = await store.exhaust(seen, 'too many');
      expect(await reserve(terminal)).toMatchObject({ state: 'terminal-failure', fence: 2 });
      expect(await inspect('a')).toMatchObject({
        lease: { owner: undefined, extensions: 1 },
        history: [{ kind: 'reserved' }, { kind: 'lease-expired' }, { kind: 'terminal', reason: 'too many' }],
      });
    });
  });

  describe('evidence', () => {
    it('moves a confirmed operation only as far as its acks prove', async () => {
      const { store, begin, inspect } = await fresh();
      const arriving = admission('a');
      const snapshot = (await store.admit([arriving]))[0]?.snapshot ?? expect.unreachable();
      const after = async (disposition: SettlementRecord['disposition'], result: SettlementRecord['result']) => {
        const ids = { operationId: snapshot.operationId, arrivalId: arriving.arrival.id };
        await store.recordSettlements([
          { ...ids, disposition, result, reason: undefined, extensions: 2, leaseLost: false },
        ]);
        return (await inspect('a'))?.state;
      };
      expect(await after('acked', 'accepted')).toBe('reserved');
      await begin(snapshot).commit({ skipped: 'nothing to do' });
      expect(await after('handed-over', 'accepted')).toBe('effect-confirmed');
      expect(await after('acked', 'sent')).toBe('ack-pending');
      expect(await after('acked', 'confirmed')).toBe('acknowledged');
      expect(await after('acked', 'unknown')).toBe('acknowledged');

      const at = expect.any(Date);
      const evidence = await inspect('a');
      expect(evidence).toEqual({
        workflow: 'orders',
        key: 'a',
        state: 'acknowledged',
        fingerprint: fingerprint('a'),
        contract: { hash: 'c1', terms: CONTRACT },
        fence: 1,
        attempts: 1,
        lease: { startedAt: at, expiresAt: at, extensions: 0 },
        effect: { id: expect.stringMatching(/^\d+$/), at, skipped: 'nothing to do' },
        deliveries: [
          {
            ...arriving.arrival,
            scope: SCOPE,
            receivedAt: at,
            settlement: { disposition: 'acked', result: 'unknown', extensions: 2, leaseLost: false, at },
          },
        ],
        conflicts: [],
        calls: [],
        publications: [],
        anomalies: [],
        history: [
          { kind: 'reserved', fence: 1, at },
          { kind: 'confirmed', fence: 1, at, reason: 'nothing to do' },
        ],
        custody: [],
        retainedUntil: at,
      });
      expect(Number(evidence?.retainedUntil) - Number(evidence?.effect?.at)).toBeGreaterThanOrEqual(24 * HOUR);
    });

    it('lists the latest thousand deliveries', async () => {
      const { store, inspect } = await fresh();
      const batch = Array.from({ length: 1005 }, () => admission('a'));
      await store.admit(batch);
      expect((await inspect('a'))?.deliveries.map(({ id }) => id)).toEqual(
        batch.slice(5).map(({ arrival }) => arrival.id),
      );
    });
  });
}
