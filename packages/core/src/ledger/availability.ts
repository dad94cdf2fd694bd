import { setMaxListeners } from 'node:events';
import { hasCode, messageOf, QuittanceError } from '../errors.ts';
import type { Events } from '../observe/events.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import { safeReason } from '../privacy/reason.ts';
import { backoff, sleep } from '../time/waiting.ts';

const REMINDER_MS = 30_000;

/** Repeats ledger calls until they succeed, and knows the ledger as down for as long as one is being repeated. */
export class Availability {
  readonly #runtime: Runtime;
  readonly #log: Logger;
  readonly #events: Events;
  readonly #closing = new AbortController();
  readonly #onRecovery: Array<() => void> = [];
  #failingCalls = 0;
  #downSince = 0;
  #reason = '';
  #reportedAt = Number.NEGATIVE_INFINITY;

  constructor(runtime: Runtime, log: Logger, events: Events) {
    this.#events = events;
    this.#runtime = runtime;
    this.#log = log;
    setMaxListeners(0, this.#closing.signal);
  }

  get down(): boolean {
    return this.#failingCalls > 0;
  }

  /** Why it is down, while it is. */
  get reason(): string | undefined {
    return this.down ? this.#reason : undefined;
  }

  get downForMs(): number {
    return this.down ? this.#runtime.now() - this.#downSince : 0;
  }

  onRecovery(listener: () => void): void {
    this.#onRecovery.push(listener);
  }

  /** Rejects only after `close`, or when the ledger answers that the operation is gone. */
  async persist<T>(call: () => Promise<T>): Promise<T> {
    let failures = 0;
    while (!this.#closing.signal.aborted) {
      try {
        const result = await call();
        if (failures > 0) this.#recovered();
        return result;
      } catch (error) {
        if (hasCode(error, 'FENCED')) {
          if (failures > 0) this.#recovered();
          throw error;
        }
        this.#reason = safeReason(messageOf(error), {});
        if (failures++ === 0 && this.#failingCalls++ === 0) {
          this.#downSince = this.#runtime.now();
          this.#events.emit('ledger-down', { reason: this.#reason });
        }
        this.#report();
        await sleep(this.#runtime, backoff(this.#runtime, failures, 50, 2_000), this.#closing.signal);
      }
    }
    throw new QuittanceError('STOPPING', 'The worker stopped before the ledger could be written.');
  }

  close(): void {
    this.#closing.abort();
  }

  #report(): void {
    if (this.#runtime.now() - this.#reportedAt < REMINDER_MS) return;
    this.#reportedAt = this.#runtime.now();
    this.#log.error({ reason: this.#reason }, 'the ledger is unavailable; intake is paused');
  }

  #recovered(): void {
    if (--this.#failingCalls > 0) return;
    this.#reportedAt = Number.NEGATIVE_INFINITY;
    const downMs = Math.round(this.#runtime.now() - this.#downSince);
    this.#log.info({ downMs }, 'the ledger is back');
    this.#events.emit('ledger-up', { downMs });
    for (const listener of this.#onRecovery) listener();
  }
}
