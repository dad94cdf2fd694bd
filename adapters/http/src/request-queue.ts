import { Notifier, sizeOf, systemRuntime } from '@quittance/core';
import type { Exchange } from './exchange.ts';

const MOST_WAITING = { requests: 1_000, bytes: 32 * 1024 * 1024 };
const RECEIVE_MS = 20_000;
const NO_ROOM = 'The worker has no room for this message now.';

/** The requests that a worker has not taken yet. They wait briefly, so that a burst is not refused. */
export class RequestQueue {
  readonly #waitMs: number;
  readonly #waiting = new Map<Exchange, NodeJS.Timeout>();
  readonly #changes = new Notifier();
  #bytes = 0;
  #subscriptions = 0;

  constructor(waitMs: number) {
    this.#waitMs = waitMs;
  }

  add(exchange: Exchange): void {
    if (this.#subscriptions === 0) {
      exchange.refuse(503, 'The worker is not running.');
    } else if (this.#waiting.size >= MOST_WAITING.requests || this.#bytes >= MOST_WAITING.bytes) {
      exchange.refuse(429, NO_ROOM);
    } else {
      this.#bytes += sizeOf(exchange.delivery);
      this.#waiting.set(
        exchange,
        setTimeout(() => this.#remove(exchange).refuse(429, NO_ROOM), this.#waitMs),
      );
      this.#changes.notify();
    }
  }

  /** Resolves when a request may be waiting, and at the latest in time for a receive to end. */
  async ready(signal: AbortSignal): Promise<void> {
    if (this.#waiting.size === 0) await this.#changes.nextWithin(systemRuntime, RECEIVE_MS, signal);
  }

  take(most: number): Exchange[] {
    const taken = [...this.#waiting.keys()].slice(0, most).map((exchange) => this.#remove(exchange));
    return taken.filter(({ delivery }) => !delivery.lost?.aborted);
  }

  subscribe(): void {
    this.#subscriptions++;
  }

  unsubscribe(): void {
    this.#subscriptions--;
    this.#changes.notify();
    if (this.#subscriptions > 0) return;
    for (const exchange of this.take(this.#waiting.size)) exchange.refuse(503, 'The worker is stopping.');
  }

  #remove(exchange: Exchange): Exchange {
    clearTimeout(this.#waiting.get(exchange));
    this.#waiting.delete(exchange);
    this.#bytes -= sizeOf(exchange.delivery);
    return exchange;
  }
}
