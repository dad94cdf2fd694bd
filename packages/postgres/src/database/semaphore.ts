import type { CancelToken } from './deadline.ts';

interface PermitRequest {
  readonly cancelToken: CancelToken;
  /** Urgent requests go before all others. */
  readonly urgent?: boolean;
  onQueued?(queued: boolean): void;
}

/** A semaphore that serves its callers in the order they came. */
export class Semaphore {
  #free: number;
  readonly #urgent = new Set<() => void>();
  readonly #ordinary = new Set<() => void>();

  constructor(size: number) {
    this.#free = size;
  }

  /** A resolved call must be followed by exactly one `release`. */
  async acquire({ cancelToken, urgent, onQueued }: PermitRequest): Promise<void> {
    cancelToken.throwIfCancelled();
    if (this.#free > 0) {
      this.#free -= 1;
      return;
    }
    const queue = urgent ? this.#urgent : this.#ordinary;
    let grant = (): void => {};
    const granted = new Promise<void>((resolve) => {
      grant = resolve;
    });
    queue.add(grant);
    onQueued?.(true);
    try {
      await cancelToken.race(granted, () => this.release());
    } finally {
      queue.delete(grant);
      onQueued?.(false);
    }
  }

  release(): void {
    const queue = this.#urgent.size > 0 ? this.#urgent : this.#ordinary;
    const [grant] = queue;
    if (grant === undefined) {
      this.#free += 1;
      return;
    }
    queue.delete(grant);
    grant();
  }
}
