import { checkCount, checkKeys, checkSyncFunction } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import { backoffDelay } from '../time/waiting.ts';
import type { RetryPolicy } from './policy.ts';

/** What follows a failed attempt. */
export interface RetryOptions {
  /** Attempts in all, the first and any that crashed included. Default 5. */
  readonly attempts?: number | undefined;
  /**
   * The first delay, which doubles up to five minutes and is jittered within its upper half. Default `'1s'`. A function
   * is given the number of the attempt that failed, and what it threw or the answer that it gave. Its result is used
   * as it is.
   */
  readonly delay?: Duration | ((attemptNumber: number, error: unknown) => Duration) | undefined;
  /** For how long in a row `retryLater` and `retryAfter` may put it off before it fails for good. Default `'24h'`. */
  readonly within?: Duration | undefined;
}

interface ResolvedRetry {
  readonly policy: RetryPolicy;
  readonly terms: Contract;
  /** The most that all delays add up to. Zero for a function, whose results are not known in advance. */
  readonly totalDelayMs: number;
}

const MAX_ATTEMPTS = 100_000;
const FIRST_DELAY_MS = 1000;
const CEILING_MS = 5 * 60_000;

export function resolveRetry(options: RetryOptions = {}): ResolvedRetry {
  checkKeys('retry', options, ['attempts', 'delay', 'within']);
  const { attempts = 5, delay = FIRST_DELAY_MS, within } = options;
  const withinMs = parseDuration('retry.within', within ?? '24h');
  // The default stays out of the contract, whose hash must not change for a handler that has not.
  const stated = { attempts, ...(within !== undefined && { withinMs }) };
  checkCount('retry.attempts', attempts, { max: MAX_ATTEMPTS });
  if (typeof delay === 'function') {
    checkSyncFunction('retry.delay', delay);
    return {
      policy: { attempts, withinMs, delayMs: guarded(delay) },
      terms: { ...stated, delay: 'function' },
      totalDelayMs: 0,
    };
  }

  const firstMs = parseDuration('retry.delay', delay);
  let totalDelayMs = 0;
  for (let failed = 1; failed < attempts; failed++) totalDelayMs += retryDelay(firstMs, failed, 1);
  return {
    policy: { attempts, withinMs, delayMs: (attemptNumber, random) => retryDelay(firstMs, attemptNumber, random) },
    terms: { ...stated, firstDelayMs: firstMs },
    totalDelayMs,
  };
}

function retryDelay(firstMs: number, attemptNumber: number, random: number): number {
  return backoffDelay(attemptNumber, firstMs, Math.max(CEILING_MS, firstMs), random);
}

function guarded(delay: (attemptNumber: number, error: unknown) => Duration): RetryPolicy['delayMs'] {
  return (attemptNumber, random, error) => {
    try {
      return parseDuration('retry.delay', delay(attemptNumber, error));
    } catch {
      // This runs while a failure is being recorded, which a second failure must not prevent.
      return retryDelay(FIRST_DELAY_MS, attemptNumber, random);
    }
  };
}
