import type { Standing } from '../ports/ledger/standing.ts';
import type { Ending } from '../ports/ledger/store.ts';
import { logFields } from '../reserve/operation.ts';
import type { Attempt } from './attempt.ts';

const LOG_LINES: Record<Ending['kind'], string> = {
  failed: 'the attempt did not succeed',
  terminal: 'the attempt did not succeed, and no other will follow',
  interrupted: 'the attempt was interrupted, and is not counted',
  review: 'the outcome of an outside call is unknown, and workers cannot settle it',
  inconclusive: 'the outcome of an outside call is still unknown',
};

interface Shortfall {
  readonly ending: Ending;
  readonly stack: string | undefined;
}

export function tellBreaker({ operation }: Attempt, sign: Attempt['sign']): void {
  if (sign === 'up') operation.valve?.breaker?.succeeded();
  if (sign === 'down') operation.valve?.breaker?.failed();
}

/**
 * Tells the log, the trace and the listeners how an attempt ended, and passes on where the operation stands `after`.
 */
export function report(attempt: Attempt, after: Standing, shortfall?: Shortfall): Standing {
  const { operation, standing, pipeline } = attempt;
  const attemptNumber = standing.attempts;
  const outcome = shortfall?.ending.kind ?? 'confirmed';
  const reason = shortfall?.ending.reason;
  if (shortfall) {
    const owner = (after.calls?.inReview && operation.handler.policy.contract.owner) || undefined;
    const fields = { ...logFields(operation), attemptNumber, reason, stack: shortfall.stack, owner };
    pipeline.log.warn(fields, LOG_LINES[shortfall.ending.kind]);
  } else {
    tellBreaker(attempt, 'up');
  }
  attempt.traced?.end({ 'quittance.outcome': outcome }, shortfall && { type: outcome, reason });
  if (pipeline.events.heard('attempt')) {
    const { workflow, key, tenant } = operation.identity;
    const durationMs = pipeline.runtime.now() - attempt.startedAt;
    const consumer = pipeline.config.name;
    pipeline.events.emit('attempt', {
      consumer,
      workflow,
      key,
      tenant: tenant || undefined,
      attemptNumber,
      outcome,
      reason,
      durationMs,
    });
  }
  return after;
}
