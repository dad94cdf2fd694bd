import { setMaxListeners } from 'node:events';
import type { Attributes } from '@opentelemetry/api';
import { CustodySubscription } from '../custody/custody-subscription.ts';
import { QuittanceError } from '../errors.ts';
import { shortHash } from '../identify/fingerprint.ts';
import type { Feed } from '../intake/feed.ts';
import { Held } from '../intake/held.ts';
import { Intake } from '../intake/intake.ts';
import { Lanes } from '../intake/lanes.ts';
import { Room } from '../intake/room.ts';
import { Valve } from '../intake/valve.ts';
import { DeliveryKeeper } from '../lease/delivery-keeper.ts';
import { ReservationKeeper } from '../lease/reservation-keeper.ts';
import { consumerAttributes } from '../observe/attributes.ts';
import { Vitals } from '../observe/vitals.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { StoredScope } from '../ports/broker/scope.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Contract } from '../ports/ledger/store.ts';
import { Recorder } from '../record/recorder.ts';
import type { Slots } from '../reserve/slots.ts';
import { Settler } from '../settle/settler.ts';
import { CommitQueues } from '../share/commit-queues.ts';
import { Condition } from './condition.ts';
import type { ConsumerConfig } from './consumer-options.ts';
import { journey } from './journey.ts';
import type { Outgoing, Pipeline, Services } from './services.ts';

/** The lease that a consumer asks of its broker: the shortest that any of its handlers wants. */
export function leaseMsOf({ handlers }: ConsumerConfig): number {
  return Math.min(...handlers.map(({ policy }) => policy.lease.durationMs));
}

/** One open source and its custody, feeding one list of handlers. */
export class Consumer {
  /** What the ledger must have been given, by hash, before this consumer starts. */
  readonly contracts: Map<string, Contract> = new Map();
  readonly scopes: Map<string, StoredScope> = new Map();
  /** That of its broker. */
  readonly scope: StoredScope;
  readonly condition: Condition;
  readonly attributes: Attributes;
  readonly name: string;
  readonly workflows: readonly string[];
  readonly #pipeline: Pipeline;
  readonly #recorder: Recorder;
  readonly #feeds: readonly Feed[];
  readonly #stopping = new AbortController();
  #intake: Promise<unknown> = Promise.resolve();

  constructor(
    config: ConsumerConfig,
    subscription: Subscription,
    services: Services & Outgoing,
    slots: Slots,
    durability: string,
  ) {
    const { books, runtime } = services;
    const leases = config.handlers.map(({ policy }) => policy.lease);
    const leaseMs = leaseMsOf(config);
    const capMs = Math.max(...leases.map((lease) => lease.capMs));
    const room = new Room(config.limits);
    const custody = new CustodySubscription(books, runtime, {
      consumer: config.name,
      leaseMs,
      freeBytes: (): number => room.freeBytes,
    });

    this.name = config.name;
    this.workflows = config.handlers.map(({ policy }) => policy.workflow);
    this.#recorder = new Recorder(services);
    this.#pipeline = {
      ...services,
      config,
      room,
      custody,
      commitQueues: new CommitQueues(runtime),
      requestSlot: slots.share(config.limits.concurrency),
      reservations: new ReservationKeeper(books.store, runtime, leases),
      steps: config.handlers.map((handler) => {
        const terms = { ...handler.policy.contract, ...config.contract };
        const { rate, breaker } = config.valve;
        const valve = (rate || breaker) && new Valve(config.valve, runtime, () => this.condition.breakerMoved());
        return { handler, contract: enter(this.contracts, terms), valve };
      }),
    };
    const feed = (via: Feed['via'], source: Subscription): Feed => ({
      via,
      subscription: source,
      scopeHash: enter(this.scopes, { ...source.scope, ledger: durability }),
      keeper: new DeliveryKeeper(source, services, { leaseMs, capMs }),
      settler: new Settler(source, runtime),
      vitals: new Vitals(runtime),
    });
    this.#feeds = [feed('broker', subscription), feed('custody', custody)];
    this.scope = { ...subscription.scope, ledger: durability };
    this.attributes = consumerAttributes(config.name, this.scope);
    this.condition = new Condition(this.#pipeline, this.#feeds);
    setMaxListeners(0, this.#stopping.signal);
  }

  /** How many deliveries are neither settled nor recorded yet. */
  get holding(): number {
    return this.#pipeline.room.held.size;
  }

  start(): void {
    const intakes = this.#feeds.map((feed) => {
      // Each feed has its own lanes: order between the two is kept by the ledger, which sees both.
      const lanes = new Lanes();
      return new Intake(feed, this.#pipeline, (delivery) => this.#take(delivery, feed, lanes));
    });
    this.#intake = Promise.all(intakes.map((intake) => intake.run(this.#stopping.signal)));
  }

  /** Stops intake and releases what has not started. Resolves once the rest has run, been settled and been recorded. */
  async drain(): Promise<void> {
    const { room } = this.#pipeline;
    this.#stopping.abort();
    room.bell.ring();
    for (const held of room.held) held.recall();
    await this.#intake;
    await room.emptied();
  }

  /** Aborts and fences the attempts that are still running, and says how many there were. */
  abort(): number {
    return this.#pipeline.reservations.endAll(
      new QuittanceError('STOPPING', 'The worker stopped before the attempt finished.'),
    );
  }

  async close(): Promise<void> {
    this.#pipeline.reservations.close();
    for (const { valve } of this.#pipeline.steps) valve?.close();
    for (const { keeper } of this.#feeds) keeper.close();
    await Promise.all(this.#feeds.map(({ subscription }) => subscription.close()));
    await this.#recorder.flushed();
    const { deadLetter } = this.#pipeline.config;
    if (typeof deadLetter === 'object') await deadLetter.publisher.close();
  }

  #take(delivery: Delivery, feed: Feed, lanes: Lanes): void {
    const { runtime, room, tracing, config } = this.#pipeline;
    const held = new Held(
      delivery,
      runtime.now(),
      {
        id: runtime.uuid(),
        consumer: this.name,
        via: feed.via,
        scope: feed.scopeHash,
      },
      config.envelopes,
    );
    held.traced = tracing?.process(held.info.rawHeaders, {
      ...this.attributes,
      'messaging.message.id': held.arrival.messageId,
      'quittance.via': feed.via,
    });
    this.condition.moved();
    const turn = lanes.join(held);
    room.enter(held);
    feed.keeper.keep(held);
    if (this.#stopping.signal.aborted) held.recall();
    void journey(held, turn, feed, this.#pipeline, this.#recorder);
  }
}

function enter<Value>(registry: Map<string, Value>, value: Value): string {
  const hash = shortHash(value);
  registry.set(hash, value);
  return hash;
}
