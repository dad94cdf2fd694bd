import { hasCode, isPermanent, messageOf, PermanentError, QuittanceError } from '../errors.ts';
import type { Ending } from '../ports/ledger/store.ts';
import { reasonFor } from '../reserve/operation.ts';
import { backoff } from '../time/waiting.ts';
import type { Attempt } from './attempt.ts';

/**
 * After this many, interruptions count as failures: a message that breaks its own connection must not loop for ever.
 */
const FREE_INTERRUPTIONS = 20;

export interface Failure {
  readonly error: unknown;
  /** Whether the cause lay outside the handler: the ledger, the broker or a shutdown. */
  readonly interrupted: boolean;
}

/** Whether a lease ended for a reason that the handler had no part in. */
export function isInterruption({ code }: QuittanceError): boolean {
  return code !== 'LEASE_CAP' && code !== 'LEASE_STALLED';
}

/** What a failed attempt means for its operation: a free retry, a spent attempt, or the end. */
export function endingOf({ error, interrupted }: Failure, attempt: Attempt): Ending {
  const { operation, standing, pipeline, effectKnown } = attempt;
  const { runtime } = pipeline;
  const { retry } = operation.handler.policy;
  const reason = reasonFor(operation, messageOf(error));

  if (hasCode(error, 'STOPPING')) return { kind: 'interrupted', reason, delayMs: 0 };
  // These mean that no connection or encryption key was to be had, which no message can be the cause of.
  const unreachable = hasCode(error, 'LEDGER_UNAVAILABLE') || hasCode(error, 'LEDGER_MISCONFIGURED');
  if (interrupted && (unreachable || standing.interruptions < FREE_INTERRUPTIONS)) {
    return { kind: 'interrupted', reason, delayMs: backoff(runtime, standing.interruptions + 1, 20, 5_000) };
  }
  if (!isPermanent(error) && isExcused(attempt)) return { kind: 'interrupted', reason, delayMs: 0 };
  // The calls may have spent every attempt, and the record of their effect deserves as many of its own.
  const allowed = effectKnown ? 2 * retry.attempts : retry.attempts;
  if (isPermanent(error) || standing.attempts >= allowed) return { kind: 'terminal', reason };
  return { kind: 'failed', reason, delayMs: retry.delayMs(standing.attempts, runtime.random()) };
}

/** Whether a failure now is put down to an outage that the breaker knows of, and spends no attempt. */
export function isExcused({ operation, standing }: Attempt): boolean {
  return operation.valve?.breaker?.tripped === true && standing.interruptions < FREE_INTERRUPTIONS;
}

export function nothingWritten(form: 'run' | 'runBatch'): PermanentError {
  return new PermanentError(
    `${form} returned without using tx or outbox, so nothing proves its effect; it may have written through another ` +
      'connection. Write through tx, or return skipped(reason) when there is nothing to do.',
  );
}

/** Where an error was thrown, without its message, which may quote the payload. */
export function framesOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || error instanceof QuittanceError || typeof error.stack !== 'string') return undefined;
  const start = error.stack.indexOf(error.message);
  return start < 0
    ? undefined
    : error.stack
        .slice(start + error.message.length)
        .match(/^ +at .*$/gm)
        ?.join('\n');
}
