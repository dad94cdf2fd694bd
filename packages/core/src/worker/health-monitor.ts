import type { Outages } from '../ledger/availability.ts';
import type { ConsumerHealth } from '../observe/health.ts';
import type { HealthProblem } from '../observe/receive-health.ts';
import { formatDuration } from '../options/duration.ts';
import type { Pause } from '../ports/ledger/overview.ts';
import type { ConsumerParts } from '../process/consumer-parts.ts';
import type { Feed } from '../process/feed.ts';

/** Whether a consumer may take messages, and whether it is getting anywhere. */
export class HealthMonitor {
  readonly #parts: ConsumerParts;
  readonly #feeds: readonly Feed[];
  readonly #ledger: Outages;
  #pause: Pause | undefined;
  #tripped = false;
  #movedAt: number;

  constructor(parts: ConsumerParts, feeds: readonly Feed[], ledger: Outages) {
    this.#ledger = ledger;
    this.#parts = parts;
    this.#feeds = feeds;
    this.#movedAt = parts.runtime.now();
    ledger.onRecovery(() => this.#review());
  }

  /** A delivery has come, so there was room for it. */
  moved(): void {
    this.#movedAt = this.#parts.runtime.now();
  }

  /** Says whether it has changed anything. */
  applyPauses(pauses: readonly Pause[]): boolean {
    const { config } = this.#parts;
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
    const tripped = this.#parts.steps.some(({ throttle }) => throttle?.breaker?.tripped);
    if (tripped !== this.#tripped) this.#announce(tripped, 'breaker');
    this.#tripped = tripped;
    this.#review();
  }

  health(stallAfterMs: number): ConsumerHealth {
    const { config, buffer } = this.#parts;
    const known = { name: config.name, held: buffer.size };
    if (this.#pause) return { ...known, state: 'paused', reason: `${this.#pause.by}: ${this.#pause.reason}` };
    return { ...known, ...(this.#problem(stallAfterMs) ?? this.#pace()) };
  }

  #pace(): Pick<ConsumerHealth, 'state' | 'reason'> {
    if (this.#tripped) return { state: 'breaker-open', reason: 'A handler keeps failing.' };
    if (!this.#parts.slots.isIsolating()) return { state: 'consuming', reason: undefined };
    return {
      state: 'isolating',
      reason: 'Messages whose leases keep expiring, as in a crash, are being retried in small groups, or alone.',
    };
  }

  #problem(stallAfterMs: number): HealthProblem | undefined {
    const { config, buffer, runtime } = this.#parts;
    if (this.#ledger.down) return undefined;
    const hasRoom = buffer.free > 0 && !buffer.hasBacklog;
    // A feed with no room has good reason to bring nothing. Custody's never stalls, as no restart would mend the ledger.
    const limitOf = ({ via }: Feed): number => (via === 'broker' && hasRoom ? stallAfterMs : Number.POSITIVE_INFINITY);
    const asked = this.#feeds.filter(({ via, availability }) => (hasRoom || via === 'custody') && !availability.down);
    const problem = asked.map((feed) => feed.health.problem(limitOf(feed))).find(Boolean);
    if (hasRoom) return problem;
    const longestMs = config.handlers.reduce(
      (sum, { policy }) => sum + policy.retry.attempts * policy.lease.capMs,
      stallAfterMs + (config.throttle.rate?.perMs ?? 0) + (config.throttle.breaker?.pauseMs ?? 0),
    );
    if (runtime.now() - this.#movedAt <= longestMs) return problem;
    return {
      state: 'stalled',
      reason: `It is full, and no message has left it for over ${formatDuration(longestMs)}.`,
    };
  }

  /** Intake goes on between a breaker's pauses, or bad messages alone could keep it open. */
  #review(): void {
    const { buffer, steps } = this.#parts;
    this.moved();
    for (const { health } of this.#feeds) health.resetStallTimer();
    buffer.setPaused(this.#pause !== undefined || steps.some(({ throttle }) => throttle?.breaker?.open));
  }

  #announce(paused: boolean, by: 'person' | 'breaker'): void {
    const { log, events, config } = this.#parts;
    log[paused ? 'warn' : 'info']({ by }, paused ? 'intake is paused' : 'the pause has ended');
    events.emit(paused ? 'paused' : 'resumed', { consumer: config.name, by });
  }
}
