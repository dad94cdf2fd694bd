import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Load, News, Reading } from '../plan.ts';

/** Counts and times messages, from the moment a client hands one over until the consumer is ready to acknowledge it. */
export class Meter {
  /** Whether a source with no end should stop giving. */
  over = false;
  readonly #latencyUs = createHistogram();
  #taken = 0;
  #finished = 0;
  #open = false;
  #awaited: { readonly count: number; resolve(): void } | undefined;

  get inFlight(): number {
    return this.#taken - this.#finished;
  }

  /** Returns what `finish` needs. */
  take(count = 1): number {
    this.#taken += count;
    return performance.now();
  }

  finish(takenAt: number): void {
    if (this.#open) this.#latencyUs.record(Math.ceil((performance.now() - takenAt) * 1000) || 1);
    if (++this.#finished === this.#awaited?.count) this.#awaited.resolve();
  }

  /** Resolves once the load has been measured, and all that was taken has finished. */
  async read(load: Load, tell: (news: News) => void): Promise<Reading> {
    await (load.kind === 'backlog' ? this.reach(Math.floor(load.messages / 4)) : sleep(load.warmMs));
    const before = { at: performance.now(), cpu: process.cpuUsage(), finished: this.#finished };
    this.#open = true;
    tell({ kind: 'opened' });

    await (load.kind === 'backlog' ? this.reach(load.messages) : sleep(load.ms));
    const { user, system } = process.cpuUsage(before.cpu);
    const measured = { messages: this.#finished - before.finished, ms: performance.now() - before.at };
    this.#open = false;
    this.over = true;
    tell({ kind: 'closed' });

    await this.reach(this.#taken);
    return {
      ...measured,
      cpuMs: (user + system) / 1000,
      p50Ms: this.#latencyUs.percentile(50) / 1000,
      p99Ms: this.#latencyUs.percentile(99) / 1000,
      peakRssMb: process.resourceUsage().maxRSS / 1024,
      total: this.#finished,
    };
  }

  reach(count: number): Promise<void> {
    return new Promise((resolve) => {
      if (this.#finished >= count) resolve();
      else this.#awaited = { count, resolve };
    });
  }
}
