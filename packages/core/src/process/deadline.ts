import type { InFlight } from '../delivery/in-flight.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { Outcome } from '../settle/outcome.ts';
import { waitAtMost } from '../time/waiting.ts';

/**
 * The outcome of `work`, unless the sender's time runs out first. The message then goes into custody, and from there
 * finds its operation running or done. An attempt that is under way goes on, since to cut a call short would make its
 * outcome unknown. Nothing further starts.
 */
export async function withinSendersTime(
  work: Promise<Outcome>,
  inFlight: InFlight,
  settleWithinMs: number,
  runtime: Runtime,
): Promise<Outcome> {
  let ended = false;
  const end = (): void => {
    ended = true;
  };
  await waitAtMost(runtime, Math.max(0, inFlight.receivedAt + settleWithinMs - runtime.now()), work.then(end, end));
  if (ended) return work;

  inFlight.cancel();
  // The settlement is recorded under the operations that the delivery has come to, so that list must be complete.
  await Promise.allSettled([inFlight.admission]);
  const { operationId } = inFlight.operations[inFlight.receipts.length] ?? {};
  const reason = 'Its sender could not wait for its handlers.';
  return { kind: 'hand-over', terms: { cause: 'handoff', reason, operationId, dueInMs: 0, holdsFollowers: true } };
}
