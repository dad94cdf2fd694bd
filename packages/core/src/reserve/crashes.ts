import type { RowCrashes } from '../ports/ledger/custody.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';

/** Each further crash divides a suspect's company by this much. */
const NARROWING = 4;
/** Suspects are read one after another, so any crash of their worker falls on one of them. Hardly two on the same. */
const MOST_LONE_READINGS = 2;

interface CrashLimits {
  readonly maxAttempts: number;
  readonly concurrency: number;
}

/** How often its worker has died in a row. An owner counts, since this is asked only once the lease has ended. */
export function crashesOf({ crashes, owner }: OperationSnapshot): number {
  return crashes + (owner === undefined ? 0 : 1);
}

/**
 * How many suspects like it may run at once, where 1 is alone in the worker. Most crashes are nobody's fault, so the
 * first makes no suspect.
 */
export function groupOf(snapshot: OperationSnapshot, concurrency: number): number | undefined {
  return snapshot.alone ? 1 : groupAfter(crashesOf(snapshot), concurrency);
}

function groupAfter(crashes: number, concurrency: number): number | undefined {
  return crashes > 1 ? Math.ceil(concurrency / NARROWING ** (crashes - 1)) : undefined;
}

/** Whether a dead owner's attempt is given back. However many crashes it shares with others, they cost it one. */
export function isRefunded({ owner, alone, crashes }: OperationSnapshot): boolean {
  return owner !== undefined && !alone && crashes > 0;
}

/** Whether it has killed a worker by itself, and has had all its chances. */
export function isExhausted(snapshot: OperationSnapshot, limits: CrashLimits): boolean {
  const { owner, alone, calls, attempts } = snapshot;
  if (owner === undefined || !alone) return false;
  // A call that was made gets one reservation beyond its attempts, in which it can be looked up or recorded.
  return calls ? !mayCall(snapshot, limits) : Math.max(attempts, crashesOf(snapshot)) >= limits.maxAttempts;
}

/**
 * Whether the latest reservation is one in which a handler with no outside calls would run. A crash that it shared with
 * others is made up for, even on its last attempt.
 */
export function mayCall({ attempts, crashes }: OperationSnapshot, { maxAttempts, concurrency }: CrashLimits): boolean {
  const crashedAlone = groupAfter(crashes - 1, concurrency) === 1;
  return crashedAlone ? Math.max(attempts - 1, crashes) < maxAttempts : crashes > 0 || attempts <= maxAttempts;
}

/**
 * How a custody row is to be decoded before anything else is done with it. A row that survives this starts its count
 * again, so only one that crashes keep overtaking gets the worker to itself.
 */
export function trialFor({ lapses, loneReadings }: RowCrashes): 'none' | 'in-company' | 'alone' | 'failed' {
  if (loneReadings >= MOST_LONE_READINGS) return 'failed';
  return lapses < 2 ? 'none' : lapses === 2 ? 'in-company' : 'alone';
}
