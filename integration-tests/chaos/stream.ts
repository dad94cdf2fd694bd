import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue } from '../brokers/fixture.ts';
import { Dice } from './dice.ts';
import type { Order } from './protocol.ts';

const tickMs = 1_000;
const mostInBatch = 1_000;
const longestWorkMs = 100;
/** Several restarts of the broker can follow each other. */
const sendLimitMs = 600_000;

/** Of a thousand orders. */
const shares: Record<Order['type'], number> = { plain: 872, paid: 90, announced: 30, slow: 4, unstocked: 2, void: 2 };
const types = Object.entries(shares).flatMap(([type, share]) =>
  Array<Order['type']>(share).fill(type as Order['type']),
);

/** The Pub/Sub emulator's cost for each message grows with the number of keys. */
const customers = { ordinary: 200, hot: 3, hotOneIn: 12 };
/** Out of every so many orders, so many in a row are one new customer's. */
const flood = { every: 5_000, length: 200 };

/** A steady flow of orders. One in ten is sent twice: half of those back to back, to race, and half much later. */
export class Stream {
  /** Once each, and in the order sent. The broker has confirmed all but those of the batch that is on its way. */
  readonly orders: Order[] = [];
  /** Confirmed messages, duplicates included. A send that failed may have left more. */
  messages = 0;
  readonly #queue: Pick<Queue, 'send'>;
  readonly #rate: number;
  readonly #dice: Dice;

  constructor(queue: Pick<Queue, 'send'>, seed: number, rate: number) {
    this.#queue = queue;
    this.#rate = rate;
    this.#dice = new Dice(seed, 'orders');
  }

  orderOf(id: string): Order | undefined {
    return this.orders[Number(id.slice('order-'.length))];
  }

  /** After an outage it catches up, so the seed, the rate and the duration fix what is sent. */
  async flow(durationMs: number, signal: AbortSignal): Promise<void> {
    const began = performance.now();
    const dueAt = (atMs: number): number => Math.ceil((Math.min(atMs, durationMs) * this.#rate) / 1_000);
    while (this.orders.length < dueAt(durationMs)) {
      const nextTickMs = (Math.floor((performance.now() - began) / tickMs) + 1) * tickMs;
      const batch: Order[] = [];
      while (this.orders.length < dueAt(nextTickMs) && batch.length < mostInBatch) batch.push(...this.#nextMessages());
      if (batch.length > 0) await this.#send(batch, signal);
      this.messages += batch.length;
      if (batch.length < mostInBatch) await sleep(Math.max(0, began + nextTickMs - performance.now()), 0, { signal });
    }
  }

  /** A new order, and perhaps a duplicate. */
  #nextMessages(): Order[] {
    const dice = this.#dice;
    const place = this.orders.length;
    const type = types[dice.below(types.length)] ?? 'plain';
    const order = { id: `order-${place}`, type, customer: this.#customerAt(place), workMs: dice.below(longestWorkMs) };
    this.orders.push(order);
    if (!dice.oneIn(10)) return [order];
    const again = dice.oneIn(2) ? order : (this.orders[dice.below(place)] ?? order);
    // Its handler is renamed under traffic, and until the move a second message would be a new operation.
    return again.type === 'announced' ? [order] : [order, again];
  }

  #customerAt(place: number): string {
    const dice = this.#dice;
    if ((place + flood.every / 2) % flood.every < flood.length) return `flood-${Math.floor(place / flood.every)}`;
    if (dice.oneIn(customers.hotOneIn)) return `hot-${dice.below(customers.hot)}`;
    return `customer-${dice.below(customers.ordinary)}`;
  }

  /** A send that fails has stored at most the first few of each key, so sending it all again keeps their order. */
  async #send(batch: readonly Order[], signal: AbortSignal): Promise<void> {
    const messages = batch.map((order) => ({
      body: Buffer.from(JSON.stringify(order)),
      headers: [],
      orderingKey: order.customer,
    }));
    const deadline = performance.now() + sendLimitMs;
    for (;;) {
      try {
        return await this.#queue.send(messages);
      } catch (cause) {
        if (performance.now() > deadline)
          throw new Error(`The broker has stopped taking messages: ${cause}`, { cause });
        await sleep(tickMs, undefined, { signal });
      }
    }
  }
}
