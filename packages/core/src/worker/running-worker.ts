import { hostname } from 'node:os';
import type { ConsumerConfig } from '../config/consumer.ts';
import { checkFit } from '../config/fit.ts';
import { type KnownNames, withKnownNames } from '../config/known-names.ts';
import { unservedWork, unusedImports } from '../config/open-work.ts';
import type { WorkerConfig } from '../config/worker.ts';
import type { Services } from '../ledger/services.ts';
import { Slots } from '../limits/slots.ts';
import type { Events } from '../observe/events.ts';
import { type ConsumerHealth, type Health, healthOf } from '../observe/health.ts';
import { LogSummaries } from '../observe/log-summaries.ts';
import { withFields } from '../observe/logging.ts';
import { measure } from '../observe/metrics.ts';
import { Tracing } from '../observe/tracing.ts';
import type { Relay } from '../outbox/relay.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { WorkerReport } from '../ports/ledger/overview.ts';
import type { LedgerStore } from '../ports/ledger/store.ts';
import type { WeakLink } from '../ports/weak-link.ts';
import { storable } from '../privacy/text.ts';
import { sleep, waitAtMost } from '../time/waiting.ts';
import { Consumer, leaseMsOf } from './consumer.ts';
import { DatabaseTasks, pausesOf, sharedDestinations } from './database-tasks.ts';
import { type Database, Databases, type Introduction } from './databases.ts';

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

type Named = ConsumerConfig & KnownNames;

/** A worker's time from one start to the next stop. */
export class RunningWorker {
  readonly #config: WorkerConfig;
  readonly #services: Omit<Services, 'ledger'>;
  readonly #databases: Databases;
  readonly #consumers: Consumer[] = [];
  readonly #tasks: readonly DatabaseTasks[];
  readonly #summaries: LogSummaries;
  /** By consumer, for those whose latest report said that they need a person. */
  readonly #stuckSince = new Map<string, number>();
  #stopMeasuring: (() => void) | undefined;
  #stopping = false;

