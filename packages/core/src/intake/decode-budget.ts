import type { InFlight } from '../delivery/in-flight.ts';

/** Its text, its decoded value, its canonical form and the statements made from it, until each has been collected. */
const MEMORY_PER_DECODED_BYTE = 12;
/** Less would save nothing beside what a process needs in any case. */
const LEAST_BYTES = 4 * 1024 * 1024;

/**
 * Bounds the bytes of the messages that a consumer has decoded at one time. Whatever fits goes on, even past a larger
 * message that waits. Those that do not fit take turns at one place beyond the budget, so none waits for ever.
 */
export class DecodeBudget {
  readonly bytes: number;
  readonly #waiting = new Map<InFlight, (granted: true) => void>();
  #used = 0;
  #beyond: InFlight | undefined;

  constructor(bufferBytes: number) {
    this.bytes = Math.max(bufferBytes / MEMORY_PER_DECODED_BYTE, LEAST_BYTES);
  }

  /** Gives `undefined` if the delivery is cancelled first. */
  take(inFlight: InFlight): true | Promise<true | undefined> {
    if (this.#tryTake(inFlight)) return true;
    return inFlight.wait<true>((grant) => {
      this.#waiting.set(inFlight, grant);
      return (): void => void this.#waiting.delete(inFlight);
    });
  }

  giveBack(inFlight: InFlight): void {
    if (this.#beyond === inFlight) this.#beyond = undefined;
    else this.#used -= inFlight.bytes;
    for (const [next, grant] of this.#waiting) {
      if (!this.#tryTake(next)) continue;
      this.#waiting.delete(next);
      grant(true);
    }
  }

  #tryTake(inFlight: InFlight): boolean {
    if (this.#used + inFlight.bytes <= this.bytes) this.#used += inFlight.bytes;
    else if (this.#beyond) return false;
    else this.#beyond = inFlight;
    return true;
  }
}
