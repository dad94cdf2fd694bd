import { hostname } from 'node:os';
import { checkFit } from '../config/fit.ts';
import { withKnownNames } from '../config/known-names.ts';
import { unservedWork, unusedImports } from '../config/open-work.ts';
import type { WorkerConfig } from '../config/worker.ts';
import { QuittanceError } from '../errors.ts';
import { LedgerClient } from '../ledger/client.ts';
import type { Services } from '../ledger/services.ts';
import { Slots } from '../limits/slots.ts';
import type { Events } from '../observe/events.ts';
import { type Health, healthOf } from '../observe/health.ts';
import { LogSummaries } from '../observe/log-summaries.ts';
import { withFields } from '../observe/logging.ts';
import { measure } from '../observe/metrics.ts';
import { Tracing } from '../observe/tracing.ts';
import { Relay } from '../outbox/relay.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { WorkerReport } from '../ports/ledger/overview.ts';
import type { WeakLink } from '../ports/weak-link.ts';
import { storable } from '../privacy/text.ts';
import { Pruner } from '../retention/pruner.ts';
import { sleep, waitAtMost } from '../time/waiting.ts';
import { Consumer, leaseMsOf } from './consumer.ts';
import { Heartbeat } from './heartbeat.ts';

/** How long the start waits to hear of open work that its code cannot serve. A later answer is logged all the same. */
const SURVEY_MS = 2_000;
/** How long each step after the grace period may take. */
const ABORT_MS = 8_000;
const RELEASE_MS = 2_000;
/** Above the relay's own bound, so that what it has sent can still be marked. */
const CLOSE_MS = 13_000;

/** What a stop left behind. Nothing in it is lost: the broker or the ledger has it. */
export interface StopReport {
  /** Attempts that outlasted the grace period, and were aborted and rolled back. */
  readonly aborted: number;
  /** Deliveries whose settlement could not be finished, because the broker or the ledger did not answer. */
  readonly unsettled: number;
  /**
   * Its consumers' messages that are in custody, where only a Quittance worker can take them up. Absent if none are.
   * The count stops at 100,000.
   */
  readonly inCustody?: number;
}

/** Work that a worker does beside its consumers. */
interface BackgroundTask {
  start(): void;
  stop(): Promise<void>;
}

/** A worker's time from one start to the next stop. */
export class RunningWorker {
  readonly #config: WorkerConfig;
  readonly #services: Services;
  readonly #consumers: readonly Consumer[];
  readonly #tasks: BackgroundTask[];
  readonly #heartbeat: Heartbeat;
  readonly #summaries: LogSummaries;
  #stopMeasuring: (() => void) | undefined;
  #stopping = false;

