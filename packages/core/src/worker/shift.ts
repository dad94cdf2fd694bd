import { hostname } from 'node:os';
import { Books } from '../books/books.ts';
import type { Events } from '../observe/events.ts';
import { type Health, healthOf } from '../observe/health.ts';
import { measure } from '../observe/metrics.ts';
import { Tracing } from '../observe/tracing.ts';
import { Relay } from '../outbox/relay.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { WorkerReport } from '../ports/ledger/overview.ts';
import { storable } from '../privacy/text.ts';
import { Slots } from '../reserve/slots.ts';
import { Pruner } from '../retention/pruner.ts';
import { sleep, waitAtMost } from '../time/waiting.ts';
import { Consumer, leaseMsOf } from './consumer.ts';
import { checkFit } from './fit.ts';
import { withFields } from './logging.ts';
import type { WorkerConfig } from './options.ts';
import { Presence } from './presence.ts';
import type { Services } from './services.ts';

/** How long each step after the grace period may take. */
const ABORT_MS = 8_000;
const RELEASE_MS = 2_000;
/** Above the relay's own bound, so that what it has sent can still be marked. */
const CLOSE_MS = 13_000;

/** What a stop left behind. Nothing in it is lost: the broker delivers it again. */
export interface StopReport {
  /** Attempts that outlasted the grace period, and were aborted and rolled back. */
  readonly aborted: number;
  /** Deliveries whose settlement could not be finished, because the broker or the ledger did not answer. */
  readonly unsettled: number;
}

/** Work that a worker does beside its consumers. */
interface Chore {
  start(): void;
  stop(): Promise<void>;
}

/** A worker's time from one start to the next stop. */
export class Shift {
  readonly #config: WorkerConfig;
  readonly #services: Services;
  readonly #consumers: readonly Consumer[];
  readonly #chores: Chore[];
  readonly #presence: Presence;
  #stopMeasuring: (() => void) | undefined;
  #stopping = false;

  private constructor(
    config: WorkerConfig,
    services: Services,
    consumers: readonly Consumer[],
    relay: Relay | undefined,
  ) {
    this.#config = config;
    this.#services = services;
    this.#consumers = consumers;
    const id = services.runtime.uuid();
    this.#presence = new Presence(
      services,
      () => this.#report(id),
      (pauses) => consumers.filter(({ condition }) => condition.obey(pauses)).length > 0,
    );
    this.#chores = [...(relay ? [relay] : []), new Pruner(services), this.#presence];
  }

  /** Resolves once every consumer is receiving. On a failure nothing has been received and nothing is left open. */
  static async start(config: WorkerConfig, events: Events, signal: AbortSignal): Promise<Shift> {
    const { runtime, destinations } = config;
    const log = withFields(config.log, {});
    const store = config.ledger['~store'];
    const { durability } = await store.open({ migrate: config.migrate });
    const books = new Books(store, runtime, log, events);
    const services: Services = { runtime, log, books, events, tracing: Tracing.ifRegistered() };
    const slots = new Slots();
    const relay = config.relay ? new Relay(destinations, services) : undefined;

    const opened: Subscription[] = [];
    const consumers: Consumer[] = [];
    try {
      for (const options of config.consumers) {
        const subscription = await options.source.open(signal, { leaseMs: leaseMsOf(options) });
        opened.push(subscription);
        const own = { ...services, destinations, relay, log: withFields(config.log, { consumer: options.name }) };
        checkFit(options, subscription.scope, own.log);
        const consumer = new Consumer(options, subscription, own, slots, durability);
        await store.register(consumer.contracts, consumer.scopes);
        consumers.push(consumer);
      }
      const shift = new Shift(config, services, consumers, relay);
      // First, so that a consumer which a person has paused takes nothing.
      await shift.#presence.report();
      signal.throwIfAborted();
      shift.#begin();
      return shift;
    } catch (error) {
      await Promise.allSettled(opened.map((subscription) => subscription.close()));
      throw error;
    }
  }

  health(): Health {
    const consumers = this.#consumers.map(({ condition }) => condition.health(this.#config.health.stallAfterMs));
    const health = healthOf(
      consumers,
      this.#stopping ? 'The worker is stopping.' : this.#services.books.availability.reason,
    );
    return { ...health, live: health.live || this.#stopping };
  }

  /**
   * Stop intake, release what has not started, drain, abort and fence the rest, flush, close. `hurry` ends the drain.
   */
  async stop(graceMs: number, hurry: AbortController): Promise<StopReport> {
    const { runtime, log, books } = this.#services;
    this.#stopping = true;
    log.info({ graceMs }, 'the worker is stopping');
    const drained = Promise.all(this.#consumers.map((consumer) => consumer.drain()));
    void drained.then(() => hurry.abort());
    await sleep(runtime, graceMs, hurry.signal);

    const aborted = this.#sum((consumer) => consumer.abort());
    await waitAtMost(runtime, ABORT_MS, drained);
    const unsettled = this.#sum((consumer) => consumer.holding);
    if (unsettled > 0) {
      // They are waiting for the ledger. Once they stop, they can still be handed back to the broker.
      books.availability.close();
      await waitAtMost(runtime, RELEASE_MS, drained);
    }

    const closing = [
      ...this.#consumers.map((consumer) => consumer.close()),
      ...this.#chores.map((chore) => chore.stop()),
    ];
    await waitAtMost(runtime, CLOSE_MS, Promise.allSettled(closing));
    books.availability.close();
    log[aborted + unsettled > 0 ? 'warn' : 'info']({ aborted, unsettled }, 'the worker has stopped');
    this.#stopMeasuring?.();
    return { aborted, unsettled };
  }

  #begin(): void {
    const { events, books, log } = this.#services;
    const names = this.#config.consumers.map(({ name }) => name);
    const attributes = new Map(this.#consumers.map((consumer) => [consumer.name, consumer.attributes]));
    this.#stopMeasuring = measure({ events, attributes, ledger: books.store.operating, health: () => this.health() });
    for (const part of [...this.#consumers, ...this.#chores]) part.start();
    log.info({ consumers: names }, 'the worker is consuming');
  }

  #report(id: string): WorkerReport {
    const { relay, destinations, health } = this.#config;
    const consumers = this.#consumers.map(({ name, workflows, scope, condition }) => {
      const { state, reason } = condition.health(health.stallAfterMs);
      return { name, workflows, scope, state, reason };
    });
    return {
      id,
      host: storable(hostname()),
      pid: process.pid,
      consumers,
      relays: relay ? [...destinations.keys()] : [],
    };
  }

  #sum(count: (consumer: Consumer) => number): number {
    return this.#consumers.reduce((total, consumer) => total + count(consumer), 0);
  }
}
