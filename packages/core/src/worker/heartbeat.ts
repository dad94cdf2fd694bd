import type { Services } from '../ledger/services.ts';
import type { Pause, WorkerReport } from '../ports/ledger/overview.ts';
import { sleep, waitAtMost } from '../time/waiting.ts';

const REPORT_EVERY_MS = 5_000;
const LIVE_FOR_MS = 20_000;
const LEAVE_MS = 1_000;

/** Tells the ledger that this worker is alive, and hears from it what people have paused and what it has lost. */
export class Heartbeat {
  readonly #services: Services;
  readonly #describe: () => WorkerReport;
  readonly #applyPauses: (pauses: readonly Pause[]) => boolean;
  readonly #stopping = new AbortController();
  readonly #logged = new Set<string>();
  #running: Promise<void> = Promise.resolve();

  /** `applyPauses` says whether anything changed. */
  constructor(services: Services, describe: () => WorkerReport, applyPauses: (pauses: readonly Pause[]) => boolean) {
    this.#services = services;
    this.#describe = describe;
    this.#applyPauses = applyPauses;
  }

  async report(isFirst = false): Promise<void> {
    if (this.#stopping.signal.aborted) return;
    const { ledger, log } = this.#services;
    const { pauses, losses, notIndexed } = await ledger.store.operating.report(this.#describe(), LIVE_FOR_MS, isFirst);
    if (notIndexed)
      log.warn({ reason: notIndexed }, 'the search index could not be written, so a search may be incomplete');
    for (const { id, since, until, reason } of losses.filter((loss) => !this.#logged.has(loss.id))) {
      this.#logged.add(id);
      log.error({ since, until, reason }, 'the ledger may have lost commits, which needs a person');
    }
    // Whoever has paused it is waiting to see that it has heard.
    if (this.#applyPauses(pauses)) await this.report();
  }

  start(): void {
    this.#running = this.#run().catch(() => {});
  }

  /** A worker that cannot say so is listed for a few seconds more, which is not worth waiting for. */
  stop(): Promise<void> {
    const { runtime, ledger } = this.#services;
    this.#stopping.abort();
    return waitAtMost(
      runtime,
      LEAVE_MS,
      this.#running.then(() => ledger.store.operating.leave(this.#describe().id)),
    );
  }

  async #run(): Promise<void> {
    const { runtime, ledger } = this.#services;
    while (!this.#stopping.signal.aborted) {
      await sleep(runtime, REPORT_EVERY_MS, this.#stopping.signal);
      await ledger.write(() => this.report());
    }
  }
}