  private constructor(
    config: WorkerConfig,
    services: Services,
    consumers: readonly Consumer[],
    relay: Relay | undefined,
    summaries: LogSummaries,
  ) {
    this.#summaries = summaries;
    this.#config = config;
    this.#services = services;
    this.#consumers = consumers;
    const id = services.runtime.uuid();
    this.#heartbeat = new Heartbeat(
      services,
      () => this.#report(id),
      (pauses) => consumers.filter(({ monitor }) => monitor.applyPauses(pauses)).length > 0,
    );
    this.#tasks = [...(relay ? [relay] : []), new Pruner(services), this.#heartbeat];
  }

  /** Resolves once every consumer is receiving. On a failure nothing has been received and nothing is left open. */
  static async start(config: WorkerConfig, events: Events, signal: AbortSignal): Promise<RunningWorker> {
    const { runtime, destinations } = config;
    const summaries = new LogSummaries(runtime);
    const logsWith = (fields: Record<string, unknown>): Pick<Services, 'log' | 'fullLog'> => {
      const fullLog = withFields(config.log, fields);
      return { log: summaries.around(fullLog), fullLog };
    };
    const { log, fullLog } = logsWith({});
    const store = config.ledger['~store'];
    const { durability } = await store.open({ migrate: config.migrate });
    if (config.consumers.some(({ handlers }) => handlers.some(({ onFailure }) => onFailure))) {
      const refusal = await store.awaitsFinalize('onFailure');
      if (refusal) throw new QuittanceError('SCHEMA_TOO_OLD', refusal);
    }
    const ledger = new LedgerClient(store, runtime, log, events);
    const services: Services = { runtime, log, fullLog, ledger, events, tracing: Tracing.ifRegistered() };
    const slots = new Slots(runtime);
    const relay = config.relay ? new Relay(destinations, services) : undefined;

    const opened: Subscription[] = [];
    const consumers: Consumer[] = [];
    try {
      const named = await withKnownNames(config.consumers, store.operating);
      for (const options of named) {
        const { name, knownAs, source } = options;
        const subscription = await source.open(signal, {
          knownAs,
          leaseMs: leaseMsOf(options),
          bufferBytes: options.limits.bytes,
        });
        opened.push(subscription);
        const own = { ...services, destinations, relay, ...logsWith({ consumer: options.name }) };
        checkFit(options, subscription.scope, own.log);
        if (name !== (knownAs ?? source.name)) await store.operating.linkConsumer(name, knownAs ?? source.name);
        const pastContracts = await store.operating.contractsOf(name);
        const consumer = new Consumer(options, subscription, own, slots, { durability, pastContracts });
        await store.register(consumer.contracts, consumer.scopes);
        consumers.push(consumer);
      }
      const running = new RunningWorker(config, services, consumers, relay, summaries);
      // First, so that a consumer which a person has paused takes nothing.
      await running.#heartbeat.report(true);
      const warn =
        (message: string) =>
        (links: readonly WeakLink[]): void => {
          for (const { problem, fix } of links) fullLog.warn({ problem, fix }, message);
        };
      const warned = Promise.all([
        unservedWork(named, store.operating).then(warn('there is open work that this code cannot serve')),
        unusedImports(named, store.operating).then(warn('there are imported keys that this code will not meet')),
      ]);
      await waitAtMost(runtime, SURVEY_MS, warned);
      signal.throwIfAborted();
      running.#begin();
      return running;
    } catch (error) {
      summaries.close();
      await Promise.allSettled(opened.map((subscription) => subscription.close()));
      throw error;
    }
  }

  /** Its consumers', as the ledger knows them. */
  get names(): string[] {
    return this.#consumers.map(({ name }) => name);
  }

  health(): Health {
    const consumers = this.#consumers.map(({ monitor }) => monitor.health(this.#config.health.stallAfterMs));
    const health = healthOf(
      consumers,
      this.#stopping ? 'The worker is stopping.' : this.#services.ledger.availability.reason,
    );
    return { ...health, live: health.live || this.#stopping };
  }

  /**
   * Stop intake, release what has not started, drain, abort and fence the rest, flush, close. `hurry` ends the drain.
   */
  async stop(graceMs: number, hurry: AbortController): Promise<StopReport> {
    const { runtime, log, ledger } = this.#services;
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
      ledger.availability.close();
      await waitAtMost(runtime, RELEASE_MS, drained);
    }

    let inCustody = 0;
    const counting = async (): Promise<void> => {
      inCustody = await ledger.store.operating.countCustody(this.names);
    };
    const closing = [
      waitAtMost(runtime, RELEASE_MS, counting()),
      ...this.#consumers.map((consumer) => consumer.close()),
      ...this.#tasks.map((task) => task.stop()),
    ];
    await waitAtMost(runtime, CLOSE_MS, Promise.allSettled(closing));
    ledger.availability.close();
    this.#summaries.close();
    const report = { aborted, unsettled, ...(inCustody > 0 && { inCustody }) };
    log[aborted + unsettled + inCustody > 0 ? 'warn' : 'info'](report, 'the worker has stopped');
    this.#stopMeasuring?.();
    return report;
  }

  #begin(): void {
    const { events, ledger, log } = this.#services;

    const attributes = new Map(this.#consumers.map((consumer) => [consumer.name, consumer.attributes]));
    const lags = new Map(this.#consumers.flatMap(({ name, lag }) => (lag ? [[name, lag] as const] : [])));
    this.#stopMeasuring = measure({
      events,
      attributes,
      lags,
      ledger: ledger.store.operating,
      health: () => this.health(),
    });
    for (const part of [...this.#consumers, ...this.#tasks]) part.start();
    log.info({ consumers: this.names }, 'the worker is consuming');
  }

  #report(id: string): WorkerReport {
    const { relay, destinations, health } = this.#config;
    const consumers = this.#consumers.map(({ name, workflows, serves, scope, monitor, lag }) => {
      const { state, reason } = monitor.health(health.stallAfterMs);
      return { name, workflows, serves, scope, state, reason, lag: lag?.current };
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
