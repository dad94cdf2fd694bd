import { type ConsumerOptions, resolveConsumer } from '../config/consumer.ts';
import { formerNamesOf } from '../config/former-names.ts';
import { resolveWorker, type WorkerOptions } from '../config/worker.ts';
import { foresee } from '../delivery/foresee.ts';
import { type Diagnosis, diagnose } from '../doctor/diagnose.ts';
import { QuittanceError } from '../errors.ts';
import type { Handler } from '../handler/handler.ts';
import { Events, type Listener, type WorkerEvents } from '../observe/events.ts';
import { type Health, healthOf, serveHealth } from '../observe/health.ts';
import { withFields } from '../observe/logging.ts';
import type { FormerName } from '../ports/ledger/operation.ts';
import type { ReturnRequest } from '../ports/ledger/returning.ts';
import { reasonOf } from '../privacy/reason.ts';
import { isRunIntercepted } from './loading.ts';
import { RunningWorker, type StopReport } from './running-worker.ts';

/** Runs consumers against one ledger. */
export interface Worker {
  /** Resolves once it is consuming. Rejects, naming the setting, if the ledger or a source cannot be used. */
  start(): Promise<void>;
  /** Lets running handlers finish within `shutdownGrace`, settles their messages and closes the sources. */
  stop(): Promise<StopReport>;
  /** Starts, and stops on SIGTERM or SIGINT. A second signal ends the grace period. Resolves once it has stopped. */
  run(): Promise<StopReport>;
  /** Whether it is getting anywhere. It asks nobody, and so answers at once. */
  health(): Health;
  /** Adds a listener, and returns what removes it. What a listener throws is logged, and changes nothing. */
  on<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): () => void;
  /** Reads the brokers' and the ledger's settings, and judges them against its handlers. It need not have started. */
  diagnose(): Promise<Diagnosis>;
  /** @internal What it was made from, for the command. */
  readonly '~options': WorkerOptions;
  /** @internal Reads messages as one of its consumers does, for the command. */
  '~reader'(consumer: ConsumerOptions, nameInLedger: string): Promise<ReturnRequest['foresee']>;
}

interface Started {
  readonly running: Promise<RunningWorker>;
  /** Present until it is consuming. */
  cancelStart: AbortController | undefined;
  readonly hurry: AbortController;
  consuming?: RunningWorker;
  closeHealth?: () => void;
  stopped?: Promise<StopReport>;
  onStop?: (stopped: Promise<StopReport>) => void;
}

const NOTHING_LEFT: StopReport = { aborted: 0, unsettled: 0 };
const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

/** Checks the options and makes a worker. Nothing is connected until it starts. */
export function createWorker(options: WorkerOptions): Worker {
  const config = resolveWorker(options);
  const events = new Events((event, error) =>
    withFields(config.log, {}).error({ event, reason: reasonOf(error) }, 'a listener failed'),
  );
  let current: Started | undefined;

  function health(): Health {
    return (
      current?.consuming?.health() ?? healthOf([], current ? 'The worker is starting.' : 'The worker is not running.')
    );
  }

  async function open(signal: AbortSignal): Promise<RunningWorker> {
    if (config.health.port !== undefined) {
      const closeHealth = await serveHealth(config.health, health);
      if (current) current.closeHealth = closeHealth;
    }
    return RunningWorker.start(config, events, signal);
  }

  function begin(): Started {
    if (current)
      throw new QuittanceError(
        'WORKER_STATE',
        'This worker is running already. Await stop() before starting it again.',
      );
    const cancelStart = new AbortController();
    const started: Started = {
      running: open(cancelStart.signal),
      cancelStart,
      hurry: new AbortController(),
    };
    started.running.then(
      (running) => {
        started.cancelStart = undefined;
        started.consuming = running;
        events.emit('started', { consumers: running.names });
      },
      () => forget(started),
    );
    current = started;
    return started;
  }

  function forget(started: Started): void {
    started.closeHealth?.();
    if (current === started) current = undefined;
  }

  function stop(): Promise<StopReport> {
    const started = current;
    if (!started) return Promise.resolve(NOTHING_LEFT);
    started.stopped ??= started.running
      .then(
        async (running) => {
          const report = await running.stop(config.shutdownGraceMs, started.hurry);
          events.emit('stopped', report);
          return report;
        },
        () => NOTHING_LEFT,
      )
      .finally(() => forget(started));
    started.onStop?.(started.stopped);
    started.cancelStart?.abort(new QuittanceError('STOPPING', 'The worker was stopped while starting.'));
    return started.stopped;
  }

  async function start(): Promise<void> {
    await begin().running;
  }

  async function run(): Promise<StopReport> {
    // The command ends the process with its own error, so the rest of the file must not go on.
    if (isRunIntercepted()) return new Promise(() => {});
    const started = begin();
    const stopped = new Promise<StopReport>((resolve) => {
      started.onStop = resolve;
    });
    const onSignal = (): void => (started.stopped ? started.hurry.abort() : void stop());
    for (const signal of SIGNALS) process.on(signal, onSignal);
    try {
      await started.running.catch((error) => {
        if (!started.stopped) throw error;
      });
      return await stopped;
    } finally {
      for (const signal of SIGNALS) process.off(signal, onSignal);
    }
  }

  return {
    start,
    stop,
    run,
    health,
    on: (event, listener) => events.on(event, listener),
    diagnose: () => diagnose(config),
    '~options': options,
    async '~reader'(consumer, nameInLedger): Promise<ReturnRequest['foresee']> {
      const resolved = resolveConsumer(consumer, 'consumer');
      const past = await options.ledger['~store'].operating.contractsOf(nameInLedger);
      const reader = {
        ...resolved,
        formerNamesOf: (handler: Handler): FormerName[] => formerNamesOf(handler, resolved.handlers, past),
      };
      return (delivery) => foresee(delivery, reader, config.runtime);
    },
  };
}
