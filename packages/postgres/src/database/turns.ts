import type { Cutoff } from './deadline.ts';

interface TurnRequest {
  readonly cutoff: Cutoff;
  /** Urgent requests go before all others. */
  readonly urgent?: boolean;
  onQueued?(queued: boolean): void;
}

/** A semaphore that serves its callers in the order they came. */
export class Turns {
  #free: number;
  readonly #urgent = new Set<() => void>();
  readonly #ordinary = new Set<() => void>();

  constructor(size: number) {
    this.#free = size;
  }

  /** A resolved call must be followed by exactly one `pass`. */
  async take({ cutoff, urgent, onQueued }: TurnRequest): Promise<void> {
    cutoff.throwIfCut();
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
      await cutoff.race(granted, () => this.pass());
    } finally {
      queue.delete(grant);
      onQueued?.(false);
    }
  }

  pass(): void {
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
