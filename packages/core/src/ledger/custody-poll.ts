import type { CustodyStore } from '../ports/ledger/custody.ts';
import type { Runtime } from '../ports/runtime.ts';

/** LISTEN needs a session of its own, which PgBouncer does not give. */
const POLL_MS = 500;

/** Asks the ledger, in one read for all of a worker's idle consumers, which of them have something to claim. */
export class CustodyPoll {
  readonly #custody: CustodyStore;
  readonly #runtime: Runtime;
  readonly #watchers = new Map<() => void, string>();
  #cancel: (() => void) | undefined;
  #reading = false;

  constructor(custody: CustodyStore, runtime: Runtime) {
    this.#custody = custody;
    this.#runtime = runtime;
  }

  /** Calls back after each read that finds something for the consumer, until the returned function is called. */
  watch(consumer: string, onDue: () => void): () => void {
    this.#watchers.set(onDue, consumer);
    this.#schedule();
    return (): void => {
      this.#watchers.delete(onDue);
      if (this.#watchers.size > 0) return;
      this.#cancel?.();
      this.#cancel = undefined;
    };
  }

  #schedule(): void {
    if (this.#watchers.size === 0 || this.#reading) return;
    this.#cancel ??= this.#runtime.after(POLL_MS, () => void this.#read());
  }

  async #read(): Promise<void> {
    this.#cancel = undefined;
    this.#reading = true;
    const consumers = [...this.#watchers.values()];
    // After a failure each tries its own claim, and so learns and reports what is wrong.
    const due = new Set(await this.#custody.due(consumers).catch(() => consumers));
    this.#reading = false;
    for (const [onDue, consumer] of [...this.#watchers]) if (due.has(consumer)) onDue();
    this.#schedule();
  }
}
