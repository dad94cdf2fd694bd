/** Gives a slot back. Call it once. */
export type FreeSlot = () => void;
type Grant = (free: FreeSlot) => void;

interface Share {
  readonly limit: number;
  readonly queue: Set<Grant>;
  running: number;
}

/** One consumer's way to a slot. Slots are granted in order, and the result cancels a request that is still waiting. */
export type RequestSlot = (alone: boolean, grant: Grant) => () => void;

/**
 * The right to run a handler in this worker. Each consumer has a share. A crash suspect asks to run alone, and gets
 * the whole worker, so that a message that kills the process is the only one charged for it.
 */
export class Slots {
  readonly #shares: Share[] = [];
  readonly #alone: Share = { limit: 1, queue: new Set(), running: 0 };

  share(limit: number): RequestSlot {
    const own: Share = { limit, queue: new Set(), running: 0 };
    this.#shares.push(own);
    return (alone, grant) => {
      const { queue } = alone ? this.#alone : own;
      queue.add(grant);
      this.#advance();
      return (): void => {
        queue.delete(grant);
        this.#advance();
      };
    };
  }

  #advance(): void {
    if (this.#alone.running > 0) return;
    if (this.#alone.queue.size === 0) for (const share of this.#shares) this.#fill(share);
    else if (this.#shares.every((share) => share.running === 0)) this.#fill(this.#alone);
  }

  #fill(share: Share): void {
    for (const grant of share.queue) {
      if (share.running >= share.limit) return;
      share.queue.delete(grant);
      share.running++;
      grant(() => {
        share.running--;
        this.#advance();
      });
    }
  }
}
