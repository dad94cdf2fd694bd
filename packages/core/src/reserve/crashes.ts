import type { OperationSnapshot } from '../ports/ledger/operation.ts';

/** Each further crash divides a suspect's company by this much. */
const NARROWING = 4;

/** How often its worker has died in a row. An owner counts, since this is asked only once the lease has ended. */
export function crashesOf({ crashes, owner }: OperationSnapshot): number {
  return crashes + (owner === undefined ? 0 : 1);
}

/**
 * How many suspects like it may run at once, where 1 is alone in the worker. Most crashes are nobody's fault, so the
 * first makes no suspect.
 */
export function groupOf(snapshot: OperationSnapshot, concurrency: number): number | undefined {
  if (snapshot.alone) return 1;
  const crashes = crashesOf(snapshot);
  return crashes > 1 ? Math.ceil(concurrency / NARROWING ** (crashes - 1)) : undefined;
}

/** Whether a dead owner's attempt is given back. However many crashes it shares with others, they cost it one. */
export function isRefunded({ owner, alone, crashes }: OperationSnapshot): boolean {
  return owner !== undefined && !alone && crashes > 0;
}

/** Whether it has killed a worker by itself, and has had all its chances. */
export function isExhausted(snapshot: OperationSnapshot, maxAttempts: number): boolean {
  const { owner, alone, calls, attempts } = snapshot;
  if (owner === undefined || !alone) return false;
  // A call that was made gets one reservation beyond its attempts, in which it can be looked up or recorded.
  return calls ? attempts > maxAttempts : Math.max(attempts, crashesOf(snapshot)) >= maxAttempts;
}
