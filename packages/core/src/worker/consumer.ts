import { setMaxListeners } from 'node:events';
import type { Attributes } from '@opentelemetry/api';
import type { ConsumerConfig } from '../config/consumer.ts';
import { formerNamesOf } from '../config/former-names.ts';
import { servedBy } from '../config/open-work.ts';
import { CustodySubscription } from '../custody/custody-subscription.ts';
import { InFlight } from '../delivery/in-flight.ts';
import { RoundingWarning } from '../delivery/rounding-warning.ts';
import type { Step } from '../delivery/step.ts';
import { QuittanceError } from '../errors.ts';
import type { Handler } from '../handler/handler.ts';
import { shortHash } from '../identify/fingerprint.ts';
import { PrefetchBuffer } from '../intake/buffer.ts';
import { Intake } from '../intake/intake.ts';
import { KeyOrder } from '../intake/key-order.ts';
import { Lookahead } from '../intake/lookahead.ts';
import { DeliveryRenewer } from '../lease/delivery-renewer.ts';
import { ReservationRenewer } from '../lease/reservation-renewer.ts';
import type { Outages } from '../ledger/availability.ts';
import type { Services } from '../ledger/services.ts';
import type { Slots } from '../limits/slots.ts';
import { Throttle } from '../limits/throttle.ts';
import { consumerAttributes } from '../observe/attributes.ts';
import { LagMeter } from '../observe/lag.ts';
import { ReceiveHealth } from '../observe/receive-health.ts';
import type { Outgoing } from '../outbox/lazy-outbox.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { ScopeLabel, StoredScope } from '../ports/broker/scope.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { Served } from '../ports/ledger/overview.ts';
import type { ConsumerParts } from '../process/consumer-parts.ts';
import { processDelivery } from '../process/delivery.ts';
import type { Feed } from '../process/feed.ts';
import type { ShardedParts } from '../process/shards/parts.ts';
import { ShardedDelivery } from '../process/shards/sharded-delivery.ts';
import { Replays } from '../reserve/replays.ts';
import { CommitQueues } from '../run/batch/commit-queues.ts';
import { Recorder } from '../settle/recorder.ts';
import { Settler } from '../settle/settler.ts';
import type { Database, Databases } from './databases.ts';
import { HealthMonitor } from './health-monitor.ts';

/** The lease that a consumer asks of its broker: the shortest that any of its handlers wants. */
export function leaseMsOf({ handlers }: ConsumerConfig): number {
  return Math.min(...handlers.map(({ policy }) => policy.lease.durationMs));
}

/** What a worker lends to one of its consumers. */
export interface Surroundings {
  readonly services: Omit<Services, 'ledger'> & Pick<Outgoing, 'destinations'>;
  readonly databases: Databases;
  relayOn(database: Database): Outgoing['relay'];
  readonly slots: Slots;
  readonly pastContracts: readonly Contract[];
}

/** One open source and its custody, feeding one list of handlers. */
export class Consumer {
  /** What the ledger must have been given, by hash, before this consumer starts. */
  readonly contracts: Map<string, Contract> = new Map();
  readonly scopes: Map<string, StoredScope> = new Map();
  /** That of its broker. */
  readonly scope: StoredScope;
  readonly monitor: HealthMonitor;
  readonly attributes: Attributes;
  /** Absent where its source reports none. */
  readonly lag: LagMeter | undefined;
  readonly name: string;
  readonly workflows: readonly string[];
  readonly serves: readonly Served[];
  /** Those on the first database. All but the ledger's own parts are the same on each. */
  readonly #parts: ConsumerParts;
  readonly #partsOn: ReadonlyMap<Database, ConsumerParts>;
  readonly #sharded: ShardedParts | undefined;
  /** The broker's counts as the first database's. */
  readonly #feeds: ReadonlyMap<Feed, Database>;
  readonly #stopping = new AbortController();
  #intake: Promise<unknown> = Promise.resolve();

