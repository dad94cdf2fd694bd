import { groupBy } from '../ports/broker/group-by.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { ConsumerLag, MeasuredLag, WorkerStatus } from '../ports/ledger/overview.ts';
import type { Runtime } from '../ports/runtime.ts';
import { sleep } from '../time/waiting.ts';

const MEASURE_EVERY_MS = 5_000;
/** A figure can wait one interval for the worker's report, and stay in the ledger for another. */
const CURRENT_FOR_MS = 15_000;

/** Asks a source for its lag at an interval, so that neither a report nor a scrape waits for the broker. */
export class LagMeter {
  readonly #subscription: Subscription;
  readonly #runtime: Runtime;
  #lag: Omit<MeasuredLag, 'ageMs'> | undefined;
  #measuredAt: number;

  constructor(subscription: Subscription, runtime: Runtime) {
    this.#subscription = subscription;
    this.#runtime = runtime;
    this.#measuredAt = runtime.now();
  }

  /** Since the last figure was asked for, or with none, since the start. */
  get ageMs(): number {
    return Math.round(this.#runtime.now() - this.#measuredAt);
  }

  /** `null` if the source could not tell when it was last asked, or has been silent for too long. */
  get current(): MeasuredLag | null {
    const { ageMs } = this;
    return this.#lag && ageMs <= CURRENT_FOR_MS ? { ...this.#lag, ageMs } : null;
  }

  /** Never rejects. A broker that is away is reported by intake. */
  async run(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const askedAt = this.#runtime.now();
      try {
        this.#lag = await this.#subscription.lag?.();
        this.#measuredAt = askedAt;
      } catch {
        this.#lag = undefined;
      }
      await sleep(this.#runtime, MEASURE_EVERY_MS, stopping);
    }
  }
}

/** Adds up the workers' figures for each consumer that reports any. `at` is by the clock that gave `seenAt`. */
export function lagOf(workers: readonly WorkerStatus[], at: Date): ConsumerLag[] {
  const reports = workers.flatMap(({ seenAt, consumers }) =>
    consumers
      .filter(({ lag }) => lag !== undefined)
      .map(({ name, lag }) => ({
        name,
        lag: lag && { ...lag, ageMs: lag.ageMs + Math.max(0, at.getTime() - seenAt.getTime()) },
      })),
  );
  return [...groupBy(reports, ({ name }) => name)].map(([consumer, own]) => {
    const current = own.flatMap(({ lag }) => (lag && lag.ageMs <= CURRENT_FOR_MS ? [lag] : []));
    const held = current.reduce((sum, { partitions }) => sum + partitions.held, 0);
    if (current.length === 0 || current.some(({ partitions }) => partitions.total !== held)) return { consumer };
    return {
      consumer,
      messages: current.reduce((sum, { messages }) => sum + messages, 0),
      ageMs: Math.max(...current.map(({ ageMs }) => ageMs)),
    };
  });
}
