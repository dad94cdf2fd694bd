import { appendFileSync, writeFileSync } from 'node:fs';
import type { Vitals } from '../workers/protocol.ts';
import { WorkerProcess } from '../workers/worker-process.ts';
import { firstRelease, type Release, type SoakSettings } from './protocol.ts';

/** A start waits out the faults of both servers. */
const startLimitMs = 600_000;
/** The grace period and the bounds of every later step of a stop, with room for a busy machine. */
const stopLimitMs = 60_000;

/** Keeps one worker running, as an orchestrator would, and notes each end that nobody asked for. */
export class Supervisor {
  readonly samples: Vitals[] = [];
  /** Crashes, and stops that failed or hung. */
  readonly incidents: string[] = [];
  readonly #program: string;
  readonly #settings: SoakSettings;
  readonly #logFile: string;
  readonly #dismissed = new WeakSet<WorkerProcess>();
  #closed = false;
  #latest: WorkerProcess | undefined;
  #consuming: Promise<WorkerProcess> | undefined;

  constructor(program: string, settings: SoakSettings, logFile: string) {
    writeFileSync(settings.releaseFile, JSON.stringify(firstRelease));
    this.#program = program;
    this.#settings = settings;
    this.#logFile = logFile;
  }

  /** The worker, once it is consuming. One is started if there is none. */
  worker(): Promise<WorkerProcess> {
    this.#consuming ??= this.#start();
    return this.#consuming;
  }

  async kill(): Promise<void> {
    await (await this.#dismiss()).kill();
  }

  /** Sends SIGTERM. The process must then end by itself, with 0. */
  async stop(): Promise<void> {
    const worker = await this.#dismiss();
    const impatience = setTimeout(() => void worker.kill(), stopLimitMs);
    await Promise.allSettled([worker.terminate()]);
    const exit = await worker.exited;
    clearTimeout(impatience);
    if (exit === 'SIGKILL') this.incidents.push(`it was still running ${stopLimitMs / 1_000}s after SIGTERM`);
    else if (exit !== 0) this.incidents.push(`it answered SIGTERM by ending with ${exit}`);
  }

  /** Resolves once `release` is consuming. A process that is watched for leaks replaces its worker, and lives on. */
  async deploy(release: Release): Promise<void> {
    const worker = await this.worker();
    writeFileSync(this.#settings.releaseFile, JSON.stringify(release));
    if (this.#settings.watched) {
      const impatience = setTimeout(() => void worker.kill(), startLimitMs);
      // If it ends instead, that is noted as any other crash is.
      await Promise.allSettled([worker.reload()]);
      clearTimeout(impatience);
    } else {
      await this.stop();
    }
    await this.worker();
  }

  /** Kills the worker, frozen or not, and starts no other. The signal is sent before this returns. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#latest?.kill();
  }

  async #dismiss(): Promise<WorkerProcess> {
    const worker = await this.worker();
    this.#dismissed.add(worker);
    this.#consuming = undefined;
    return worker;
  }

  async #start(): Promise<WorkerProcess> {
    if (this.#closed) throw new Error('The soak has ended.');
    const worker = this.#spawn();
    const impatience = setTimeout(() => void worker.kill(), startLimitMs);
    const [start] = await Promise.allSettled([worker.consuming()]);
    clearTimeout(impatience);
    if (start.status === 'rejected') {
      throw new Error(`A worker crashed as it started, or took over ${startLimitMs / 1_000}s. See ${this.#logFile}.`);
    }
    void worker.exited.then((exit) => this.#ended(worker, exit));
    return worker;
  }

  #spawn(): WorkerProcess {
    this.#latest = new WorkerProcess(this.#settings, this.#program, {
      nodeOptions: ['--expose-gc'],
      onOutput: (chunk): void => appendFileSync(this.#logFile, chunk),
      onReport: (report): void => {
        if (report.kind === 'vitals') this.samples.push(report.vitals);
      },
    });
    return this.#latest;
  }

  #ended(worker: WorkerProcess, exit: unknown): void {
    if (this.#dismissed.has(worker) || this.#closed) return;
    this.incidents.push(`it ended by itself, with ${exit}`);
    this.#consuming = undefined;
    // Whoever next asks for the worker hears of a failure to start it.
    this.worker().catch(() => {});
  }
}
