import type { Runtime } from '../ports/runtime.ts';

const MOST_PER_BATCH = 1_000;

/** Decides when a batch may leave. */
type Pace = (leave: () => void) => void;

interface Batching {
  readonly pace?: Pace;
  readonly most?: number;
}

interface Waiting<Item, Result> {
  readonly item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Turns single calls into list calls, in order and one at a time. It never waits to fill a batch: a batch is whatever
 * arrived while the last one was out, or while `pace` held it back. Each caller waits for the result of its own item.
 */
export class Batcher<Item, Result> {
  readonly #most: number;
  readonly #pace: Pace;
  readonly #send: (items: Item[]) => Promise<readonly Result[]>;
  readonly #queue: Waiting<Item, Result>[] = [];
  #busy = false;

  constructor(
    runtime: Runtime,
    send: (items: Item[]) => Promise<readonly Result[]>,
    { pace, most = MOST_PER_BATCH }: Batching = {},
  ) {
    this.#most = most;
    this.#pace = pace ?? ((leave): void => runtime.soon(leave));
    this.#send = send;
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ item, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#busy || this.#queue.length === 0) return;
    this.#busy = true;
    this.#pace(() => void this.#flush());
  }

  async #flush(): Promise<void> {
    const batch = this.#queue.splice(0, this.#most);
    try {
      const results = await this.#send(batch.map(({ item }) => item));
      let index = 0;
      for (const waiting of batch) waiting.resolve(results[index++] as Result);
    } catch (error) {
      for (const waiting of batch) waiting.reject(error);
    }
    this.#busy = false;
    this.#schedule();
  }
}

export function halves<Item>(items: readonly Item[]): [Item[], Item[]] {
  const middle = Math.ceil(items.length / 2);
  return [items.slice(0, middle), items.slice(middle)];
}
