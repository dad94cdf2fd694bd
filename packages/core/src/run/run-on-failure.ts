import { asAnswer } from '../handler/answers.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';
import type { Attempt } from './attempt.ts';
import { invoke, unlessDeferred } from './invoke.ts';

/** Runs `onFailure` for an operation that has failed for good. What came of its commit is then read from the ledger. */
export async function runOnFailure(
  attempt: Attempt,
  { cause, reason }: NonNullable<OperationSnapshot['failure']>,
): Promise<AttemptFailure> {
  const { handler, payload } = attempt.operation;
  // A deploy has taken it away.
  if (!handler.onFailure) return { kind: 'terminal', reason, cause };

  const stored = cause === 'refusal' ? attempt.snapshot.calls?.refusal?.data : undefined;
  const data = stored && (await attempt.parts.ledger.store.calls.readData(stored));
  attempt.lease.throwIfEnded();
  const result = await invoke(attempt, 'onFailure', [payload, { cause, reason, data }], attempt.transactionalContext());
  const answer = asAnswer(unlessDeferred('onFailure', result));
  const handled = answer?.outcome === 'handled' ? attempt.reason(answer.reason) : undefined;
  // It has let this failure pass, so its one commit is kept for a failure that follows a redrive.
  if (handled === undefined && !attempt.wrote) return { kind: 'terminal', reason, cause };
  await attempt.commitFailure(handled);
  // The reservation ended with that commit, so this is recorded only if the ledger has lost it.
  return { kind: 'interrupted', reason: 'The ledger lost the commit of onFailure.', delayMs: 0, blameless: true };
}
