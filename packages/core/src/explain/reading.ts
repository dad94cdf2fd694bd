import type { CallEvidence, Evidence, Transition } from '../ports/ledger/evidence.ts';
import type { Context } from './situation.ts';

// Questions that several sentences ask of the evidence.

/** The provider's word that it has a call whose result is still to come. */
export function pendingCall({ calls }: Evidence): CallEvidence['pending'] {
  return calls.find(({ pending, answer }) => pending && !answer)?.pending;
}

/** The first call that is known to have taken effect. */
export function effectiveCall({ calls }: Evidence): CallEvidence | undefined {
  return calls.find(({ answer }) => answer?.effectId !== undefined);
}

/** Whether a call's effect is known and not yet recorded, or its result is still to come. */
export function openCall(evidence: Evidence): 'unrecorded' | 'pending' | undefined {
  if (evidence.state !== 'pending-effect' || evidence.effect) return undefined;
  return effectiveCall(evidence) ? 'unrecorded' : pendingCall(evidence) && 'pending';
}

/** Whose word alone says that it is done, where it did not run here. */
export function doneOnWordOf({ effect }: Evidence): 'an import' | 'a person' | undefined {
  if (effect?.skipped === undefined) return undefined;
  return effect.id === 'imported' ? 'an import' : effect.id === 'pruned' ? 'a person' : undefined;
}

export function isCompensated({ onFailure }: Evidence): boolean {
  return onFailure?.handled !== undefined;
}

/** Whether a worker's lease on it has not ended. */
export function isRunning({ state, lease }: Evidence, { at }: Context): boolean {
  return (state === 'reserved' || lease.owner !== undefined) && !(at && lease.expiresAt <= at);
}

/** The verdict by which a person gave it up, unless it has been reopened since. */
export function abandonment({ state, history }: Evidence): Transition | undefined {
  const last = history.findLast(({ kind }) => kind === 'resolved' || kind === 'redriven');
  const isAbandoned = last?.kind === 'resolved' && last.reason?.startsWith('abandoned:');
  return state === 'terminal-failure' && isAbandoned ? last : undefined;
}
