import { logFields } from '../delivery/operation.ts';
import type { WorkerEvents } from '../observe/events.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';
import type { Attempt } from './attempt.ts';

const LOG_LINES: Record<AttemptFailure['kind'], string> = {
  failed: 'the attempt did not succeed',
  terminal: 'the attempt did not succeed, and no other will follow',
  interrupted: 'the attempt was interrupted, and is not counted',
  review: 'the outcome of an outside call is unknown, and workers cannot settle it',
  inconclusive: 'the outcome of an outside call is still unknown',
  pending: 'the provider will give its result later',
  deferred: 'the attempt was put off, and is not counted',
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
  const outcome = unsuccessful?.failure.kind ?? 'confirmed';
  const reason = unsuccessful?.failure.reason;
  const isOrdinary = outcome === 'pending' || outcome === 'deferred';
  if (unsuccessful) {
    const owner = (unsuccessful.inReview && operation.handler.policy.contract.owner) || undefined;
    const fields = {
      ...logFields(operation),
      attemptNumber: snapshot.attempts,
      reason,
      stack: unsuccessful.stack,
      owner,
    };
    parts.log[isOrdinary ? 'debug' : 'warn'](fields, LOG_LINES[unsuccessful.failure.kind]);
  } else {
    tellBreaker(attempt, 'up');
  }
  announce(attempt, outcome, reason, unsuccessful !== undefined && !isOrdinary);
}

/** The same for a run of `onFailure` that has committed. */
export function reportCompensation(attempt: Attempt, { receipt, reason }: OperationSnapshot): void {
  const outcome = receipt ? 'compensated' : 'dead-letter';
  attempt.parts.log.info({ ...logFields(attempt.operation), outcome, reason }, 'onFailure has committed');
  announce(attempt, outcome, reason, false);
}

function announce(
  attempt: Attempt,
  outcome: WorkerEvents['attempt']['outcome'],
  reason: string | undefined,
  isError: boolean,
): void {
  const { operation, snapshot, parts } = attempt;
  attempt.traced?.end({ 'quittance.outcome': outcome }, isError ? { type: outcome, reason } : undefined);
  if (parts.events.heard('attempt')) {
    const { workflow, key, tenant } = operation.identity;
    const durationMs = parts.runtime.now() - attempt.startedAt;
    const consumer = parts.config.name;
    parts.events.emit('attempt', {
      consumer,
      workflow,
      key,
      tenant: tenant || undefined,
      attemptNumber: snapshot.attempts,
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
