import type { Operation } from '../delivery/operation.ts';

import { hasOpenEffect, type OperationSnapshot, type StoredEffect } from '../ports/ledger/operation.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';

/** What an attempt is doing. It decides what a failure at this moment means: see `failureOf`. */
export type Phase =
  /** Nothing that it does can outlive a rollback, so a failure is a failed attempt. */
  | { readonly name: 'running' }
  /** Its work has run together with that of other messages, any of which may have used up its time. */
  | { readonly name: 'batched'; readonly operations: readonly Operation[] }
  /** A call has left, and its result is not in the ledger. A failure leaves the outcome unknown. */
  | { readonly name: 'calling'; readonly canReconcile: boolean; delayAfter(error: unknown): number }
  /** The provider is being asked about an earlier call. A failure settles nothing. */
  | { readonly name: 'looking-up'; unsettledBy(reason: string, error: unknown): AttemptFailure }
  /** The outside effect is known to exist, so only its record can still fail. */
  | { readonly name: 'recording'; readonly effect: StoredEffect }
  /** The operation has failed for good, so only its `onFailure` can still fail. */
  | { readonly name: 'compensating'; readonly failure: NonNullable<OperationSnapshot['failure']> };

export const RUNNING: Phase = { name: 'running' };

const NEXT: Readonly<Record<Phase['name'], readonly Phase['name'][]>> = {
  running: ['running', 'batched', 'calling', 'looking-up', 'recording'],
  batched: [],
  calling: ['running', 'recording'],
  'looking-up': ['running'],
  recording: [],
  compensating: [],
};

export function firstPhase(snapshot: OperationSnapshot): Phase {
  const { calls, failure } = snapshot;
  if (calls?.effectId !== undefined) return { name: 'recording', effect: { id: calls.effectId, data: calls.data } };
  return failure && !hasOpenEffect(snapshot) ? { name: 'compensating', failure } : RUNNING;
}

/** Returns `to`. Throws rather than let an attempt, say, call again for an effect that is known. */
export function transition(from: Phase, to: Phase): Phase {
  if (NEXT[from.name].includes(to.name)) return to;
  throw new Error(`An attempt cannot go from ${from.name} to ${to.name}.`);
}

export function awaitsProvider({ name }: Phase): boolean {
  return name === 'calling' || name === 'looking-up';
}
