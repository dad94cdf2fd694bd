import { reasonFor } from '../../delivery/operation.ts';
import { messageOf } from '../../errors.ts';
import { asAnswer, type Confirmed } from '../../handler/answers.ts';
import type { ExternalContext, ExternalHandler } from '../../handler/external.ts';
import type { Calls } from '../../ports/ledger/operation.ts';
import type { Attempt, AttemptResult } from '../attempt.ts';
import { invoke } from '../invoke.ts';
import { call } from './call.ts';
import { providerKeyOf } from './provider-key.ts';
import { decideReconciliation, type UnknownCall } from './reconciliation.ts';
import { recordResult } from './record-result.ts';

/** Takes an outside effect one step on: record what is known, call if nothing is in doubt, and otherwise reconcile. */
export async function runExternal(handler: ExternalHandler, attempt: Attempt): Promise<AttemptResult> {
  const { calls } = attempt.snapshot;
  if (calls?.effectId !== undefined) return attempt.commitEffect(handler, calls.effectId);
  const context = attempt.context({ idempotencyKey: providerKeyOf(attempt.snapshot) });
  if (calls?.inDoubt) return reconcile(handler, attempt, context, calls);
  // Late answers can clear every doubt and leave no attempt.
  return calls !== undefined && !attempt.mayCall
    ? { kind: 'terminal', reason: 'Its attempts are spent, and none of its calls had an effect.' }
    : call(handler, attempt, context);
}

async function reconcile(
  handler: ExternalHandler,
  attempt: Attempt,
  context: ExternalContext,
  calls: Calls,
): Promise<AttemptResult> {
  const { runtime } = attempt.parts;
  const { retry } = handler.policy;
  const backoffMs = retry.delayMs(calls.lookups + 1, runtime.random());
  const attemptsLeft = attempt.mayCall;

  attempt.startLookup({ isLast: calls.lookups + 1 >= handler.provider.maxLookups, delayMs: backoffMs });
  const found = await lookUp(handler, attempt, context);
  attempt.endLookup();
  if ('id' in found) {
    await recordResult(attempt, { result: 'confirmed', from: 'lookup', effectId: found.id });
    return attempt.commitEffect(handler, found.id);
  }

  const { lookup, reason } = found;
  if (lookup === 'failed') attempt.noteDependency('down');
  const way = decideReconciliation(
    { calls, lookup, attemptsLeft, elapsedMs: runtime.now() - attempt.askedAt },
    handler.provider,
  );
  switch (way.next) {
    case 'accept-absence':
      await recordResult(attempt, { result: 'not-applied', from: 'lookup' });
      return attemptsLeft ? call(handler, attempt, context) : { kind: 'terminal', reason };
    case 'repeat':
      return call(handler, attempt, context, calls);
    case 'look-again': {
      const { decisiveInMs = Number.POSITIVE_INFINITY, last } = way;
      return { kind: 'inconclusive', reason, delayMs: last ? decisiveInMs : Math.min(backoffMs, decisiveInMs) };
    }
    case 'review':
      return { kind: 'review', reason };
  }
}

async function lookUp(
  handler: ExternalHandler,
  attempt: Attempt,
  context: ExternalContext,
): Promise<Confirmed | { readonly lookup: UnknownCall['lookup']; readonly reason: string }> {
  const { operation, snapshot } = attempt;
  if (!handler.lookup) return { lookup: 'not-possible', reason: snapshot.reason ?? 'A call has no result.' };
  try {
    const answer = asAnswer(await invoke(handler, 'lookup', [operation.payload], context));
    if (answer?.outcome === 'confirmed') return answer;
    if (answer?.outcome === 'absent')
      return { lookup: 'absent', reason: 'A call has no result, and the lookup found nothing.' };
    return { lookup: 'failed', reason: 'lookup returned neither confirmed(id) nor absent().' };
  } catch (error) {
    return { lookup: 'failed', reason: reasonFor(operation, `The lookup failed: ${messageOf(error)}`) };
  } finally {
    attempt.lease.advance();
  }
}
