import { formatDuration } from '../options/duration.ts';
import type { Runtime } from '../ports/runtime.ts';

/**
 * Failures closer together than this are one spell, though receives succeed in between, as beside a stuck partition.
 */
const REPEAT_WINDOW_MS = 30_000;

export interface HealthProblem {
  readonly state: 'failing' | 'stalled';
  readonly reason: string;
}

/** Whether one feed is getting anywhere. An empty answer from the broker counts: it shows that someone is asking. */
export class ReceiveHealth {
  readonly #runtime: Runtime;
  #aliveAt: number;
  #failure: { readonly reason: string; readonly at: number; readonly repeated: boolean } | undefined;
  #lastFailed = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#aliveAt = runtime.now();
  }

  received(): void {
    this.#lastFailed = false;
    this.resetStallTimer();
  }

  /** Says that it has had good reason not to receive until now. */
  resetStallTimer(): void {
    this.#aliveAt = this.#runtime.now();
  }

  failed(reason: string): void {
    const at = this.#runtime.now();
    const recovered = !this.#lastFailed && this.#failure !== undefined && at - this.#failure.at < REPEAT_WINDOW_MS;
    this.#failure = { reason, at, repeated: recovered || (this.#lastFailed && this.#failure?.repeated === true) };
    this.#lastFailed = true;
  }

  problem(stallAfterMs: number): HealthProblem | undefined {
    const now = this.#runtime.now();
    const failure = this.#failure;
    const failing = failure && (this.#lastFailed || (failure.repeated && now - failure.at < REPEAT_WINDOW_MS));
    if (now - this.#aliveAt > stallAfterMs) {
      const why = failing ? ` ${failure.reason}` : '';
      return { state: 'stalled', reason: `No receive has succeeded for over ${formatDuration(stallAfterMs)}.${why}` };
    }
    return failing ? { state: 'failing', reason: failure.reason } : undefined;
  }
}
