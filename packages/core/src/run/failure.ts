import { hasCode, isPermanent, messageOf, PermanentError, QuittanceError, StaleView } from '../errors.ts';
import { asAnswer } from '../handler/answers.ts';
import { asSkip } from '../handler/skipped.ts';
import { formatDuration } from '../options/duration.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';
import { storable } from '../privacy/text.ts';
import { backoff } from '../time/waiting.ts';
import type { Attempt } from './attempt.ts';
import { awaitsProvider } from './phase.ts';

/**
 * After this many, interruptions that the message may have caused count as failures: one that breaks its own connection
 * must not loop for ever.
 */
const FREE_INTERRUPTIONS = 20;

/** `onFailure` is local, and safe to try again even where the handler itself gets one attempt. */
const FEWEST_COMPENSATIONS = 3;

/** Whether a lease ended for a reason that the handler had no part in. */
export function isInterruption({ code }: QuittanceError): boolean {
  return code !== 'LEASE_CAP' && code !== 'LEASE_STALLED';
}

/** Whether what ended the attempt lay outside its handler: the ledger, the broker, a shutdown or another message. */
export function wasInterrupted(error: unknown, { lease, phase, handle }: Attempt): boolean {
  if (error instanceof StaleView) return true;
  if (lease.ended) return isInterruption(lease.ended) || phase.name === 'batched';
  return handle?.interrupted === true || hasCode(error, 'LEDGER_MISCONFIGURED') || hasCode(error, 'CODEC_UNAVAILABLE');
}

/** Whether the message cannot have caused what ended the attempt, however often that happens. */
function isBlameless(error: unknown, { lease }: Attempt): boolean {
  if (error instanceof StaleView || hasCode(error, 'STOPPING')) return true;
  // A handler that blocks the event loop loses its leases by its own doing.
  if (lease.ended) return isInterruption(lease.ended) && !lease.froze;
  // These mean that no connection or encryption key was to be had.
  return hasCode(error, 'LEDGER_UNAVAILABLE') || hasCode(error, 'LEDGER_MISCONFIGURED');
}

/** What an error means for the operation, given the phase in which it ended the attempt. */
export function failureOf(error: unknown, attempt: Attempt): AttemptFailure {
  const { phase, operation } = attempt;
  const { attempts } = operation.handler.policy.retry;
  const answer = awaitsProvider(phase) ? undefined : asAnswer(error);
  if (answer?.outcome === 'retry-later')
    return deferral(attempt, attempt.reason(answer.reason), answer.delayMs, answer.releaseKey);
  const reason =
    asAnswer(error) || asSkip(error) ? 'An answer was thrown. Return it instead.' : attempt.reason(messageOf(error));
  const blameless = isBlameless(error, attempt);
  switch (phase.name) {
    case 'calling': {
      const unknown = `The outcome is unknown: ${reason}`;
      // A call that the lease has cut off may yet leave, as from the queue of the provider's client.
      const callEnded = attempt.lease.ended === undefined;
      if (!phase.canReconcile) return { kind: 'review', reason: unknown, callEnded };
      const retry = { reason: unknown, delayMs: phase.delayAfter(error), callEnded };
      // What a call throws is the provider's doing, whatever its code.
      if (blameless && !callEnded) return { kind: 'interrupted', ...retry, blameless };
      return { kind: isExcused(attempt) ? 'interrupted' : 'failed', ...retry };
    }
    case 'looking-up':
      if (blameless) return { kind: 'interrupted', reason, delayMs: 0, blameless };
      return phase.unsettledBy(reason, error);
    case 'recording':
      // The calls may have spent every attempt, and the record of their effect deserves as many of its own.
      return retryOrEnd(error, reason, 2 * attempts, attempt);
    case 'compensating': {
      const allowed = phase.failure.attempts + Math.max(attempts, FEWEST_COMPENSATIONS);
      return retryOrEnd(error, storable(`onFailure failed: ${reason}`), allowed, attempt);
    }
    case 'running':
    case 'batched':
      return retryOrEnd(error, reason, attempts, attempt);
  }
}

/** A free retry, a spent attempt, or the end. */
function retryOrEnd(error: unknown, reason: string, allowed: number, attempt: Attempt): AttemptFailure {
  const { snapshot } = attempt;
  const { runtime } = attempt.parts;
  const { retry } = attempt.operation.handler.policy;
  if (isBlameless(error, attempt)) {
    const atOnce = hasCode(error, 'STOPPING') || error instanceof StaleView;
    const delayMs = atOnce ? 0 : backoff(runtime, snapshot.fence, 20, 5_000);
    return { kind: 'interrupted', reason, delayMs, blameless: true };
  }
  if (wasInterrupted(error, attempt) && snapshot.interruptions < FREE_INTERRUPTIONS) {
    return { kind: 'interrupted', reason, delayMs: backoff(runtime, snapshot.interruptions + 1, 20, 5_000) };
  }
  if (!isPermanent(error) && isExcused(attempt)) return { kind: 'interrupted', reason, delayMs: 0 };

  if (isPermanent(error) || snapshot.attempts >= allowed) {
    return { kind: 'terminal', reason, cause: attempt.lease.ended ? 'cap' : 'error' };
  }
  const failed = snapshot.attempts - (attempt.failure?.attempts ?? 0);
  return { kind: 'failed', reason, delayMs: retry.delayMs(failed, runtime.random(), error) };
}

/** A wait that spends no attempt, unless it would end past `retry.within`. */
export function deferral(attempt: Attempt, reason: string, askedMs: number, releasesKey = false): AttemptFailure {
  const { withinMs } = attempt.operation.handler.policy.retry;
  const sinceMs = attempt.snapshot.deferral?.sinceMs ?? 0;
  if (sinceMs + askedMs > withinMs) {
    const late = `It would wait for longer than retry.within (${formatDuration(withinMs)}): ${reason}`;
    return { kind: 'terminal', reason: storable(late), cause: 'deadline' };
  }
  // A wait of nothing must not become a day of busy looping.
  return { kind: 'deferred', reason, delayMs: Math.max(askedMs, Math.min(10 + sinceMs / 10, 1_000)), releasesKey };
}

/** Whether a failure now is put down to an outage that the breaker knows of, and spends no attempt. */
export function isExcused({ operation, snapshot }: Attempt): boolean {
  return operation.throttle?.breaker?.tripped === true && snapshot.interruptions < FREE_INTERRUPTIONS;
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
