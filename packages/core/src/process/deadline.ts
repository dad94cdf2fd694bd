import type { InFlight } from '../delivery/in-flight.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { Outcome } from '../settle/outcome.ts';

/**
 * The outcome of `work`, unless the sender's time runs out first. The message then goes into custody, and from there
 * finds its operation running or done. An attempt that is under way goes on, since to cut a call short would make its
 * outcome unknown. Nothing further starts.
 */
export function withinSendersTime(
  work: Promise<Outcome>,
  inFlight: InFlight,
  settleWithinMs: number,
  runtime: Runtime,
): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const clearTimer = runtime.after(Math.max(0, inFlight.receivedAt + settleWithinMs - runtime.now()), () => {
      const reason = 'Its sender could not wait for its handlers.';
      resolve({ kind: 'hand-over', terms: { cause: 'handoff', reason, dueInMs: 0, holdsFollowers: true } });
      inFlight.cancel();
    });
    work.then(resolve, reject).finally(clearTimer);
  });
}
