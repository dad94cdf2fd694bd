import { QuittanceError, StaleView } from '../../errors.ts';
import { type Answer, asAnswer, type NotApplied } from '../../handler/answers.ts';
import type { ExternalHandler } from '../../handler/external.ts';
import type { Intent, IntentResult } from '../../ports/ledger/calls.ts';
import type { Calls } from '../../ports/ledger/operation.ts';
import type { AttemptFailure } from '../../ports/ledger/store.ts';
import type { Attempt, AttemptResult } from '../attempt.ts';
import { deferral, isExcused } from '../failure.ts';
import { invoke } from '../invoke.ts';
import { recordPending } from './pending.ts';
import { keyAfter, providerKeyOf } from './provider-key.ts';
import { fitsWindow } from './reconciliation.ts';
import { recordEffect, recordRefusal, recordResult } from './record-result.ts';

const PRESUMED = 'The ledger has lost commits, and a call for this message may have been among them.';

export interface CallTerms {
  /** The doubt that it is sent into. */
  readonly repeating?: Calls;
  readonly newKey?: boolean | undefined;
}

/** The ledger has refused the intent, and presumes that a call was made in commits that it has lost. */
class Presumed extends Error {}

/** Commits the intent, calls the provider once, and commits what it said. */
export async function call(
  handler: ExternalHandler,
  attempt: Attempt,
  { repeating, newKey = false }: CallTerms,
): Promise<AttemptResult> {
  const { operation, snapshot, lease } = attempt;
  const { ledger, runtime } = attempt.parts;
  const { provider, policy } = handler;
  const tooEarly = newKey && (await ledger.write((store) => store.awaitsFinalize('A new provider key')));
  if (tooEarly) return { kind: 'terminal', reason: tooEarly, cause: 'error' };
  const providerKey = newKey ? keyAfter(providerKeyOf(snapshot)) : providerKeyOf(snapshot);
  const intent = { ...intentOf(handler, attempt), providerKey, isNewKey: newKey };
  const context = attempt.context({ idempotencyKey: providerKey });

  // Whatever ends the wait, the operation is reconciled rather than failed.
  const random = runtime.random();
  const delayAfter = (error: unknown): number => policy.retry.delayMs(snapshot.attempts, random, error);
  const canReconcile = handler.lookup !== undefined || provider.windowMs !== undefined;

  // It runs inside the middleware, so that one which waits or throws leaves no call in doubt.
  const begin = async (): Promise<void> => {
    lease.throwIfEnded();
    const intended = await ledger.writeUnlessRefused(({ calls }) => calls.recordIntent(lease.reservation, intent));
    // The intent may have taken any time to commit, so these are checked last, with no I/O before the call.
    const inWindow = !repeating || fitsWindow(repeating, runtime.now() - attempt.askedAt, provider);
    if (intended !== 'recorded' || !inWindow || !lease.isHeld()) return withdraw(attempt, intended);
    operation.inFlight.noteCall(policy.workflow);
    attempt.startCall({ canReconcile, delayAfter });
  };

  let answer: Answer | undefined;
  try {
    answer = asAnswer(await invoke(attempt, 'attempt', [operation.payload], context, begin));
  } catch (error) {
    if (error instanceof Presumed) return { kind: 'interrupted', reason: PRESUMED, delayMs: 0, blameless: true };
    throw error;
  }

  // Written even after the lease has ended: a result that is known must not be left in doubt.
  switch (answer?.outcome) {
    case 'confirmed':
      return recordEffect(handler, attempt, answer, 'attempt');
    case 'pending':
      return recordPending(handler, attempt, answer, 'attempt');
    case 'retry-later':
      await recordResult(attempt, { result: 'not-applied', from: 'attempt' });
      return deferral(attempt, attempt.reason(answer.reason), answer.delayMs, answer.releaseKey);
    case 'not-applied':
      await recordRefusal(attempt, answer, 'attempt');
      return afterRefusal(handler, attempt, answer, { inDoubt: repeating !== undefined, delayAfter });
    default:
      throw new TypeError('attempt returned neither confirmed(id) nor notApplied(reason), pending() or retryLater().');
  }
}

/** Says that the call will not be made. Even a refused intent may be on record, if the reply to an earlier try was lost. */
async function withdraw(attempt: Attempt, intended: IntentResult): Promise<never> {
  await recordResult(attempt, { result: 'not-applied', from: 'attempt' });
  if (intended === 'presumed') throw new Presumed(PRESUMED);
  if (intended === 'called-elsewhere')
    throw new StaleView('A worker with other code has made a call for this message.');
  attempt.lease.end(new QuittanceError('FENCED', 'The right to call the provider had passed, so it was not called.'));
  throw attempt.lease.ended;
}

function afterRefusal(
  { policy, lookup }: ExternalHandler,
  attempt: Attempt,
  answer: NotApplied,
  { inDoubt, delayAfter }: { readonly inDoubt: boolean; delayAfter(error: unknown): number },
): AttemptFailure {
  const reason = attempt.reason(answer.reason);
  if (answer.retry && answer.retryAfterMs !== undefined) return deferral(attempt, reason, answer.retryAfterMs);
  attempt.noteDependency(answer.retry ? 'down' : 'up');
  if (answer.retry && isExcused(attempt)) return { kind: 'interrupted', reason, delayMs: delayAfter(answer) };
  // This answer says nothing of an earlier call. With no attempt left, a lookup may still settle that one.
  const goesOn = attempt.snapshot.attempts < policy.retry.attempts || (inDoubt && lookup !== undefined);
  if (answer.retry && goesOn) return { kind: 'failed', reason, delayMs: delayAfter(answer) };
  return inDoubt ? { kind: 'review', reason } : { kind: 'terminal', reason, cause: 'refusal' };
}

function intentOf(
  { provider, policy }: ExternalHandler,
  { operation, snapshot }: Attempt,
): Omit<Intent, 'providerKey'> {
  const { inFlight, contract, occurredAt } = operation;
  return {
    deadlineMs: provider.capMs,
    windowMs: provider.windowMs,
    contract,
    consumer: inFlight.arrival.consumer,
    message: inFlight.delivery,
    otherOperations: inFlight.operationsBeside(snapshot.operationId),
    occurredAt: occurredAt ?? inFlight.info.occurredAt,
    storedAt: inFlight.row?.storedAt,
    neverCalled: inFlight.isFirst && !inFlight.hasCalledIn(policy.workflow),
    hadOtherKey: operation.fingerprint.version > 1 || operation.formerNames.length > 0,
  };
}
