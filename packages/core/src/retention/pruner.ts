import type { Services } from '../ledger/services.ts';
import { reasonOf } from '../privacy/reason.ts';
import { backoff, sleep } from '../time/waiting.ts';
import { PRUNE_BATCH } from './prune-all.ts';

/** The pause doubles from the first to the longest while passes find nothing, or fail. */
const FIRST_PAUSE_MS = 1_000;
const LONGEST_PAUSE_MS = 60_000;

/** Prunes in the background of one worker. Nothing depends on it, so its failures never count as an outage. */
export class Pruner {
  readonly #services: Services;
  readonly #stopping = new AbortController();
  #running: Promise<void> | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  start(): void {
    this.#running ??= this.#run();
  }

  /** Resolves once the batch under way has ended, which the ledger's deadline bounds. Never rejects. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { runtime, ledger, log } = this.#services;
    let idlePasses = 0;
    while (await this.#pause(backoff(runtime, idlePasses + 1, FIRST_PAUSE_MS, LONGEST_PAUSE_MS))) {
      if (ledger.availability.down) continue;
      try {
        const pruned = await this.#pass();
        if (pruned > 0) log.debug({ pruned }, 'pruned operations whose retention had passed');
        idlePasses = pruned > 0 ? 0 : idlePasses + 1;
      } catch (error) {
        idlePasses += 1;
        log.warn({ reason: reasonOf(error) }, 'pruning failed, and will be tried again');
      }
    }
  }

  async #pass(): Promise<number> {
    const { runtime, ledger } = this.#services;
    let total = 0;
    for (;;) {
      const startedAt = runtime.now();
      const { pruned, more } = await ledger.store.retention.prune(PRUNE_BATCH);
      total += pruned;
      // Pausing for as long as the batch took leaves the connection to traffic half of the time.
      if (!more || !(await this.#pause(runtime.now() - startedAt))) return total;
    }
  }

  /** Whether to go on afterwards. */
  async #pause(ms: number): Promise<boolean> {
    const { signal } = this.#stopping;
    await sleep(this.#services.runtime, ms, signal);
    return !signal.aborted;
  }
}
