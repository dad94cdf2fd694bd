import type { Runtime } from '../ports/runtime.ts';

/** Handlers that need no connection must not wait long for those that do. */
const LONGEST_HOLD_MS = 50;

/**
 * Counts the attempts that queue for a connection. While there are any, more reservations could only join that queue,
 * so they lose nothing by waiting, and then share one commit instead of several.
 */
export class Congestion {
  readonly #runtime: Runtime;
  #queued = 0;
  #onClear: (() => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  setQueued(queued: boolean): void {
    this.#queued += queued ? 1 : -1;
    if (this.#queued === 0) this.#onClear?.();
  }

  /** Calls back once nothing queues. For one caller at a time. */
  whenClear(callback: () => void): void {
    if (this.#queued === 0) {
      this.#runtime.soon(callback);
      return;
    }
    this.#onClear = (): void => {
      this.#onClear = undefined;
      cancel();
      callback();
    };
    const cancel = this.#runtime.after(LONGEST_HOLD_MS, this.#onClear);
  }
}
