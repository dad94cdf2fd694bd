import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { bundled } from './bundle.ts';
import type { HeldHandler, Instruction, Report } from './protocol.ts';

const keptOutput = 4_000;
const orderWorker = join(import.meta.dirname, 'order-worker.ts');

interface Launch {
  readonly nodeOptions?: readonly string[];
  onOutput(chunk: Buffer): void;
  onReport?(report: Report): void;
}

/** A worker in a process of its own. `script` is given `settings` as JSON in its first argument. */
export class WorkerProcess {
  /** Its exit code, or the signal that ended it. */
  readonly exited: Promise<number | NodeJS.Signals | null>;
  readonly #child: ChildProcess;

  /** Resolves once it is consuming. It is killed when the current test ends. */
  static async start<Settings>(settings: Settings, script = orderWorker): Promise<WorkerProcess> {
    let output = '';
    const worker = new WorkerProcess(settings, await bundled(script), {
      onOutput(chunk): void {
        output = (output + chunk).slice(-keptOutput);
      },
    });
    onTestFailed(() => console.error(`The output of worker ${worker.#child.pid} ends:\n${output}`));
    onTestFinished(() => worker.kill());
    await worker.consuming();
    return worker;
  }

  /** For use outside a test: the caller must end it. */
  constructor(settings: unknown, script: string, { nodeOptions = [], onOutput, onReport }: Launch) {
    this.#child = fork(script, [JSON.stringify(settings)], {
      // Where tsx finds the paths of `quittance` and its entry points.
      cwd: join(import.meta.dirname, '../..'),
      execArgv: [...(script.endsWith('.ts') ? ['--import', 'tsx'] : []), ...nodeOptions],
      silent: true,
    });
    this.exited = new Promise((resolve) => this.#child.once('close', (code, signal) => resolve(code ?? signal)));
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream?.on('data', onOutput);
    if (onReport) this.#child.on('message', onReport);
  }

  /** Call it as soon as the process is made. It rejects if the process ends first. */
  async consuming(): Promise<void> {
    await this.#reports('consuming');
  }

  get alive(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Has the next `count` handlers wait mid-transaction, runs `feed` to give them work, and resolves once they wait. */
  async hold(count: number, feed?: () => unknown): Promise<HeldHandler[]> {
    this.#instruct({ kind: 'hold', count });
    // Both are listened for at once, since a busy worker can report them back to back.
    const [reports] = await Promise.all([this.#reports('held', count), this.#reports('holding').then(feed)]);
    return reports.flatMap((report) => (report.kind === 'held' ? report.handler : []));
  }

  /** Lets the waiting handlers go on, and holds no more. */
  release(): void {
    this.#instruct({ kind: 'release' });
  }

  /** Sends SIGTERM, and resolves once the worker has seen it. */
  async terminate(): Promise<void> {
    this.#child.kill('SIGTERM');
    await this.#reports('stopping');
  }

  /** Sends SIGUSR2, and resolves once a script that listens for it is consuming again. */
  async reload(): Promise<void> {
    this.#child.kill('SIGUSR2');
    await this.consuming();
  }

  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.exited;
  }

  freeze(): void {
    this.#child.kill('SIGSTOP');
  }

  thaw(): void {
    this.#child.kill('SIGCONT');
  }

  #instruct(instruction: Instruction): void {
    this.#child.send(instruction);
  }

  #reports(kind: Report['kind'], count = 1): Promise<Report[]> {
    return new Promise((resolve, reject) => {
      const reports: Report[] = [];
      const collect = (report: Report): void => {
        if (report.kind !== kind || reports.push(report) < count) return;
        this.#child.off('message', collect);
        resolve(reports);
      };
      this.#child.on('message', collect);
      void this.exited.then((exit) => reject(new Error(`The worker ended with ${exit} before it was ${kind}.`)));
    });
  }
}
