import { checkKeys, idOf, mapHandlers, type OperationSnapshot, parseDuration, type Worker } from '@quittance/core';
import { workerIn } from '../crash/crashable-worker.ts';
import { type MemoryBroker, memoryBroker } from '../memory-broker/broker.ts';
import { type SendOptions, toMessage } from '../memory-broker/message.ts';
import type { Surroundings } from '../simulation/faulty-process.ts';
import { Database } from './database.ts';
import { leaseMsOf } from './handlers.ts';
import type { StageConfig } from './options.ts';
import { Outcomes } from './outcome.ts';
import { Pace } from './pace.ts';
import { patiently } from './patience.ts';
import { Publications, type PublishedMessage } from './publications.ts';
import { type Invocation, RunningCode } from './running-code.ts';
import { guardedLedger, type Sandbox } from './sandbox.ts';
import { StillClock } from './still-clock.ts';
import { type ProcessEvent, WatchedProcess } from './watched-process.ts';

export const QUEUE = 'messages';

interface WorkerHooks {
  readonly faultAt?: Surroundings['faultAt'];
  readonly onEvent?: (event: ProcessEvent) => void;
}

/** An empty database, a queue, a clock that stands still, and the workers that a test starts on them. */
export class Stage {
  readonly clock: StillClock;
  readonly broker: MemoryBroker;
  readonly sandbox: Sandbox;
  readonly outcomes: Outcomes;
  readonly pace: Pace;
  readonly code: RunningCode = new RunningCode(() => this.clock.quiet());
  /** How many messages `send` is holding until their time. */
  scheduled = 0;
  readonly #config: StageConfig;
  readonly #database: Database;
  readonly #publications: Publications;
  readonly #workers = new Map<WatchedProcess, Worker>();
  readonly #closed = new AbortController();

  private constructor(config: StageConfig, clock: StillClock, database: Database) {
    this.clock = clock;
    this.broker = memoryBroker({ '~runtime': clock });
    this.pace = new Pace(config.handlers.map(leaseMsOf));
    this.#config = config;
    this.#database = database;
    this.#publications = new Publications(config.destinations, ({ destination, body, headers, orderingKey }) => {
      if (config.loopback.includes(destination)) this.send(body, { headers, orderingKey });
    });
    this.sandbox = {
      ledger: guardedLedger(database.ledger, this.code, this.#closed.signal),
      published: (destination): PublishedMessage[] => this.#publications.to(destination),
      send: (body, options): Promise<void> => this.#sendAfter(body, options),
    };
    this.outcomes = new Outcomes(this.sandbox.ledger);
  }

  static async open(config: StageConfig): Promise<Stage> {
    const clock = new StillClock('stage');
    const stage = new Stage(config, clock, await Database.borrow(clock));
    try {
      await patiently('setup', config.patienceMs, () => config.setup(stage.sandbox));
      return stage;
    } catch (error) {
      await stage.close();
      throw error;
    }
  }

  get closed(): boolean {
    return this.#closed.signal.aborted;
  }

  async startWorker({ faultAt, onEvent }: WorkerHooks = {}): Promise<WatchedProcess> {
    const { consumer, logger } = this.#config;
    const surroundings: Surroundings = { clock: this.clock, faultAt: (at) => faultAt?.(at), latencyMs: () => 0 };
    const host = new WatchedProcess(surroundings, this.code, (event) => {
      this.#note(event);
      onEvent?.(event);
    });
    const handler = mapHandlers(this.#config.handler, (each) => host.watchHandler(each));
    const codec = typeof consumer.codec === 'object' ? host.watchCodec(consumer.codec) : consumer.codec;
    const middleware = host.watchMiddleware(consumer.middleware);
    const worker = workerIn(host, {
      ledger: host.watchLedger(this.#database.forWorker(this.#config)),
      consumers: [{ ...consumer, source: this.broker.source(QUEUE), handler, codec, middleware }],
      destinations: this.#publications.asOption(),
      logger,
      shutdownGrace: 0,
      // The clock leaps over the time in which a worker would have kept receiving.
      health: { stallAfter: '36500d' },
      '~runtime': this.clock,
    });
    this.#workers.set(host, worker);
    await worker.start();
    return host;
  }

  /** Returns the id under which the ledger will know the message. */
  send(body: unknown, options: SendOptions): string {
    const id = this.broker.send(QUEUE, body, options);
    const messageId = idOf({ ...toMessage(body, options), id });
    this.outcomes.sent(messageId);
    return messageId;
  }

  /** Waits until only time can bring more, and no code is running that `matters`. Returns what has hung instead. */
  async rest(matters: (invocation: Invocation) => boolean = () => true): Promise<Invocation[]> {
    for (;;) {
      await this.clock.quiet();
      if (!this.code.live.some(matters)) return [];
      if (!(await this.code.changesWithin(this.#config.patienceMs))) return this.code.live.filter(matters);
    }
  }

  /** Call it once. */
  async close(): Promise<void> {
    this.#closed.abort();
    if (this.code.live.length > 0) {
      // A stop fires the handlers' signals, which ends the requests that would keep the process alive.
      for (const worker of this.#workers.values()) void worker.stop();
      await this.clock.quiet();
    }
    await Promise.all([...this.#workers.keys()].map((host) => host.kill()));
    this.code.notify();
    await this.clock.quiet();
    await this.#database.giveBack();
  }

  async #sendAfter(body: unknown, options: Parameters<Sandbox['send']>[1] = {}): Promise<void> {
    checkKeys('send', options, ['headers', 'orderingKey', 'id', 'after']);
    const { after = 0, ...sent } = options;
    const ms = parseDuration('send: after', after);
    // A body that cannot be sent is refused now, where its caller can see that.
    toMessage(body, sent);
    this.scheduled++;
    this.pace.stopAt(this.clock.now() + ms);
    this.clock.after(ms, () => {
      this.scheduled--;
      this.send(body, sent);
    });
    await this.clock.quiet();
  }

  #note(event: ProcessEvent): void {
    const now = this.clock.now();
    if (event.kind === 'asked') this.pace.sawCall(event.call, now);
    if (event.kind === 'invoked') this.pace.sawActivity(now);
    if (event.kind === 'admitted') this.outcomes.admitted(event.admission);
    if (event.kind !== 'done' || event.call !== 'ledger.release') return;
    for (const snapshot of event.result as Array<OperationSnapshot | undefined>) {
      if (snapshot) this.pace.stopAt(now + snapshot.waitMs);
    }
  }
}
