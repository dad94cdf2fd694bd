import { checkCount, checkKeys } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';

/** The most attempts that each of a consumer's handlers starts in any span of time, on one worker. */
export interface RateLimitOptions {
  readonly attempts: number;
  /** Default: `'1s'`. */
  readonly per?: Duration | undefined;
}

/** Takes failures in a row for an outage of something that a handler needs, and waits it out. */
export interface BreakerOptions {
  /** Default: 5. */
  readonly failures?: number | undefined;
  /** How long to wait before one message is tried. Default: `'30s'`. */
  readonly pause?: Duration | undefined;
}

export interface ThrottleConfig {
  readonly rate: { readonly attempts: number; readonly perMs: number } | undefined;
  readonly breaker: { readonly failures: number; readonly pauseMs: number } | undefined;
}

const SPAN = { minMs: 1, maxMs: 3_600_000 };

export function resolveThrottle(
  where: string,
  rate: RateLimitOptions | undefined,
  breaker: BreakerOptions | undefined,
): ThrottleConfig {
  if (rate !== undefined) checkKeys(`${where}.rateLimit`, rate, ['attempts', 'per']);
  if (breaker !== undefined) checkKeys(`${where}.breaker`, breaker, ['failures', 'pause']);
  return {
    rate: rate && {
      attempts: checkCount(`${where}.rateLimit.attempts`, rate.attempts, { max: 1_000_000 }),
      perMs: parseDuration(`${where}.rateLimit.per`, rate.per ?? '1s', SPAN),
    },
    breaker: breaker && {
      failures: checkCount(`${where}.breaker.failures`, breaker.failures ?? 5),
      pauseMs: parseDuration(`${where}.breaker.pause`, breaker.pause ?? '30s', SPAN),
    },
  };
}