  constructor(config: ConsumerConfig, subscription: Subscription, surroundings: Surroundings) {
    const { services, databases, relayOn, slots, pastContracts } = surroundings;
    const { runtime } = services;
    const leases = config.handlers.map(({ policy }) => policy.lease);
    const leaseMs = leaseMsOf(config);
    const capMs = Math.max(...leases.map((lease) => lease.capMs));
    const buffer = new PrefetchBuffer(config.limits, new Lookahead(runtime, config.limits.concurrency, leaseMs));
    const stepOf = (handler: Handler): Step => ({
      handler,
      contract: enter(this.contracts, { ...handler.policy.contract, ...config.contract }),
      formerNames: formerNamesOf(handler, config.handlers, pastContracts),
      throttle: undefined,
    });

    // On a sharded ledger, the messages of one key may wait on different shards.
    const stored = (scope: ScopeLabel): StoredScope => ({
      ...scope,
      ordered: scope.ordered && databases.all.length === 1,
      ledger: databases.durability,
    });

    this.name = config.name;
    this.serves = servedBy(config);
    this.workflows = config.handlers.map(({ policy }) => policy.workflow);
    this.scope = stored(subscription.scope);
    this.attributes = consumerAttributes(config.name, this.scope);
    this.lag = subscription.lag && new LagMeter(subscription, runtime);
    const shared = {
      ...services,
      config,
      scope: subscription.scope,
      buffer,
      wroteNothing: new Set<string>(),
      replays: new Replays(services.log),
      slots: slots.share(config.limits.concurrency),
      rounding: new RoundingWarning(services.log),
      steps: config.handlers.map((handler) => {
        const { rate, breaker } = config.throttle;
        const throttle = (rate || breaker) && new Throttle(config.throttle, runtime, () => this.monitor.breakerMoved());
        return { ...stepOf(handler), throttle };
      }),
      testSteps: config.testHandlers.map(stepOf),
    };
    const partsOn = (database: Database): ConsumerParts => {
      const { ledger } = database;
      const freeBytes = (): number => buffer.wantedBytes;
      return {
        ...shared,
        ledger,
        relay: relayOn(database),
        custody: new CustodySubscription(ledger, runtime, { consumer: config.name, leaseMs, freeBytes }),
        recorder: new Recorder({ ...services, ledger }),
        commitQueues: new CommitQueues(runtime),
        reservations: new ReservationRenewer(ledger, runtime, leases),
      };
    };
    const feed = (via: Feed['via'], source: Subscription, availability: Outages): Feed => ({
      via,
      availability,
      consumer: config.name,
      // A broker whose lease is a connection may count only failures: not a release, nor what it sent before a crash.
      countsDeliveries: subscription.scope.lease.kind === 'message',
      envelopes: config.envelopes,
      codec: config.codec,
      redact: config.redact,
      attributes: this.attributes,
      order: new KeyOrder(),
      subscription: source,
      scopeHash: enter(this.scopes, stored(source.scope)),
      renewer: new DeliveryRenewer(source, { ...services, availability }, { leaseMs, capMs }),
      settler: new Settler(source, runtime),
      health: new ReceiveHealth(runtime),
    });
    const home = databases.all[0] as Database;
    this.#partsOn = new Map(databases.all.map((database) => [database, partsOn(database)]));
    this.#parts = this.#on(home);
    this.#feeds = new Map([
      [feed('broker', subscription, databases.availability), home],
      ...databases.all.map((each) => [feed('custody', this.#on(each).custody, each.availability), each] as const),
    ]);
    const byShard = new Map(databases.all.map((database) => [database.shard, this.#on(database)]));
    this.#sharded = databases.shards && {
      shards: databases.shards,
      partsOn: (shard): ConsumerParts => byShard.get(shard) as ConsumerParts,
      hasBindings: bindsMessages([...this.contracts.values(), ...pastContracts]),
    };
    this.monitor = new HealthMonitor(this.#parts, [...this.#feeds.keys()], databases.availability);
    setMaxListeners(0, this.#stopping.signal);
  }

  /** How many deliveries are neither settled nor recorded yet. */
  get holding(): number {
    return this.#parts.buffer.size;
  }

  start(): void {
    const intakes = [...this.#feeds].map(
      ([feed, database]) => new Intake(feed, this.#parts, this.#taker(feed, database)),
    );
    this.#intake = Promise.all(intakes.map((intake) => intake.run(this.#stopping.signal)));
    void this.lag?.run(this.#stopping.signal);
  }

  /** Stops intake and releases what has not started. Resolves once the rest has run, been settled and been recorded. */
  async drain(): Promise<void> {
    const { buffer } = this.#parts;
    this.#stopping.abort();
    buffer.changes.notify();
    buffer.cancelAll();
    await this.#intake;
    await buffer.emptied();
  }

  /** Aborts and fences the attempts that are still running, and says how many there were. */
  abort(): number {
    const reason = new QuittanceError('STOPPING', 'The worker stopped before the attempt finished.');
    return [...this.#partsOn.values()].reduce((sum, { reservations }) => sum + reservations.endAll(reason), 0);
  }

  async close(): Promise<void> {
    const all = [...this.#partsOn.values()];
    const feeds = [...this.#feeds.keys()];
    for (const { reservations } of all) reservations.close();
    this.#parts.buffer.lookahead.close();
    for (const { throttle } of this.#parts.steps) throttle?.close();
    for (const { renewer } of feeds) renewer.close();
    await Promise.all(feeds.map(({ subscription }) => subscription.close()));
    await Promise.all(all.map(({ recorder }) => recorder.flushed()));
    const { deadLetter } = this.#parts.config;
    if (typeof deadLetter === 'object') await deadLetter.publisher.close();
  }

  #on(database: Database): ConsumerParts {
    return this.#partsOn.get(database) as ConsumerParts;
  }

  #taker(feed: Feed, database: Database): (delivery: Delivery) => void {
    const parts = this.#on(database);
    const { shard } = database;
    const sharded = this.#sharded;
    return (delivery): void => {
      const inFlight = new InFlight(delivery, parts.custody.rowOf(delivery), feed, parts);
      this.monitor.moved();
      // A receive that was open when the pause began would otherwise let pushes in for as long as it lasts.
      const isUnasked = parts.buffer.paused && feed.subscription.scope.settleWithinMs !== undefined;
      if (this.#stopping.signal.aborted || isUnasked) inFlight.cancel();
      void processDelivery(
        inFlight,
        feed,
        parts,
        sharded && shard && new ShardedDelivery(inFlight, feed, sharded, shard),
      );
    };
  }
}

/** Whether a consumer with these contracts can have made an outside call, or run a list. */
function bindsMessages(contracts: readonly Contract[]): boolean {
  return contracts.some(({ kind, workflow }) => kind === 'external' || workflow !== contracts[0]?.workflow);
}

function enter<Value>(registry: Map<string, Value>, value: Value): string {
  const hash = shortHash(value);
  registry.set(hash, value);
  return hash;
}
