import { ID_HEADER } from '@quittance/core';
import type {
  Delivery,
  OutgoingMessage,
  Publisher,
  PublishResult,
  SettlementResult,
  Source,
  Subscription,
} from 'quittance';
import { type MemoryBroker, memoryBroker } from 'quittance/testing';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Facts } from './facts.ts';
import type { Judge } from './judge.ts';
import type { Observer } from './observer.ts';
import type { Release } from './releases.ts';
import type { Message } from './scenario.ts';

export const QUEUE = 'orders';

export interface BrokerParts {
  readonly clock: VirtualClock;
  /** The ledger's time when the clock was at 0. */
  readonly epochMs: number;
  readonly facts: Facts;
  readonly judge: Judge;
  readonly observer: Observer;
}

/** A memory broker that tells the judge what reaches it. */
export class WatchedBroker {
  readonly faults: MemoryBroker['faults'];
  readonly #broker: MemoryBroker;
  readonly #parts: BrokerParts;
  readonly #sentAt = new Map<string | undefined, number>();
  readonly #receivedAt = new WeakMap<Delivery, number>();

  constructor(parts: BrokerParts) {
    this.#broker = memoryBroker({ ...parts.facts.scenario.broker, '~runtime': parts.clock });
    this.#parts = parts;
    this.faults = this.#broker.faults;
  }

  send(message: Message): void {
    this.#parts.facts.sent.push(message);
    this.#sentAt.set(message.id, this.#parts.clock.now());
    this.#broker.send(QUEUE, message.order ?? '{"cut short', { id: message.id, orderingKey: message.orderingKey });
  }

  /** Notes what the broker has given up on, and says how many messages it still has to deliver or is waiting on. */
  takeStock(): number {
    const { ready, inFlight, delayed, deadLettered } = this.#broker.inspect(QUEUE);
    for (const { id } of deadLettered) this.#parts.facts.deadElsewhere.add(id);
    return ready + inFlight + delayed;
  }

  source(release: Release): Source {
    const source = this.#broker.source(QUEUE);
    return {
      ...source,
      open: async (...request): Promise<Subscription> => this.#watch(await source.open(...request), release),
    };
  }

  receipts(): Publisher {
    return this.#publisher(({ id, body }) => this.#parts.observer.published(id, Buffer.from(body ?? []).toString()));
  }

  deadLetters(): Publisher {
    return this.#publisher(({ headers }) => {
      this.#parts.facts.deadElsewhere.add(String(headers.find(([name]) => name === ID_HEADER)?.[1]));
    });
  }

  #publisher(arrived: (message: OutgoingMessage) => void): Publisher {
    const publisher = this.#broker.publisher();
    return {
      ...publisher,
      publish: async (messages): Promise<PublishResult[]> => {
        const results = await publisher.publish(messages);
        for (const [index, message] of messages.entries()) if (results[index]?.status === 'confirmed') arrived(message);
        return results;
      },
    };
  }

  #watch(subscription: Subscription, release: Release): Subscription {
    const { clock, epochMs, facts, judge } = this.#parts;
    return {
      scope: subscription.scope,
      receive: async (...request): Promise<Delivery[]> => {
        const deliveries = await subscription.receive(...request);
        for (const delivery of deliveries) {
          this.#receivedAt.set(delivery, clock.now());
          // The broker takes its epoch from the real clock, a varying moment after the ledger did.
          Object.assign(delivery, { enqueuedAt: new Date(epochMs + (this.#sentAt.get(delivery.id) ?? 0)) });
        }
        return deliveries;
      },
      extend: subscription.extend.bind(subscription),
      close: subscription.close.bind(subscription),
      settle: async (settlements): Promise<SettlementResult[]> => {
        for (const { action, delivery } of settlements) {
          if (action === 'ack')
            judge.ackArrived(facts.message(delivery.id), release, this.#receivedAt.get(delivery) ?? 0);
        }
        const results = await subscription.settle(settlements);
        for (const [index, { action, delivery }] of settlements.entries()) {
          const taken = results[index]?.status === subscription.scope.ackProves;
          if (action === 'ack' && taken) facts.acked.add(String(delivery.id));
        }
        return results;
      },
    };
  }
}
