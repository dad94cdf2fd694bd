import { systemRuntime, waitAtMost } from '@quittance/core';

/** All attempts have begun by then, however many there are. */
const LAST_START_MS = 1_000;

/**
 * The first attempt to succeed. Each starts when the one before it has failed or is slow, so a silent host delays the
 * next only briefly. The signal stops those that are still under way, and `discard` gets any that succeed regardless.
 * Rejects with an `AggregateError` if all fail.
 */
export async function firstToSucceed<Result>(
  attempts: ReadonlyArray<(signal: AbortSignal) => Promise<Result>>,
  discard: (result: Result) => void,
  signal?: AbortSignal,
): Promise<Result> {
  const over = new AbortController();
  const cancel = (): void => over.abort();
  signal?.addEventListener('abort', cancel);
  const started: Array<Promise<Result>> = [];
  const succeeded = (result: Result): Result => {
    if (over.signal.aborted) {
      discard(result);
      throw over.signal.reason;
    }
    cancel();
    return result;
  };
  try {
    for (const attempt of attempts) {
      const outcome = attempt(over.signal).then(succeeded);
      started.push(outcome);
      const gapMs = LAST_START_MS / Math.max(1, attempts.length - 1);
      await waitAtMost(systemRuntime, gapMs, Promise.race([outcome, Promise.any(started)]));
      if (over.signal.aborted) break;
    }
    return await Promise.any(started);
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}
