import { messageOf } from '../../errors.ts';
import { type Absent, asAnswer, type Confirmed, type NotApplied, type Pending } from '../../handler/answers.ts';
import type { ExternalHandler } from '../../handler/external.ts';
import type { Calls } from '../../ports/ledger/operation.ts';
import type { AttemptFailure } from '../../ports/ledger/store.ts';
import type { Attempt, AttemptResult } from '../attempt.ts';
import { invoke } from '../invoke.ts';
import { call } from './call.ts';
import { awaitResult, recordPending } from './pending.ts';
import { keyAfter } from './provider-key.ts';
import { decideReconciliation, type Reconciliation } from './reconciliation.ts';
import { recordEffect, recordRefusal, recordResult } from './record-result.ts';

const NOTHING_FOUND = 'A call has no result, and the lookup found nothing.';

/** Each new key costs an attempt, so lost calls are taken to have had no more keys than that, or than this. */
const MOST_LOST_KEYS = 20;

type Found = Confirmed | NotApplied | Pending | Absent | Unanswered;

interface Unanswered {
  readonly outcome: 'failed' | 'not-possible';
  readonly reason: string;
  readonly error: unknown;
}

/** Asks the provider about a call that has no result, and does what its answer allows. */
export async function reconcile(handler: ExternalHandler, attempt: Attempt, calls: Calls): Promise<AttemptResult> {
  const { runtime } = attempt.parts;
  const random = runtime.random();
  const delayAfter = (error: unknown): number => handler.policy.retry.delayMs(calls.lookups + 1, random, error);

  attempt.startLookup({
    unsettledBy(reason, error): AttemptFailure {
      if (calls.pending) return awaitResult(handler, attempt, calls.pending, calls, { reason, error });
      const isLast = calls.lookups + 1 >= handler.provider.maxLookups;
      return isLast ? { kind: 'review', reason } : { kind: 'inconclusive', reason, delayMs: delayAfter(error) };
    },
  });
  let found = await lookUp(handler, attempt, calls.providerKey, calls);
  if (found.outcome === 'absent' && calls.onlyPresumed) {
    const isLastWord = calls.pending || wayOn(handler, attempt, calls, found).next !== 'look-again';
    if (isLastWord) found = (await lookUpLaterKeys(handler, attempt, calls)) ?? found;
  }
  attempt.endLookup();
  if (found.outcome === 'failed') attempt.noteDependency('down');

  if (found.outcome === 'confirmed') return recordEffect(handler, attempt, found, 'lookup');
  if (found.outcome === 'not-applied') {
    await recordRefusal(attempt, found, 'lookup');
    // The next reservation acts on it, as it would on a completion.
    return { kind: 'inconclusive', reason: attempt.reason(found.reason), delayMs: 0 };
  }
  // The provider has said that it has the call, and no absence takes that back.
  if (calls.pending)
    return awaitResult(handler, attempt, calls.pending, calls, found.outcome === 'failed' ? found : undefined);
  if (found.outcome === 'pending') return recordPending(handler, attempt, found, 'lookup');
  return afterNoResult(handler, attempt, calls, found, delayAfter);
}

async function afterNoResult(
  handler: ExternalHandler,
  attempt: Attempt,
  calls: Calls,
  found: Absent | Unanswered,
  delayAfter: (error: unknown) => number,
): Promise<AttemptResult> {
  const isAbsent = found.outcome === 'absent';
  const reason = isAbsent ? NOTHING_FOUND : found.reason;
  const newKey = asksNewKey(found, calls);
  const way = wayOn(handler, attempt, calls, found);
  switch (way.next) {
    case 'accept-absence':
      await recordResult(attempt, { result: 'not-applied', from: 'lookup', newKey });
      if (!attempt.mayCall) return { kind: 'terminal', reason, cause: 'error' };
      return call(handler, attempt, { newKey: newKey || calls.newKey });
    case 'repeat':
      return call(handler, attempt, { repeating: calls });
    case 'look-again': {
      const { decisiveInMs = Number.POSITIVE_INFINITY, last } = way;
      const delayMs = last ? decisiveInMs : Math.min(delayAfter(isAbsent ? found : found.error), decisiveInMs);
      return { kind: 'inconclusive', reason, delayMs };
    }
    case 'review':
      return { kind: 'review', reason };
  }
}

function wayOn(handler: ExternalHandler, attempt: Attempt, calls: Calls, found: Absent | Unanswered): Reconciliation {
  const elapsedMs = attempt.parts.runtime.now() - attempt.askedAt;
  const newKey = asksNewKey(found, calls);
  return decideReconciliation(
    { calls, lookup: found.outcome, newKey, attemptsLeft: attempt.mayCall, elapsedMs },
    handler.provider,
  );
}

/** Nothing shows that a call which is only presumed has used its key up. */
function asksNewKey(found: Absent | Unanswered, calls: Calls): boolean {
  return found.outcome === 'absent' && found.newKey && !calls.onlyPresumed;
}

/** Calls that the ledger has lost may have gone on to new keys. Resolves to the first answer that is not an absence. */
async function lookUpLaterKeys(handler: ExternalHandler, attempt: Attempt, calls: Calls): Promise<Found | undefined> {
  let key = calls.providerKey;
  for (let asked = 1; asked < Math.min(handler.policy.retry.attempts, MOST_LOST_KEYS); asked++) {
    attempt.lease.throwIfEnded();
    key = keyAfter(key);
    const found = await lookUp(handler, attempt, key, calls);
    if (found.outcome !== 'absent') return found;
  }
  return undefined;
}

async function lookUp(
  handler: ExternalHandler,
  attempt: Attempt,
  idempotencyKey: string,
  calls: Calls,
): Promise<Found> {
  const { operation, snapshot } = attempt;
  if (!handler.lookup)
    return { outcome: 'not-possible', reason: snapshot.reason ?? 'A call has no result.', error: undefined };
  const context = attempt.context({ idempotencyKey });
  try {
    const answer = asAnswer(await invoke(attempt, 'lookup', [operation.payload], context));
    if (answer?.outcome === 'confirmed' || answer?.outcome === 'pending' || answer?.outcome === 'absent') return answer;
    // A refusal that allows another call might be that of an earlier one, while this one is still on its way.
    if (answer?.outcome === 'not-applied' && (!answer.retry || calls.pending)) return answer;
    const reason = 'lookup returned neither confirmed(id) nor absent(), pending() or notApplied() with retry: false.';
    return { outcome: 'failed', reason, error: answer };
  } catch (error) {
    return { outcome: 'failed', reason: attempt.reason(`The lookup failed: ${messageOf(error)}`), error };
  } finally {
    attempt.lease.advance();
  }
}
