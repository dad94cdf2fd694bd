import { QuittanceError } from '../errors.ts';
import type { ExternalContext, ExternalHandler } from '../handler/external.ts';
import type { Finding } from '../ports/ledger/doubt.ts';
import type { Calls, Standing } from '../ports/ledger/standing.ts';
import type { Ending } from '../ports/ledger/store.ts';
import { logFields, reasonFor } from '../reserve/operation.ts';
import type { Attempt } from '../run/attempt.ts';
import { isExcused } from '../run/ending.ts';
import { asAnswer } from './answers.ts';
import { fitsWindow } from './doubt.ts';

/** Commits the intent, calls the provider once, and commits what it said. `repeating` is the doubt it is sent into. */
export async function call(
  handler: ExternalHandler,
  attempt: Attempt,
  context: ExternalContext,
  repeating?: Calls,
): Promise<Standing | Ending> {
  const { operation, standing, lease } = attempt;
  const { books, runtime } = attempt.pipeline;
  const { provider, policy } = handler;

  lease.throwIfEnded();
  const intent = { providerKey: context.idempotencyKey, deadlineMs: provider.capMs, windowMs: provider.windowMs };
  const intended = await books.write(({ calls }) => calls.intend(lease.reservation, intent));

  // The intent may have taken any time to commit, so these are checked last, with no await before the call.
  const inWindow = !repeating || fitsWindow(repeating, runtime.now() - attempt.askedAt, provider);
  if (!intended || !inWindow || !lease.isHeld()) {
    // Even a refused intent may be on record, if the reply to an earlier try was lost.
    await learn(attempt, { result: 'not-applied', from: 'attempt' });
    lease.end(new QuittanceError('FENCED', 'The right to call the provider had passed, so it was not called.'));
    throw lease.ended;
  }

  // Whatever ends the wait, the operation is reconciled rather than failed.
  const delayMs = policy.retry.delayMs(standing.attempts, runtime.random());
  const canReconcile = handler.lookup !== undefined || provider.windowMs !== undefined;
  attempt.endingIfCut = (cause): Ending => {
    const reason = `The outcome is unknown: ${cause}`;
    if (!canReconcile) return { kind: 'review', reason };
    return { kind: isExcused(attempt) ? 'interrupted' : 'failed', reason, delayMs };
  };
  const answer = asAnswer(await handler.attempt(operation.payload, context));
  if (answer?.outcome !== 'confirmed' && answer?.outcome !== 'not-applied') {
    throw new TypeError('attempt returned neither confirmed(id) nor notApplied(reason).');
  }

  // Written even after the lease has ended: a result that is known must not be left in doubt.
  if (answer.outcome === 'confirmed') {
    await learn(attempt, { result: 'confirmed', from: 'attempt', effectId: answer.id });
    return attempt.commitEffect(answer.id, handler.record);
  }
  await learn(attempt, { result: 'not-applied', from: 'attempt' });
  const reason = reasonFor(operation, answer.reason);
  attempt.sign = answer.retry ? 'down' : 'up';
  if (answer.retry && isExcused(attempt)) return { kind: 'interrupted', reason, delayMs };
  if (answer.retry && standing.attempts < policy.retry.attempts) return { kind: 'failed', reason, delayMs };
  if (!repeating) return { kind: 'terminal', reason };
  // This answer says nothing of the earlier call. With no attempt left, a lookup may still settle that one.
  return answer.retry && handler.lookup ? { kind: 'failed', reason, delayMs } : { kind: 'review', reason };
}

/** Makes a finding durable, however long the ledger is down. */
export async function learn(attempt: Attempt, finding: Finding): Promise<void> {
  const { operation, lease, pipeline } = attempt;
  try {
    await pipeline.books.write(({ calls }) => calls.learn(lease.reservation, finding));
  } catch (error) {
    const fields = { ...logFields(operation), ...finding };
    pipeline.log.error(
      fields,
      "the worker stopped before a provider's answer could be stored; resolve it with this line",
    );
    throw error;
  }
  attempt.endingIfCut = undefined;
  attempt.effectKnown ||= finding.result === 'confirmed';
  lease.advance();
}
