import type { AckResult, Delivery, LeaseResult, ScopeLabel, Settlement, Subscription } from '@quittance/core';
import type { Delivery as Transfer } from 'rhea';
import { decode } from '../message/decode.ts';
import { explain } from '../wire/failure.ts';
import { Link, type LinkSettlement } from './link.ts';

/** With the time to connect and attach, it stays under the thirty seconds that `receive` has. */
const WAIT_MS = 10_000;
const NOT_OURS = 'The delivery did not come from this subscription.';

/** A succession of links to one queue. A delivery can be settled only on the link that brought it. */
export class AmqpSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #orderByGroup: boolean;
  readonly #origins = new WeakMap<Delivery, { readonly link: Link; readonly transfer: Transfer }>();
  readonly #closed = new AbortController();
  #link: Link;
  #reopening: Promise<void> | undefined;

  constructor(link: Link, scope: ScopeLabel, orderByGroup: boolean) {
    this.#link = link;
    this.#orderByGroup = orderByGroup;
    this.scope = scope;
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const stopped = (): boolean => signal.aborted || this.#closed.signal.aborted;
    try {
      if (this.#link.life.failure) await this.#reopen(signal);
      const link = this.#link;
      const arrivals = await link.buffer.take(Math.min(capacity, link.dialect.mostCredit), WAIT_MS, signal);
      return arrivals.map(({ transfer, payload }) => {
        const delivery = decode(payload, link.life.signal, this.#orderByGroup);
        this.#origins.set(delivery, { link, transfer });
        return delivery;
      });
    } catch (error) {
      if (stopped()) return [];
      throw explain(error, this.#link.connection.host, this.#link.settings.address);
    }
  }

  extend(deliveries: readonly Delivery[]): Promise<LeaseResult[]> {
    return Promise.all(
      deliveries.map(async (delivery): Promise<LeaseResult> => {
        const origin = this.#origins.get(delivery);
        return origin ? origin.link.extend(origin.transfer) : { status: 'lost', reason: NOT_OURS };
      }),
    );
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    const results = settlements.map((): AckResult => ({ status: 'refused', reason: NOT_OURS }));
    const byLink = new Map<Link, Array<LinkSettlement & { readonly index: number }>>();
    for (const [index, settlement] of settlements.entries()) {
      const origin = this.#origins.get(settlement.delivery);
      if (settlement.action === 'reject' && !this.scope.canReject) {
        results[index] = { status: 'refused', reason: 'As far as can be told, the broker would discard the message.' };
      } else if (origin) {
        const dispositions = byLink.get(origin.link) ?? [];
        dispositions.push({ ...settlement, ...origin, index });
        byLink.set(origin.link, dispositions);
      }
    }
    // All links but one are lost, and answer at once.
    for (const [link, dispositions] of byLink) {
      const verdicts = await link.settle(dispositions);
      for (const [position, { index }] of dispositions.entries()) results[index] = verdicts[position] as AckResult;
    }
    return results;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.allSettled([this.#reopening]);
    await this.#link.close();
  }

  #reopen(signal: AbortSignal): Promise<void> {
    const either = new AbortController();
    const causes = [signal, this.#closed.signal];
    const abort = (): void => either.abort();
    for (const cause of causes) cause.throwIfAborted();
    if (this.#reopening) return this.#reopening;
    // Node 20's `AbortSignal.any` leaks on a signal that lives as long as these do.
    for (const cause of causes) cause.addEventListener('abort', abort);
    this.#reopening = Link.open(this.#link.settings, either.signal)
      .then((link) => {
        this.#link = link;
      })
      .finally(() => {
        for (const cause of causes) cause.removeEventListener('abort', abort);
        this.#reopening = undefined;
      });
    return this.#reopening;
  }
}
