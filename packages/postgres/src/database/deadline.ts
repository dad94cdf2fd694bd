import { QuittanceError } from '@quittance/core';

/** How long any one call of ours may take, connecting included. */
export const DEADLINE_MS = 10_000;

/** The same for a person's call that may read a whole table. */
export const SCAN_DEADLINE_MS = 300_000;

/** Ends waits early. It stands in for an AbortController, which would cost a tenth of what a whole message does. */
export class CancelToken {
  #reason: Error | undefined;
  readonly #waits = new Set<() => void>();

  get cancelled(): boolean {
    return this.#reason !== undefined;
  }

  cancel(reason: Error): void {
    this.#reason ??= reason;
    for (const giveUp of this.#waits) giveUp();
    this.#waits.clear();
  }

  throwIfCancelled(): void {
    if (this.#reason) throw this.#reason;
  }

  /** Rejects once it is cancelled. `work` goes on, and a result that comes too late is passed to `discard`. */
  race<T>(work: Promise<T>, discard?: (late: T) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(this.#reason);
      if (this.#reason) giveUp();
      else this.#waits.add(giveUp);
      work.then(
        (result) => (this.#waits.delete(giveUp) ? resolve(result) : discard?.(result)),
        (error) => this.#waits.delete(giveUp) && reject(error),
      );
    });
  }
}

/** Gives `work` a token that is cancelled with a TIMEOUT error. It is up to `work` to heed it. */
export async function withTimeoutToken<T>(
  what: string,
  work: (cancelToken: CancelToken) => Promise<T>,
  ms: number = DEADLINE_MS,
): Promise<T> {
  const cancelToken = new CancelToken();
  const timer = setTimeout(() => cancelToken.cancel(new QuittanceError('TIMEOUT', `${what} within ${ms / 1000}s`)), ms);
  try {
    return await work(cancelToken);
  } finally {
    clearTimeout(timer);
  }
}

/** Rejects with a TIMEOUT error at the deadline. `work` goes on, and a result that comes too late goes to `discard`. */
export function raceTimeout<T>(what: string, work: Promise<T>, discard?: (late: T) => void): Promise<T> {
  return withTimeoutToken(what, (cancelToken) => cancelToken.race(work, discard));
}
