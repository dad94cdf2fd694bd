import type { Runtime } from '../ports/runtime.ts';
import { type Grant, Share } from './share.ts';

/** How often a worker that is emptying for a suspect looks again at which consumers may go on meanwhile. */
const REVIEW_MS = 100;

/**
 * One consumer's way to a slot. Slots are granted in order, and the result cancels a request that is still waiting. Of
 * the crash suspects that give the same `group`, that many run at once, and with 1 nothing else runs in the worker.
 */
export type RequestSlot = (group: number | undefined, grant: Grant) => () => void;

export interface ConsumerSlots {
  readonly request: RequestSlot;
  /** For the right to decode a message, which can kill the process too. Only a suspect that runs alone holds it back. */
  requestReading(grant: Grant): () => void;
  /** Whether such a suspect runs or waits. */
  holdsReadingBack(): boolean;
  /** Whether its work is held back for the sake of a crash suspect, its own or another consumer's. */
  isIsolating(): boolean;
}

/**
 * The right to run a handler in this worker. Each consumer has a share. A suspect that asks to run alone gets the whole
 * worker, so that a message that kills the process is the only one charged for it.
 */
export class Slots {
  readonly #runtime: Runtime;
  readonly #shares: Share[] = [];
  readonly #alone: Share;
  readonly #reading: Share;
  /** Since when a suspect has waited to run alone. */
  #emptyingSince: number | undefined;
  #cancelReview: (() => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#alone = new Share(1, runtime, () => this.#advance());
    this.#reading = this.#addShare(Number.POSITIVE_INFINITY);
    // Most readings are over too soon to take a slot, and so are never timed.
    this.#reading.usualMs = 0;
  }

  share(limit: number): ConsumerSlots {
    const own = this.#addShare(limit);
    return {
      request: (group: number | undefined, grant: Grant): (() => void) =>
        (group === 1 ? this.#alone : own).request(group, grant),
      requestReading: (grant: Grant): (() => void) => this.#reading.request(undefined, grant),
      holdsReadingBack: (): boolean => this.#alone.hasSuspects,
      isIsolating: (): boolean => own.hasSuspects || this.#alone.hasSuspects,
    };
  }

  #addShare(limit: number): Share {
    const share = new Share(limit, this.#runtime, () => this.#advance(share));
    this.#shares.push(share);
    return share;
  }

  #advance(changed?: Share): void {
    if (this.#alone.running > 0) return;
    if (this.#alone.waiting > 0) {
      this.#empty();
      return;
    }
    this.#endEmptying();
    for (const share of changed ? [changed] : this.#shares) share.fill();
  }

  /**
   * Lets the running handlers finish. One that is already old will probably run on for a while, so until it ends,
   * consumers whose handlers are much quicker go on. Only handlers from before the request count, which bounds the wait.
   */
  #empty(): void {
    const oldest = Math.min(...this.#shares.map((share) => share.oldestStart));
    if (oldest === Number.POSITIVE_INFINITY) {
      this.#endEmptying();
      this.#alone.fill();
      return;
    }
    const now = this.#runtime.now();
    this.#emptyingSince ??= now;
    if (oldest >= this.#emptyingSince) return;
    this.#cancelReview ??= this.#runtime.after(REVIEW_MS, () => {
      this.#cancelReview = undefined;
      this.#advance();
    });
    for (const share of this.#shares) if (now - oldest > 2 * share.usualMs) share.fill();
  }

  #endEmptying(): void {
    this.#emptyingSince = undefined;
    this.#cancelReview?.();
    this.#cancelReview = undefined;
  }
}
