import { reasonFor } from '../../delivery/operation.ts';
import { QuittanceError, StaleView } from '../../errors.ts';
import { asAnswer } from '../../handler/answers.ts';
import type { ExternalContext, ExternalHandler } from '../../handler/external.ts';
import type { Intent } from '../../ports/ledger/calls.ts';
import type { Calls } from '../../ports/ledger/operation.ts';
import type { Attempt, AttemptResult } from '../attempt.ts';
import { isExcused } from '../failure.ts';
import { invoke } from '../invoke.ts';
import { providerKeyOf } from './provider-key.ts';
import { fitsWindow } from './reconciliation.ts';
import { recordResult } from './record-result.ts';

const PRESUMED = 'The ledger has lost commits, and a call for this message may have been among them.';

/** Commits the intent, calls the provider once, and commits what it said. `repeating` is the doubt it is sent into. */
export async function call(
  handler: ExternalHandler,
  attempt: Attempt,
  context: ExternalContext,
  repeating?: Calls,
): Promise<AttemptResult> {
  const { operation, snapshot, lease } = attempt;
  const { ledger, runtime } = attempt.parts;
  const { provider, policy } = handler;

  lease.throwIfEnded();
  const intended = await ledger.write(({ calls }) => calls.recordIntent(lease.reservation, intentOf(handler, attempt)));

  // The intent may have taken any time to commit, so these are checked last, with no await before the call.
  const inWindow = !repeating || fitsWindow(repeating, runtime.now() - attempt.askedAt, provider);
  if (intended !== 'recorded' || !inWindow || !lease.isHeld()) {
    // Even a refused intent may be on record, if the reply to an earlier try was lost.
    await recordResult(attempt, { result: 'not-applied', from: 'attempt' });
    if (intended === 'presumed') return { kind: 'interrupted', reason: PRESUMED, delayMs: 0, blameless: true };
    if (intended === 'called-elsewhere')
      throw new StaleView('A worker with other code has made a call for this message.');
    lease.end(new QuittanceError('FENCED', 'The right to call the provider had passed, so it was not called.'));
    throw lease.ended;
  }

  // Whatever ends the wait, the operation is reconciled rather than failed.
  const delayMs = policy.retry.delayMs(snapshot.attempts, runtime.random());
  const canReconcile = handler.lookup !== undefined || provider.windowMs !== undefined;
  operation.inFlight.noteCall(policy.workflow);
  attempt.startCall({ canReconcile, delayMs });
  const answer = asAnswer(await invoke(handler, 'attempt', [operation.payload], context));
  if (answer?.outcome !== 'confirmed' && answer?.outcome !== 'not-applied') {
    throw new TypeError('attempt returned neither confirmed(id) nor notApplied(reason).');
  }

  // Written even after the lease has ended: a result that is known must not be left in doubt.
  if (answer.outcome === 'confirmed') {
    await recordResult(attempt, { result: 'confirmed', from: 'attempt', effectId: answer.id });
    return attempt.commitEffect(handler, answer.id);
  }
  await recordResult(attempt, { result: 'not-applied', from: 'attempt' });
  const reason = reasonFor(operation, answer.reason);
  attempt.noteDependency(answer.retry ? 'down' : 'up');
  if (answer.retry && isExcused(attempt)) return { kind: 'interrupted', reason, delayMs };
  if (answer.retry && snapshot.attempts < policy.retry.attempts) return { kind: 'failed', reason, delayMs };
  if (!repeating) return { kind: 'terminal', reason };
  // This answer says nothing of the earlier call. With no attempt left, a lookup may still settle that one.
  return answer.retry && handler.lookup ? { kind: 'failed', reason, delayMs } : { kind: 'review', reason };
}

function intentOf({ provider, policy }: ExternalHandler, { operation, snapshot }: Attempt): Intent {
  const { inFlight, contract, occurredAt } = operation;
  return {
    providerKey: providerKeyOf(snapshot),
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
