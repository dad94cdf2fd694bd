import type { Feed } from '../intake/feed.ts';
import type { ConsumerHealth } from '../observe/health.ts';
import type { Ailment } from '../observe/vitals.ts';
import { formatDuration } from '../options/duration.ts';
import type { Pause } from '../ports/ledger/overview.ts';
import type { Pipeline } from './services.ts';

/** Whether a consumer may take messages, and whether it is getting anywhere. */
export class Condition {
  readonly #pipeline: Pipeline;
  readonly #feeds: readonly Feed[];
  #pause: Pause | undefined;
  #tripped = false;
  #movedAt: number;

  constructor(pipeline: Pipeline, feeds: readonly Feed[]) {
    this.#pipeline = pipeline;
    this.#feeds = feeds;
    this.#movedAt = pipeline.runtime.now();
    pipeline.books.availability.onRecovery(() => this.#review());
  }

  /** A delivery has come, so there was room for it. */
  moved(): void {
    this.#movedAt = this.#pipeline.runtime.now();
  }

  /** Says whether it has changed anything. */
  obey(pauses: readonly Pause[]): boolean {
    const { config } = this.#pipeline;
    const pause = pauses.find(({ kind, name }) =>
      kind === 'consumer' ? name === config.name : config.handlers.some(({ policy }) => policy.workflow === name),
    );
    const changed = (pause === undefined) !== (this.#pause === undefined);
    this.#pause = pause;
    if (!changed) return false;
    this.#announce(pause !== undefined, 'person');
    this.#review();
    return true;
  }

  breakerMoved(): void {
    const tripped = this.#pipeline.steps.some(({ valve }) => valve?.breaker?.tripped);
    if (tripped !== this.#tripped) this.#announce(tripped, 'breaker');
    this.#tripped = tripped;
    this.#review();
  }

  health(stallAfterMs: number): ConsumerHealth {
    const { config, room } = this.#pipeline;
    const known = { name: config.name, held: room.held.size };
    if (this.#pause) return { ...known, state: 'paused', reason: `${this.#pause.by}: ${this.#pause.reason}` };
    const well = this.#tripped
      ? ({ state: 'breaker-open', reason: 'A handler keeps failing.' } as const)
      : ({ state: 'consuming', reason: undefined } as const);
    return { ...known, ...(this.#ailment(stallAfterMs) ?? well) };
  }

  #ailment(stallAfterMs: number): Ailment | undefined {
    const { config, room, books, runtime } = this.#pipeline;
    if (books.availability.down) return undefined;
    if (room.free > 0 && !room.stocked) {
      // A restart would not mend the ledger, so custody's feed can fail but never stall.
      const limitOf = ({ via }: Feed): number => (via === 'broker' ? stallAfterMs : Number.POSITIVE_INFINITY);
      return this.#feeds.map((feed) => feed.vitals.ailment(limitOf(feed))).find(Boolean);
    }
    const longestMs = config.handlers.reduce(
      (sum, { policy }) => sum + policy.retry.attempts * policy.lease.capMs,
      stallAfterMs + (config.valve.rate?.perMs ?? 0) + (config.valve.breaker?.pauseMs ?? 0),
    );
    if (runtime.now() - this.#movedAt <= longestMs) return undefined;
    return {
      state: 'stalled',
      reason: `It is full, and no message has left it for over ${formatDuration(longestMs)}.`,
    };
  }

  /** Intake goes on between a breaker's pauses, or bad messages alone could keep it open. */
  #review(): void {
    const { room, steps } = this.#pipeline;
    this.moved();
    for (const { vitals } of this.#feeds) vitals.excuse();
    room.setShut(this.#pause !== undefined || steps.some(({ valve }) => valve?.breaker?.resting));
  }

  #announce(paused: boolean, by: 'person' | 'breaker'): void {
    const { log, events, config } = this.#pipeline;
    log[paused ? 'warn' : 'info']({ by }, paused ? 'intake is paused' : 'the pause has ended');
    events.emit(paused ? 'paused' : 'resumed', { consumer: config.name, by });
  }
}
