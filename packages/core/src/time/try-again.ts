import type { Runtime } from '../ports/runtime.ts';
import { backoff, sleep } from './waiting.ts';

/** No attempt starts later than this after the first. */
const TRY_FOR_MS = 10_000;

/**
 * Repeats a read for as long as it fails in a way that can pass. It is for a source's `open` and `describe`, which
 * nothing else repeats. Rejects with the last failure, or with the reason of `signal`.
 */
export async function tryAgain<Result>(
  read: () => Promise<Result>,
  canPass: (error: unknown) => boolean,
  runtime: Runtime,
  signal?: AbortSignal,
): Promise<Result> {
  const lastStart = runtime.now() + TRY_FOR_MS;
  for (let failures = 1; ; failures++) {
    try {
      return await read();
    } catch (error) {
      const pauseMs = backoff(runtime, failures, 100, 2_000);
      if (!canPass(error) || runtime.now() + pauseMs > lastStart) throw error;
      await sleep(runtime, pauseMs, signal);
      signal?.throwIfAborted();
    }
  }
}
