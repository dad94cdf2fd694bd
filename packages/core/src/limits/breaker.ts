import type { Runtime } from '../ports/runtime.ts';
import type { ThrottleConfig } from './options.ts';

/**
 * `closed` lets everything pass. Enough failures in a row make it `open` for a pause, in which nothing does. It is then
 * `half-open` until one message goes through, and `probing` until that one has succeeded or failed.
 */
export class Breaker {
  #state: 'closed' | 'open' | 'half-open' | 'probing' = 'closed';
  readonly #config: NonNullable<ThrottleConfig['breaker']>;
  readonly #runtime: Runtime;
  readonly #onChange: () => void;
  #failures = 0;
  #cancel: (() => void) | undefined;

  constructor(config: NonNullable<ThrottleConfig['breaker']>, runtime: Runtime, onChange: () => void) {
    this.#config = config;
    this.#runtime = runtime;
    this.#onChange = onChange;
  }

  /** Whether a failure now would say more of the outage than of the message. */
  get tripped(): boolean {
    return this.#state !== 'closed';
  }

  get open(): boolean {
    return this.#state === 'open';
  }

  /** How many messages may pass. */
  get allowance(): number {
    return { closed: Number.POSITIVE_INFINITY, open: 0, 'half-open': 1, probing: 0 }[this.#state];
  }

  /** Says whether the message that passes is the probe. */
  pass(): boolean {
    if (this.#state !== 'half-open') return false;
    this.#state = 'probing';
    return true;
  }

  /** If the probe showed nothing, as when it was a duplicate, another may go. */
  endProbe(): void {
    if (this.#state === 'probing') this.#become('half-open');
  }

  succeeded(): void {
    this.#failures = 0;
    if (this.#state === 'probing') this.#become('closed');
  }

  failed(): void {
    if (this.#state === 'open' || (this.#state === 'closed' && ++this.#failures < this.#config.failures)) return;
    this.#cancel = this.#runtime.after(this.#config.pauseMs, () => this.#become('half-open'));
    this.#become('open');
  }

  close(): void {
    this.#cancel?.();
  }

  #become(state: 'closed' | 'open' | 'half-open'): void {
    this.#state = state;
    this.#onChange();
  }
}
