import type { EventContext, Receiver, Delivery as Transfer } from 'rhea';
import type { Lifetime } from '../wire/lifetime.ts';
import { flowOf } from '../wire/rhea-internals.ts';

const DRAIN_DEADLINE_MS = 1_000;
/** Credit beyond the capacity that is not worth a round trip to take back. */
const SLACK = 8;

export interface Arrival {
  readonly transfer: Transfer;
  readonly payload: Buffer;
  /** By `performance.now()`. */
  readonly at: number;
}

/** A link's credit, and what has arrived on it. Together they stay near the capacity that was last asked for. */
export class ReceiveBuffer {
  readonly #receiver: Receiver;
  readonly #life: Lifetime;
  readonly #arrived: Arrival[] = [];
  #drained = false;
  #pauses = 0;

  constructor(receiver: Receiver, life: Lifetime) {
    this.#receiver = receiver;
    this.#life = life;
    receiver.on('message', ({ delivery, message }: EventContext) => {
      const payload = Buffer.isBuffer(message) ? message : Buffer.of();
      if (delivery) this.#arrived.push({ transfer: delivery, payload, at: performance.now() });
      life.changed();
    });
    receiver.on('receiver_drained', () => {
      this.#drained = true;
      life.changed();
    });
  }

  /** What has arrived and was not taken. */
  get waiting(): readonly Arrival[] {
    return this.#arrived;
  }

  /** Keeps an arrival from being taken, if it still waits. */
  drop(arrival: Arrival): void {
    const index = this.#arrived.indexOf(arrival);
    if (index >= 0) this.#arrived.splice(index, 1);
  }

  /** Waits up to `ms` for a first arrival. Rejects once the link is lost, as the broker has taken its messages back. */
  async take(capacity: number, ms: number, signal: AbortSignal): Promise<Arrival[]> {
    const deadline = performance.now() + ms;
    const ready = (): boolean => this.#pauses === 0 && this.#arrived.length > 0;
    // Credit can vanish while we wait: a pause takes it, and so does the late answer to a drain.
    const outOfCredit = (): boolean => this.#pauses === 0 && this.#credit === 0;
    if (!ready() && this.#credit > capacity + SLACK) await this.#revokeCredit();
    while (!ready() && !signal.aborted && !this.#life.failure && performance.now() < deadline) {
      if (this.#pauses === 0) this.#receiver.add_credit(capacity - this.#credit);
      await this.#life.until(() => ready() || outOfCredit(), deadline - performance.now(), signal);
    }
    if (signal.aborted) await this.#revokeCredit();
    this.#life.check();
    return ready() ? this.#arrived.splice(0, capacity) : [];
  }

  /** Stops the flow, and keeps it stopped while `handBack` deals with all that has arrived and was not taken. */
  async whilePaused<Result>(handBack: (unseen: Arrival[]) => Promise<Result>): Promise<Result> {
    this.#pauses++;
    try {
      await this.#revokeCredit();
      return await handBack(this.#arrived.splice(0));
    } finally {
      this.#pauses--;
      this.#life.changed();
    }
  }

  get #credit(): number {
    return flowOf(this.#receiver).credit;
  }

  async #revokeCredit(): Promise<void> {
    if (this.#credit === 0 || this.#life.failure) return;
    this.#drained = false;
    this.#receiver.drain_credit();
    await this.#life.until(() => this.#drained, DRAIN_DEADLINE_MS);
    // rhea leaves the flag set, and all later credit would be drained as well.
    this.#receiver.drain = false;
  }
}
