import { logFields } from '../delivery/operation.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';
import type { Attempt } from './attempt.ts';

const LOG_LINES: Record<AttemptFailure['kind'], string> = {
  failed: 'the attempt did not succeed',
  terminal: 'the attempt did not succeed, and no other will follow',
  interrupted: 'the attempt was interrupted, and is not counted',
  review: 'the outcome of an outside call is unknown, and workers cannot settle it',
  inconclusive: 'the outcome of an outside call is still unknown',
};

interface Unsuccessful {
  readonly failure: AttemptFailure;
  readonly stack: string | undefined;
  readonly inReview: boolean;
}

export function tellBreaker({ operation }: Attempt, dependency: Attempt['dependency']): void {
  if (dependency === 'up') operation.throttle?.breaker?.succeeded();
  if (dependency === 'down') operation.throttle?.breaker?.failed();
}

/** Tells the log, the trace and the listeners how an attempt ended. */
export function report(attempt: Attempt, unsuccessful?: Unsuccessful): void {
  const { operation, snapshot, parts } = attempt;
  const attemptNumber = snapshot.attempts;
  const outcome = unsuccessful?.failure.kind ?? 'confirmed';
  const reason = unsuccessful?.failure.reason;
  if (unsuccessful) {
    const owner = (unsuccessful.inReview && operation.handler.policy.contract.owner) || undefined;
    const fields = { ...logFields(operation), attemptNumber, reason, stack: unsuccessful.stack, owner };
    parts.log.warn(fields, LOG_LINES[unsuccessful.failure.kind]);
  } else {
    tellBreaker(attempt, 'up');
  }
  attempt.traced?.end({ 'quittance.outcome': outcome }, unsuccessful && { type: outcome, reason });
  if (parts.events.heard('attempt')) {
    const { workflow, key, tenant } = operation.identity;
    const durationMs = parts.runtime.now() - attempt.startedAt;
    const consumer = parts.config.name;
    parts.events.emit('attempt', {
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
}

/** Once for each workflow, since a handler that only reads does so for every message. */
export function warnOfNoWrite({ operation, parts }: Attempt): void {
  const { workflow } = operation.identity;
  if (parts.wroteNothing.has(workflow)) return;
  parts.wroteNothing.add(workflow);
  parts.log.warn(
    logFields(operation),
    'a handler wrote nothing through tx, so it is recorded as skipped; a write through another connection has no guarantee',
  );
}
