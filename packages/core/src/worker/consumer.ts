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
import type { Services } from '../ledger/services.ts';
import type { Slots } from '../limits/slots.ts';
import { Throttle } from '../limits/throttle.ts';
import { consumerAttributes } from '../observe/attributes.ts';
import { LagMeter } from '../observe/lag.ts';
import { ReceiveHealth } from '../observe/receive-health.ts';
import type { Outgoing } from '../outbox/lazy-outbox.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { StoredScope } from '../ports/broker/scope.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { Served } from '../ports/ledger/overview.ts';
import type { ConsumerParts } from '../process/consumer-parts.ts';
import { processDelivery } from '../process/delivery.ts';
import type { Feed } from '../process/feed.ts';
import { Replays } from '../reserve/replays.ts';
import { CommitQueues } from '../run/batch/commit-queues.ts';
import { Recorder } from '../settle/recorder.ts';
import { Settler } from '../settle/settler.ts';
import { HealthMonitor } from './health-monitor.ts';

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
  readonly monitor: HealthMonitor;
  readonly attributes: Attributes;
  /** Absent where its source reports none. */
  readonly lag: LagMeter | undefined;
  readonly name: string;
  readonly workflows: readonly string[];
  readonly serves: readonly Served[];
  readonly #parts: ConsumerParts;

  readonly #feeds: readonly Feed[];
  readonly #stopping = new AbortController();
  #intake: Promise<unknown> = Promise.resolve();

  constructor(
    config: ConsumerConfig,
    subscription: Subscription,
    services: Services & Outgoing,
    slots: Slots,
    { durability, pastContracts }: { readonly durability: string; readonly pastContracts: readonly Contract[] },
  ) {
    const { ledger, runtime } = services;
    const leases = config.handlers.map(({ policy }) => policy.lease);
    const leaseMs = leaseMsOf(config);
    const capMs = Math.max(...leases.map((lease) => lease.capMs));
    const buffer = new PrefetchBuffer(config.limits, new Lookahead(runtime, config.limits.concurrency, leaseMs));
    const custody = new CustodySubscription(ledger, runtime, {
      consumer: config.name,
      leaseMs,
      freeBytes: (): number => buffer.wantedBytes,
    });
    const stepOf = (handler: Handler): Step => ({
      handler,
      contract: enter(this.contracts, { ...handler.policy.contract, ...config.contract }),
      formerNames: formerNamesOf(handler, config.handlers, pastContracts),
      throttle: undefined,
    });

    this.name = config.name;
    this.serves = servedBy(config);
    this.workflows = config.handlers.map(({ policy }) => policy.workflow);
    this.scope = { ...subscription.scope, ledger: durability };
    this.attributes = consumerAttributes(config.name, this.scope);
    this.lag = subscription.lag && new LagMeter(subscription, runtime);
    this.#parts = {
      ...services,
      config,
      scope: subscription.scope,
      buffer,
      custody,
      recorder: new Recorder(services),
      wroteNothing: new Set(),
      replays: new Replays(services.log),
      commitQueues: new CommitQueues(runtime),
      slots: slots.share(config.limits.concurrency),
      reservations: new ReservationRenewer(ledger.store, runtime, leases),
      rounding: new RoundingWarning(services.log),
      steps: config.handlers.map((handler) => {
        const { rate, breaker } = config.throttle;
        const throttle = (rate || breaker) && new Throttle(config.throttle, runtime, () => this.monitor.breakerMoved());
        return { ...stepOf(handler), throttle };
      }),
      testSteps: config.testHandlers.map(stepOf),
    };
    const feed = (via: Feed['via'], source: Subscription): Feed => ({
      via,
      consumer: config.name,
      // A broker whose lease is a connection may count only failures: not a release, nor what it sent before a crash.
      countsDeliveries: subscription.scope.lease.kind === 'message',
      envelopes: config.envelopes,
      codec: config.codec,
      redact: config.redact,
      attributes: this.attributes,
      order: new KeyOrder(),
      subscription: source,
      scopeHash: enter(this.scopes, { ...source.scope, ledger: durability }),
      renewer: new DeliveryRenewer(source, services, { leaseMs, capMs }),
      settler: new Settler(source, runtime),
      health: new ReceiveHealth(runtime),
    });
    this.#feeds = [feed('broker', subscription), feed('custody', custody)];
    this.monitor = new HealthMonitor(this.#parts, this.#feeds);
    setMaxListeners(0, this.#stopping.signal);
  }

  /** How many deliveries are neither settled nor recorded yet. */
  get holding(): number {
    return this.#parts.buffer.size;
  }

  start(): void {
    const intakes = this.#feeds.map((feed) => new Intake(feed, this.#parts, (delivery) => this.#take(delivery, feed)));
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
    return this.#parts.reservations.endAll(
      new QuittanceError('STOPPING', 'The worker stopped before the attempt finished.'),
    );
  }

  async close(): Promise<void> {
    this.#parts.reservations.close();
    this.#parts.buffer.lookahead.close();
    for (const { throttle } of this.#parts.steps) throttle?.close();
    for (const { renewer } of this.#feeds) renewer.close();
    await Promise.all(this.#feeds.map(({ subscription }) => subscription.close()));
    await this.#parts.recorder.flushed();
    const { deadLetter } = this.#parts.config;
    if (typeof deadLetter === 'object') await deadLetter.publisher.close();
  }

  #take(delivery: Delivery, feed: Feed): void {
    const parts = this.#parts;
    const inFlight = new InFlight(delivery, parts.custody.rowOf(delivery), feed, parts);
    this.monitor.moved();
    // A receive that was open when the pause began would otherwise let pushes in for as long as it lasts.
    const isUnasked = parts.buffer.paused && feed.subscription.scope.settleWithinMs !== undefined;
    if (this.#stopping.signal.aborted || isUnasked) inFlight.cancel();
    void processDelivery(inFlight, feed, parts);
  }
}

function enter<Value>(registry: Map<string, Value>, value: Value): string {
  const hash = shortHash(value);
  registry.set(hash, value);
  return hash;
}
