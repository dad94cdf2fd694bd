import type { Outages } from '../ledger/availability.ts';
import type { Services } from '../ledger/services.ts';
import type { ReceiveHealth } from '../observe/receive-health.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Arrival } from '../ports/ledger/arrival.ts';
import { reasonOf } from '../privacy/reason.ts';
import { backoff, sleep, withDeadline } from '../time/waiting.ts';
import type { PrefetchBuffer } from './buffer.ts';

const RECEIVE_DEADLINE_MS = 45_000;
const MOST_OPEN_RECEIVES = 32;
/** A message's size is known only once it is here, so this much is kept free for each. Most brokers carry no more. */
const UNSEEN_MESSAGE_BYTES = 1024 * 1024;

/** What intake receives from. */
export interface Supply {
  readonly via: Arrival['via'];
  readonly subscription: Subscription;
  readonly health: ReceiveHealth;
  /** Of the database that its deliveries need, or of all that could take them. */
  readonly availability: Outages;
}

export interface IntakeParts extends Pick<Services, 'runtime' | 'log' | 'events'> {
  readonly buffer: PrefetchBuffer;
  readonly config: { readonly name: string };
}

/** Receives from one feed for as long as there is room and the ledger is up, and rides out the feed's failures. */
export class Intake {
  readonly #feed: Supply;
  readonly #buffer: PrefetchBuffer;
  readonly #parts: IntakeParts;
  readonly #take: (delivery: Delivery) => void;
  readonly #open = new Set<Promise<void>>();
  /** How many receives may be open: more while they come back full, fewer when they do not. */
  #width = 1;
  /** The room that open receives have been promised. */
  #asked = 0;
  #askedBytes = 0;
  #failures = 0;

  constructor(feed: Supply, parts: IntakeParts, take: (delivery: Delivery) => void) {
    this.#feed = feed;
    this.#buffer = parts.buffer;
    this.#parts = parts;
    this.#take = take;
  }

  /** Resolves after `signal` has fired and every open receive has handed in what it brought. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const capacity = this.#capacity();
      if (capacity === 0) {
        const idle = this.#open.size === 0;
        await this.#buffer.changes.next();
        if (idle) this.#feed.health.resetStallTimer();
        continue;
      }
      const bytes = Math.min(capacity * UNSEEN_MESSAGE_BYTES, this.#mostBytes);
      this.#asked += capacity;
      this.#askedBytes += bytes;
      const receiving = this.#receive(capacity, signal).then(() => {
        this.#asked -= capacity;
        this.#askedBytes -= bytes;
        this.#open.delete(receiving);
        this.#buffer.changes.notify();
      });
      this.#open.add(receiving);
    }
    await Promise.all(this.#open);
  }

  #capacity(): number {
    if (this.#open.size >= this.#width || this.#feed.availability.down) return 0;
    const free = this.#buffer.free - this.#asked;
    const most = this.#feed.subscription.scope.maxReceive ?? Number.POSITIVE_INFINITY;
    // A receive costs nearly the same for one message as for many, so it waits for more room while no slot is idle.
    const worthwhile = Math.min(most, this.#buffer.ready / 4);
    if (free < worthwhile && this.#buffer.hasBacklog) return 0;
    const freeBytes = this.#buffer.freeBytes - this.#askedBytes;
    const fitting = this.#mostBytes < freeBytes ? free : Math.ceil(freeBytes / UNSEEN_MESSAGE_BYTES);
    return Math.max(0, Math.min(free, most, fitting));
  }

  /** The most that a receive can bring beyond what it knows to be free. A claim from custody is told how much is. */
  get #mostBytes(): number {
    const { via, subscription } = this.#feed;
    return via === 'custody' ? 0 : (subscription.scope.maxReceiveBytes ?? Number.POSITIVE_INFINITY);
  }

  async #receive(capacity: number, signal: AbortSignal): Promise<void> {
    const { runtime, log, events, config } = this.#parts;
    const { subscription, via, health } = this.#feed;
    try {
      // What a receive brings after its deadline is leased to us all the same, so it is taken whenever it comes.
      const taken = subscription.receive(capacity, signal).then((deliveries) => {
        for (const delivery of deliveries) this.#take(delivery);
        return deliveries.length;
      });
      const count = await withDeadline(runtime, RECEIVE_DEADLINE_MS, 'receive', taken);
      const widen = count === capacity && subscription.scope.maxReceive !== undefined;
      this.#width = widen ? Math.min(this.#width + 1, MOST_OPEN_RECEIVES) : Math.max(this.#width - 1, 1);
      if (this.#failures > 0) log.info({ via }, 'receiving again');
      this.#failures = 0;
      health.received();
    } catch (error) {
      if (signal.aborted) return;
      this.#width = 1;
      const reason = reasonOf(error);
      log.warn({ via, reason }, 'could not receive; trying again');
      health.failed(via === 'custody' ? `It cannot claim from custody. ${reason}` : reason);
      events.emit('receive-failed', { consumer: config.name, via, reason });
      await sleep(runtime, backoff(runtime, ++this.#failures, 100, 5_000), signal);
    }
  }
}
