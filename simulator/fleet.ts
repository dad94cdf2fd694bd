import { QuittanceError } from 'quittance';
import type { CrashableWorker } from '../packages/testing/src/crash/crashable-worker.ts';
import type { FaultyProcess } from '../packages/testing/src/simulation/faulty-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Release } from './releases.ts';

const RESTART_MS = 100;

export interface FleetOptions {
  readonly clock: VirtualClock;
  readonly size: number;
  readonly release: Release;
  spawn(name: string, release: Release): Process;
}

export interface Process {
  readonly name: string;
  readonly release: Release;
  readonly host: FaultyProcess;
  readonly worker: CrashableWorker;
}

/** Workers under a supervisor, which starts another process whenever one ends. `B2` is the second in place B. */
export class Fleet {
  /** The release that was deployed last. */
  release: Release;
  readonly #options: FleetOptions;
  /** By place: the latest process, which may have ended, and the release that the next one will run. */
  readonly #processes = new Map<string, Process>();
  readonly #targets = new Map<string, Release>();
  readonly #started = new WeakSet<FaultyProcess>();

  constructor(options: FleetOptions) {
    this.#options = options;
    this.release = options.release;
    for (const place of 'ABCDE'.slice(0, options.size)) this.#start(place, 1);
  }

  get releases(): Release[] {
    return [...this.#processes.values()].map(({ release }) => release);
  }

  /** Whether every place has a process that has started on the latest release, and is not frozen. */
  get steady(): boolean {
    return [...this.#processes.values()].every(
      ({ host, release }) => host.alive && this.#started.has(host) && !host.frozen && release === this.release,
    );
  }

  get names(): string[] {
    return [...this.#processes.values()].map(({ name }) => name);
  }

  /** Like SIGTERM. */
  stop(name: string): void {
    const process = this.#named(name);
    process?.host.enter(() => void process.worker.stop().then(process.worker.crash));
  }

  /** Replaces one process after another, so that two releases run together for a while. */
  deploy(release: Release, { gapMs, kills }: { readonly gapMs: number; readonly kills: boolean }): void {
    this.release = release;
    for (const [index, place] of [...this.#processes.keys()].entries()) {
      this.#options.clock.after(index * gapMs, () => {
        const process = this.#processes.get(place);
        this.#targets.set(place, this.release);
        if (!process || process.release === this.release) return;
        if (kills) void process.host.kill();
        else this.stop(process.name);
      });
    }
  }

  crashAll(): void {
    for (const { host } of this.#processes.values()) void host.kill();
  }

  #named(name: string): Process | undefined {
    return [...this.#processes.values()].find((process) => process.name === name);
  }

  #start(place: string, generation: number): void {
    const name = `${place}${generation}`;
    const release = this.#targets.get(place) ?? this.#options.release;
    const process = this.#options.spawn(name, release);
    const { host, worker } = process;
    this.#processes.set(place, process);
    host.own(() => this.#options.clock.after(RESTART_MS, () => this.#start(place, generation + 1)));
    worker
      .start()
      .then(() => this.#started.add(host))
      .catch((error: unknown) => {
        // A restart would not mend the scenario's own mistake.
        if (error instanceof QuittanceError && error.code === 'INVALID_OPTION') throw error;
        return worker.crash();
      });
  }
}
