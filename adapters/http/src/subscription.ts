import type { AckResult, Delivery, LeaseResult, ScopeLabel, Settlement, Subscription } from '@quittance/core';
import type { Exchange } from './exchange.ts';
import type { RequestQueue } from './request-queue.ts';

const GONE: AckResult = { status: 'refused', reason: 'the request had been answered, or its sender had gone' };

/** A request is a delivery, and its response is the settlement. */
export class HttpSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #queue: RequestQueue;
  readonly #unanswered = new Map<Delivery, Exchange>();
  #closed = false;

  constructor(queue: RequestQueue, scope: ScopeLabel) {
    this.scope = scope;
    this.#queue = queue;
    queue.subscribe();
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    if (!this.#closed) await this.#queue.ready(signal);
    if (this.#closed || signal.aborted) return [];
    return this.#queue.take(capacity).map((exchange) => {
      this.#unanswered.set(exchange.delivery, exchange);
      void exchange.ended.then(() => this.#unanswered.delete(exchange.delivery));
      return exchange.delivery;
    });
  }

  async extend(deliveries: readonly Delivery[]): Promise<LeaseResult[]> {
    return deliveries.map(() => ({ status: 'unknown', reason: 'a request has no lease to extend' }));
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    return settlements.map(({ action, delivery }) => {
      const exchange = this.#unanswered.get(delivery);
      const sent = action === 'ack' ? exchange?.answer(200) : exchange?.answer(503, 'The message was not handled.');
      return sent ? { status: 'sent' } : GONE;
    });
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#queue.unsubscribe();
    for (const exchange of this.#unanswered.values()) exchange.refuse(503, 'The worker is stopping.');
  }
}