  private constructor(
    config: WorkerConfig,
    services: Omit<Services, 'ledger'>,
    databases: Databases,
    summaries: LogSummaries,
  ) {
    this.#summaries = summaries;
    this.#config = config;
    this.#services = services;
    this.#databases = databases;
    const id = services.runtime.uuid();
    const destinations = sharedDestinations(config, databases.all.length);
    const worker = {
      describe: (): WorkerReport => this.#report(id),
      onPauses: (): boolean =>
        this.#consumers.filter(({ monitor }) => monitor.applyPauses(pausesOf(this.#tasks))).length > 0,
    };
    this.#tasks = databases.all.map((database) => {
      const { ledger, shard } = database;
      const log = shard ? withFields(services.log, { shard: shard.name }) : services.log;
      return new DatabaseTasks(database, { ...services, ledger, log }, destinations, worker);
    });
  }

  /** Resolves once every consumer is receiving. On a failure nothing has been received and nothing is left open. */
  static async start(config: WorkerConfig, events: Events, signal: AbortSignal): Promise<RunningWorker> {
    const { runtime, destinations } = config;
    const summaries = new LogSummaries(runtime);
    const logsWith = (fields: Record<string, unknown>): Pick<Services, 'log' | 'fullLog'> => {
      const fullLog = withFields(config.log, fields);
      return { log: summaries.around(fullLog), fullLog };
    };
    const services = { runtime, ...logsWith({}), events, tracing: Tracing.ifRegistered() };
    const databases = await Databases.open(config, services);
    const running = new RunningWorker(config, services, databases, summaries);
    const slots = new Slots(runtime);
    const relayOn = (database: Database): Relay | undefined =>
      running.#tasks.find((each) => each.database === database)?.relay;

    const opened: Subscription[] = [];
    try {
      const named = await withKnownNames(config.consumers, {
        namesOf: (name) => databases.gather(({ operating }) => operating.namesOf(name)),
        consumersOf: (workflows) => databases.gather(({ operating }) => operating.consumersOf(workflows)),
      });
      for (const options of named) {
        const { name, knownAs, source } = options;
        const subscription = await source.open(signal, {
          knownAs,
          leaseMs: leaseMsOf(options),
          bufferBytes: options.limits.bytes,
        });
        opened.push(subscription);
        const own = { ...services, destinations, ...logsWith({ consumer: options.name }) };
        checkFit(options, subscription.scope, own.log);
        await databases.ask((store) => linkSource(options, store));
        const pastContracts = await databases.gather(({ operating }) => operating.contractsOf(name));
        running.#consumers.push(
          new Consumer(options, subscription, { services: own, databases, relayOn, slots, pastContracts }),
        );
      }
      const introductions = await Promise.all(running.#tasks.map((tasks) => running.#introduce(tasks, named)));
      const surveys = running.#tasks.map(({ database }) =>
        database.shard?.away ? undefined : running.#survey(database, named),
      );
      await waitAtMost(runtime, SURVEY_MS, Promise.all(surveys));
      signal.throwIfAborted();
      running.#begin();
      for (const [index, tasks] of running.#tasks.entries()) tasks.start(introductions[index]?.later);
      return running;
    } catch (error) {
      databases.close();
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
      this.#stopping ? 'The worker is stopping.' : this.#databases.availability.reason,
    );
    return this.#databases.describe({
      ...health,
      live: health.live || this.#stopping,
      consumers: consumers.map((consumer) => withRefusal(consumer, this.#refusal)),
    });
  }

  /**
   * Stop intake, release what has not started, drain, abort and fence the rest, flush, close. `hurry` ends the drain.
   */
  async stop(graceMs: number, hurry: AbortController): Promise<StopReport> {
    const { runtime, log } = this.#services;
    const databases = this.#databases;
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
      databases.close();
      await waitAtMost(runtime, RELEASE_MS, drained);
    }

    let inCustody = 0;
    const counting = async (): Promise<void> => {
      const counts = await databases.ask(({ operating }) => operating.countCustody(this.names));
      inCustody = counts.reduce((sum, count) => sum + count, 0);
    };
    databases.close('away');
    const closing = [
      waitAtMost(runtime, RELEASE_MS, counting()),
      ...this.#consumers.map((consumer) => consumer.close()),
      ...this.#tasks.map((tasks) => tasks.stop()),
    ];
    await waitAtMost(runtime, CLOSE_MS, Promise.allSettled(closing));
    databases.close();
    this.#summaries.close();
    const report = { aborted, unsettled, ...(inCustody > 0 && { inCustody }) };
    log[aborted + unsettled + inCustody > 0 ? 'warn' : 'info'](report, 'the worker has stopped');
    this.#stopMeasuring?.();
    return report;
  }

  get #refusal(): string | undefined {
    return this.#databases.all.map(({ ledger }) => ledger.availability.refusal).find(Boolean);
  }

  /** The heartbeat is a part of it, so that a consumer which a person has paused takes nothing. */
  #introduce({ database, heartbeat }: DatabaseTasks, named: readonly Named[]): Promise<Introduction> {
    return this.#databases.introduce(database, async (store, isLate) => {
      if (isLate) for (const options of named) await linkSource(options, store);
      for (const { contracts, scopes } of this.#consumers) await store.register(contracts, scopes);
      await heartbeat.report(true);
    });
  }

  async #survey({ ledger, shard }: Database, named: readonly Named[]): Promise<void> {
    const log = withFields(this.#services.fullLog, shard ? { shard: shard.name } : {});
    const warn =
      (message: string) =>
      (links: readonly WeakLink[]): void => {
        for (const { problem, fix } of links) log.warn({ problem, fix }, message);
      };
    await Promise.all([
      unservedWork(named, ledger.store.operating).then(warn('there is open work that this code cannot serve')),
      unusedImports(named, ledger.store.operating).then(warn('there are imported keys that this code will not meet')),
    ]);
  }

  #begin(): void {
    const { events, log } = this.#services;

    const attributes = new Map(this.#consumers.map((consumer) => [consumer.name, consumer.attributes]));
    const lags = new Map(this.#consumers.flatMap(({ name, lag }) => (lag ? [[name, lag] as const] : [])));
    this.#stopMeasuring = measure({
      events,
      attributes,
      lags,
      ledger: this.#config.ledger['~store'].operating,
      health: () => this.health(),
    });
    for (const consumer of this.#consumers) consumer.start();
    log.info({ consumers: this.names }, 'the worker is consuming');
  }

  #report(id: string): WorkerReport {
    const { relay, destinations, health } = this.#config;
    const now = this.#services.runtime.now();
    const refusal = this.#refusal;
    const consumers = this.#consumers.map(({ name, workflows, serves, scope, monitor, lag }) => {
      const { state, reason } = withRefusal(monitor.health(health.stallAfterMs), refusal);
      const isStuck = state === 'stalled' || (state === 'failing' && refusal !== undefined);
      const since = this.#stuckSince.get(name) ?? now;
      if (isStuck) this.#stuckSince.set(name, since);
      else this.#stuckSince.delete(name);
      const stuckForMs = isStuck ? Math.round(now - since) : undefined;
      return { name, workflows, serves, scope, state, reason, stuckForMs, lag: lag?.current };
    });
    const isRelayed = (name: string): boolean => !this.#tasks.some((tasks) => tasks.relay?.isRefused(name));
    return {
      id,
      host: storable(hostname()),
      pid: process.pid,
      consumers,
      relays: relay ? [...destinations.keys()].filter(isRelayed) : [],
    };
  }

  #sum(count: (consumer: Consumer) => number): number {
    return this.#consumers.reduce((total, consumer) => total + count(consumer), 0);
  }
}

/** A worker's consumers share their statements, so a refusal shows on each that has nothing worse to report. */
function withRefusal(consumer: ConsumerHealth, refusal: string | undefined): ConsumerHealth {
  const isKept = refusal === undefined || consumer.state === 'stalled' || consumer.state === 'paused';
  return isKept ? consumer : { ...consumer, state: 'failing', reason: refusal };
}

async function linkSource({ name, knownAs, source }: Named, { operating }: LedgerStore): Promise<void> {
  if (name !== (knownAs ?? source.name)) await operating.linkConsumer(name, knownAs ?? source.name);
}
