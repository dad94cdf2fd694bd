import { createHash, randomUUID } from 'node:crypto';
import type {
  Admission,
  AttemptFailure,
  Handover,
  Ledger,
  LedgerStore,
  OperationSnapshot,
  Reservation,
  ReservationRequest,
  StoredScope,
  TransactionOptions,
} from '@quittance/core';
import { onTestFinished } from 'vitest';

/** A migrated ledger, and a way to its database that bypasses it. */
export interface Subject {
  readonly ledger: Ledger;
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
}

export const SCOPE: StoredScope = {
  broker: 'test',
  mode: 'standard',
  client: 'none',
  lease: { kind: 'connection' },
  ackProves: 'accepted',
  redeliveredBy: 'nothing',
  ordered: false,
  maxReleaseDelayMs: 0,
  canReject: false,
  ledger: 'test',
};
export const CONTRACT = { effect: 'an order is recorded', at: 5, owner: null };
export const HOUR = 3_600_000;

export const fingerprint = (payload: string) => ({
  version: 1,
  hash: createHash('sha256').update(payload).digest('hex'),
});

export const request = (leaseMs = HOUR): ReservationRequest => ({
  owner: randomUUID(),
  leaseMs,
  contract: 'c1',
  retentionMs: 24 * HOUR,
});

export const admission = (key: string, changes: Partial<Admission> = {}): Admission => ({
  identity: { tenant: '', workflow: 'orders', key },
  fingerprint: fingerprint(key),
  arrival: { id: randomUUID(), consumer: 'main', via: 'broker', messageId: 'm1', receiveCount: 1, scope: 's1' },
  request: request(),
  orderingKey: undefined,
  occurredAt: undefined,
  messageVersion: undefined,
  waivesGap: false,
  ...changes,
});

export const handover = (id: string, terms: Partial<Handover['terms']> = {}, message = {}): Handover => ({
  deliveryId: `delivery of ${id}`,
  consumer: 'main',
  message: { id, body: new TextEncoder().encode(id), headers: [], ...message },
  terms: { cause: 'retry', reason: 'later', holdsFollowers: false, ...terms },
});

export const reservationOf = ({ operationId, identity, fence, owner }: OperationSnapshot) => ({
  operationId,
  identity,
  fence,
  owner: owner as string,
});

/** Ends one reservation, and returns where its operation stands. */
export const releaseIn = async (
  store: LedgerStore,
  reservation: Reservation,
  failure: AttemptFailure,
  checkpoint?: string,
) => (await store.release([{ reservation, failure, checkpoint }]))[0] as OperationSnapshot;

/** The steps that a worker takes, on a subject with an empty `orders` table. */
export async function benchOn({ ledger, query }: Subject) {
  const store = ledger['~store'];
  await store.register(new Map([['c1', CONTRACT]]), new Map([['s1', SCOPE]]));
  await query('create table orders (id text)');

  const admit = async (key: string, changes?: Partial<Admission>) =>
    (await store.admit([admission(key, changes)]))[0]?.snapshot as OperationSnapshot;

  const begin = (snapshot: OperationSnapshot, options: Partial<TransactionOptions> = {}) => {
    const owned = store.begin({
      reservation: reservationOf(snapshot),
      leaseMs: HOUR,
      onProgress() {},
      onQueued() {},
      ...options,
    });
    onTestFinished(() => owned.rollBack());
    const commit = owned.commit.bind(owned);
    return Object.assign(owned, {
      commitAll: commit,
      commit: (effect = {}) => commit([{ reservation: reservationOf(snapshot), ...effect }]),
    });
  };

  return {
    ledger,
    store,
    query,
    admit,
    begin,
    reserve: async (seen: OperationSnapshot, changes = {}) =>
      (await store.reserve([{ seen, request: request(), alone: false, refund: false, ...changes }]))[0],
    inspect: (key: string) => ledger.inspect({ workflow: 'orders', key }),
    orders: async () => (await query('select id from orders order by id')).rows.map((row) => row.id),
    claim: (changes = {}) =>
      store.custody.claim({
        consumer: 'main',
        token: randomUUID(),
        limit: 10,
        maxBytes: 1e6,
        leaseMs: HOUR,
        ...changes,
      }),
  };
}

export type Bench = Awaited<ReturnType<typeof benchOn>>;

/** The operation's id in the ledger's tables. */
export const serialOf = ({ operationId }: { operationId: string }) => Number.parseInt(operationId, 10);
