import type { Runtime } from '../ports/runtime.ts';
import { Breaker } from './breaker.ts';
import type { ThrottleConfig } from './options.ts';

/** Those who were woken get this long to pass before more are. */
const WAKE_EVERY_MS = 5;

/**
 * Holds one handler's messages back, for its rate limit and its breaker. A message asks to pass with a slot in hand, so
 * that it starts at once, and waits without one, so that it holds up nobody.
 */
export class Throttle {
  readonly breaker: Breaker | undefined;
  readonly #rate: ThrottleConfig['rate'];
  readonly #runtime: Runtime;
  readonly #waiting = new Map<() => void, { readonly tried: boolean }>();
  /** The last starts that the rate allows, as a ring whose oldest is at `#next`. */
  readonly #starts: number[] = [];
  #next = 0;
  #cancel: (() => void) | undefined;

  constructor({ rate, breaker }: ThrottleConfig, runtime: Runtime, onBreaker: () => void) {
    this.#rate = rate;
    this.#runtime = runtime;
    this.breaker =
      breaker &&
      new Breaker(breaker, runtime, () => {
        onBreaker();
        this.#schedule();
      });
  }

  /** `undefined` if it must wait. One that has just been `woken` goes before those that still do. */
  pass(woken: boolean): 'pass' | 'probe' | undefined {
    if ((!woken && this.#waiting.size > 0) || this.breaker?.allowance === 0 || this.#waitMs(0) > 0) return undefined;
    if (this.#rate) {
      this.#starts[this.#next] = this.#runtime.now();
      this.#next = (this.#next + 1) % this.#rate.attempts;
    }
    return this.breaker?.pass() ? 'probe' : 'pass';
  }

  /** Calls back when it is worth asking again, and returns what cancels that. */
  wait(wake: () => void, tried: boolean): () => void {
    this.#waiting.set(wake, { tried });
    this.#schedule();
    return (): void => void this.#waiting.delete(wake);
  }

  close(): void {
    this.#cancel?.();
    this.breaker?.close();
  }

  /** Until the rate allows a start, if `ahead` others go first. */
  #waitMs(ahead: number): number {
    if (!this.#rate) return 0;
    const { attempts, perMs } = this.#rate;
    const startedAt = this.#starts[(this.#next + ahead) % attempts] ?? Number.NEGATIVE_INFINITY;
    return ahead < attempts ? startedAt + perMs - this.#runtime.now() : perMs;
  }

  /** A message that has failed may be bad in itself, so one that has not makes the better probe. */
  #inTurn(): Iterable<() => void> {
    const untried = this.breaker?.tripped && [...this.#waiting].find(([, { tried }]) => !tried);
    return untried ? [untried[0]] : this.#waiting.keys();
  }

  #schedule(): void {
    if (this.#waiting.size === 0 || this.breaker?.allowance === 0) return;
    this.#cancel ??= this.#runtime.after(Math.max(WAKE_EVERY_MS, Math.ceil(this.#waitMs(0))), () => {
      this.#cancel = undefined;
      let woken = 0;
      for (const wake of this.#inTurn()) {
        if (woken === this.breaker?.allowance || this.#waitMs(woken++) > 0) break;
        this.#waiting.delete(wake);
        wake();
      }
      this.#schedule();
    });
  }
}
