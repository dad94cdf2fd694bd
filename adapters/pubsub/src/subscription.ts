import { Buffer } from 'node:buffer';
import type { AckResult, Delivery, LeaseResult, ScopeLabel, Settlement, Subscription } from '@quittance/core';
import { millisecondsOf } from './facts.ts';
import { sourceError } from './failure.ts';
import { Leases, type LeasesParts } from './leases.ts';
import { ORDERING_KEY_HEADER } from './ordering-key.ts';
import type { Pull, Received } from './pull.ts';
import type { Route } from './route.ts';

/** Pub/Sub does not say what lease a message comes with. It has 10 seconds or more, of which a stream may use 5. */
const FIRST_LEASE_MS = 5_000;
const CLOSED = 'the subscription is closed';

export interface SubscriptionParts extends LeasesParts {
  readonly route: Route;
  readonly pull: Pull;
  readonly scope: ScopeLabel;
  readonly leaseMs: number;
  /** Whether messages that share an ordering key must be handled one at a time. */
  readonly keyed: boolean;
}

function deliveryOf({ message, deliveryAttempt }: Received, keyed: boolean): Delivery {
  const publishedAt = millisecondsOf(message?.publishTime);
  const headers = Object.entries(message?.attributes ?? {});
  if (message?.orderingKey) headers.push([ORDERING_KEY_HEADER, message.orderingKey]);
  return {
    body: message?.data instanceof Uint8Array ? message.data : Buffer.alloc(0),
    headers,
    // A worker of the last release lacks it, and custody must know the message as the same one.
    varyingHeaders: message?.orderingKey ? [ORDERING_KEY_HEADER] : undefined,
    orderingKey: (keyed && message?.orderingKey) || undefined,
    id: message?.messageId || undefined,
    // Without a dead-letter policy Pub/Sub does not count, and says 0.
    receiveCount: deliveryAttempt || undefined,
    enqueuedAt: publishedAt === undefined ? undefined : new Date(publishedAt),
  };
}

export class PubsubSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #parts: SubscriptionParts;
  readonly #leases: Leases;
  readonly #busy = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;

  constructor(parts: SubscriptionParts) {
    this.scope = parts.scope;
    this.#parts = parts;
    this.#leases = new Leases(parts);
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    if (this.#closing || signal.aborted || capacity < 1) return [];
    return this.#track(this.#receive(capacity, signal));
  }

  async extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    if (this.#closing) return deliveries.map(() => ({ status: 'unknown', reason: CLOSED }));
    return this.#track(this.#leases.extend(deliveries, durationMs));
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    if (this.#closing) return settlements.map(() => ({ status: 'refused', reason: CLOSED }));
    return this.#track(this.#leases.settle(settlements));
  }

  close(): Promise<void> {
    this.#closing ??= Promise.allSettled([this.#parts.pull.close(), ...this.#busy]).then(() =>
      this.#parts.subscriber.close(),
    );
    return this.#closing;
  }

  #track<Result>(call: Promise<Result>): Promise<Result> {
    this.#busy.add(call);
    return call.finally(() => this.#busy.delete(call));
  }

  async #receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const { pull, route, subscription, runtime, keyed } = this.#parts;
    const received = await pull.take(capacity, signal).catch((error: unknown): Received[] => {
      if (this.#closing) return [];
      throw sourceError(error, route, subscription);
    });
    const heldUntil = runtime.now() + FIRST_LEASE_MS;
    const deliveries = received.map((message) => {
      const delivery = deliveryOf(message, keyed);
      this.#leases.keep(delivery, message.ackId ?? '', heldUntil);
      return delivery;
    });
    if (!this.#closing) return this.#setLeases(deliveries);
    await this.#release(deliveries);
    return [];
  }

  /** Leaves out what Pub/Sub has already taken back, and with it whatever would then overtake it. */
  async #setLeases(deliveries: readonly Delivery[]): Promise<Delivery[]> {
    const results = await this.#leases.begin(deliveries, this.#parts.leaseMs);
    const brokenKeys = new Set<string | undefined>();
    const held: Delivery[] = [];
    const followers: Delivery[] = [];
    for (const [index, delivery] of deliveries.entries()) {
      if (results[index]?.status === 'lost') brokenKeys.add(delivery.orderingKey);
      else if (delivery.orderingKey !== undefined && brokenKeys.has(delivery.orderingKey)) followers.push(delivery);
      else held.push(delivery);
    }
    await this.#release(followers);
    return held;
  }

  async #release(deliveries: readonly Delivery[]): Promise<void> {
    if (deliveries.length === 0) return;
    await this.#leases.settle(deliveries.map((delivery) => ({ action: 'release', delivery, delayMs: 0 })));
  }
}
