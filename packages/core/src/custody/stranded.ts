import type { InFlight } from '../delivery/in-flight.ts';
import type { ClaimedRow, CustodyTerms } from '../ports/ledger/custody.ts';

/** A deploy gets this long to bring a worker that has the handler. */
const DEPLOY_MS = 3_600_000;
const AGAIN_MS = 30_000;

/** The unfinished operation that needs a message from custody, if none of this worker's handlers has come to it. */
export function strandedBy(inFlight: InFlight): ClaimedRow['unfinished'] {
  const unfinished = inFlight.row?.unfinished;
  return unfinished && !inFlight.isAdmittedTo(unfinished.operationId) ? unfinished : undefined;
}

/** Why a message that this worker has finished must stay: to ack it would delete the only copy that another needs. */
export function termsIfStranded(inFlight: InFlight): CustodyTerms | undefined {
  const stranded = strandedBy(inFlight);
  return (
    stranded && {
      cause: 'unrouted',
      reason: 'It has an unfinished operation, whose handler the worker that took it does not run for it.',
      operationId: stranded.operationId,
      dueInMs: inFlight.waitedMs('unrouted') < DEPLOY_MS ? AGAIN_MS : undefined,
      holdsFollowers: false,
    }
  );
}
