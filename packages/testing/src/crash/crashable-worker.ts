import {
  createWorker,
  type Logger,
  QuittanceError,
  systemRuntime,
  type Worker,
  type WorkerOptions,
} from '@quittance/core';
import type { StopReport } from 'quittance';
import { ledgerIn } from './ledger.ts';
import { deadLetterIn, publisherIn } from './publisher.ts';
import { runtimeIn, SimulatedProcess } from './simulated-process.ts';
import { sourceIn } from './source.ts';

/** A worker that a test can kill without ending its own process. */
export interface CrashableWorker extends Worker {
  /**
   * Acts like SIGKILL, at once: no timer of the worker fires again, no call to the ledger or a broker goes out or
   * returns, and nothing is released or recorded. Resolves when its transactions are rolled back and its subscriptions
   * dropped. A handler's own code runs on until it next awaits `tx`. Afterwards `start` rejects, while `stop` and
   * `run` resolve with an empty report.
   */
  crash(): Promise<void>;
}

const NO_REPORT: StopReport = { aborted: 0, unsettled: 0 };
const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

function loggerIn(host: SimulatedProcess, logger: Logger): Logger {
  const method =
    (level: keyof Logger): Logger[keyof Logger] =>
    (fields, message): void => {
      if (host.alive) logger[level](fields, message);
    };
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error') };
}

/** Left behind, a dead worker's listeners would make the real process ignore these signals. */
function runIn(host: SimulatedProcess, worker: Worker): Promise<StopReport> {
  const others = new Set(SIGNALS.flatMap((signal) => process.listeners(signal)));
  const running = worker.run();
  for (const signal of SIGNALS) {
    for (const listener of process.listeners(signal)) {
      if (!others.has(listener)) host.own(() => process.off(signal, listener));
    }
  }
  return running;
}

/** A worker all of whose ports pass through `host`. */
export function workerIn(host: SimulatedProcess, options: WorkerOptions): CrashableWorker {
  // Wrong options must get the core's own error before any of them is wrapped.
  createWorker(options);
  const worker = createWorker({
    ...options,
    ledger: ledgerIn(host, options.ledger),
    consumers: options.consumers?.map((consumer) => ({
      ...consumer,
      source: sourceIn(host, consumer.source),
      deadLetter: deadLetterIn(host, consumer.deadLetter),
    })),
    destinations: Object.fromEntries(
      Object.entries(options.destinations ?? {}).map(([name, publisher]) => [name, publisherIn(host, publisher)]),
    ),
    logger: options.logger && loggerIn(host, options.logger),
    '~runtime': runtimeIn(host, options['~runtime'] ?? systemRuntime),
  });

  // The test lives on, so what it awaits must end when the worker does.
  const crashed = new Promise<void>((resolve) => host.own(resolve)).then(() => host.kill());
  async function untilCrash<T>(work: () => Promise<T>, otherwise: () => T): Promise<T> {
    return Promise.race([...(host.alive ? [work()] : []), crashed.then(otherwise)]);
  }
  function refuseStart(): never {
    throw new QuittanceError('WORKER_STATE', 'This worker has crashed. Make a new one, as a restart would.');
  }

  return {
    ...worker,
    start: () => untilCrash(() => worker.start(), refuseStart),
    stop: () =>
      untilCrash(
        () => worker.stop(),
        () => NO_REPORT,
      ),
    run: () =>
      untilCrash(
        () => runIn(host, worker),
        () => NO_REPORT,
      ),
    crash: () => host.kill(),
  };
}

/** Takes the options of `createWorker`, and makes a worker that also has `crash()`. */
export function crashableWorker(options: WorkerOptions): CrashableWorker {
  return workerIn(new SimulatedProcess(), options);
}
