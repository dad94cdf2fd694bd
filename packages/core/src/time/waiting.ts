import { addAbortListener } from 'node:events';
import { QuittanceError } from '../errors.ts';
import type { Runtime } from '../ports/runtime.ts';

/** Resolves after `ms`, or as soon as `signal` fires. */
export function sleep(runtime: Runtime, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = runtime.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** Waits for `work` to settle, but no longer than `ms`. It does not stop the work. */
export function waitAtMost(runtime: Runtime, ms: number, work: Promise<unknown>): Promise<void> {
  return withDeadline(runtime, ms, 'work', work).then(
    () => {},
    () => {},
  );
}

/** Rejects with a timeout that names `what` unless `work` settles within `ms`. It does not stop the work. */
export function withDeadline<T>(runtime: Runtime, ms: number, what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = runtime.after(ms, () =>
      reject(new QuittanceError('TIMEOUT', `${what} gave no answer in ${ms} ms.`)),
    );
    work.finally(cancel).then(resolve, reject);
  });
}

/** The pause after `failures` failures in a row: doubling from `firstMs` to `mostMs`, jittered in its upper half. */
export function backoffDelay(failures: number, firstMs: number, mostMs: number, random: number): number {
  // The exponent is bounded because zero times an overflowed power is NaN.
  const ceiling = Math.min(firstMs * 2 ** Math.min(failures - 1, 32), mostMs);
  return Math.ceil((ceiling * (1 + random)) / 2);
}

/** `backoffDelay`, with the runtime's jitter. */
export function backoff(runtime: Runtime, failures: number, firstMs: number, mostMs: number): number {
  return backoffDelay(failures, firstMs, mostMs, runtime.random());
}

/** Rejects as soon as `signal` fires. It does not stop the work. */
export function unlessAborted<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
