import type { Held } from '../intake/held.ts';
import type { ClaimedMessage, CustodyCause, CustodyTerms } from '../ports/ledger/custody.ts';
import type { Pipeline } from '../worker/services.ts';

/** A deploy gets this long to bring a worker that has the handler. */
const DEPLOY_MS = 3_600_000;
const AGAIN_MS = 30_000;

/** The unfinished operation that needs a message from custody, if none of this worker's handlers has come to it. */
export function strandedBy(held: Held, { custody }: Pipeline): ClaimedMessage['unfinished'] {
  const unfinished = custody.rowOf(held)?.unfinished;
  return unfinished && !held.operationIds.includes(unfinished.operationId) ? unfinished : undefined;
}

/** For how long in a row a message has waited in custody for this cause. */
export function waitedMs(held: Held, cause: CustodyCause, { custody }: Pipeline): number {
  const waited = custody.rowOf(held)?.waited;
  return waited?.cause === cause ? waited.ms : 0;
}

/** Why a message that this worker has finished must stay: to ack it would delete the only copy that another needs. */
export function termsIfStranded(held: Held, pipeline: Pipeline): CustodyTerms | undefined {
  const stranded = strandedBy(held, pipeline);
  return (
    stranded && {
      cause: 'unrouted',
      reason: 'It has an unfinished operation, whose handler the worker that took it does not run for it.',
      operationId: stranded.operationId,
      dueInMs: waitedMs(held, 'unrouted', pipeline) < DEPLOY_MS ? AGAIN_MS : undefined,
      holdsFollowers: false,
    }
  );
}
