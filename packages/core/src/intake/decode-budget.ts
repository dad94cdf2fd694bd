import type { InFlight } from '../delivery/in-flight.ts';

/** Its text, its decoded value, its canonical form and the statements made from it, until each has been collected. */
const MEMORY_PER_DECODED_BYTE = 12;
/** Less would save nothing beside what a process needs in any case. */
const LEAST_BYTES = 4 * 1024 * 1024;

/** Bounds the bytes of the messages that a consumer has decoded at one time. The rest wait as they came, in order. */
export class DecodeBudget {
  readonly bytes: number;
  readonly #waiting = new Map<InFlight, (granted: true) => void>();
  #used = 0;

  constructor(bufferBytes: number) {
    this.bytes = Math.max(bufferBytes / MEMORY_PER_DECODED_BYTE, LEAST_BYTES);
  }

  /** Gives `undefined` if the delivery is cancelled first. A message that is too large for the budget has it alone. */
  take(inFlight: InFlight): true | Promise<true | undefined> {
    if (this.#waiting.size === 0 && this.#tryTake(inFlight)) return true;
    return inFlight.wait<true>((grant) => {
      this.#waiting.set(inFlight, grant);
      return (): void => {
        this.#waiting.delete(inFlight);
        this.#advance();
      };
    });
  }

  giveBack({ bytes }: InFlight): void {
    this.#used -= bytes;
    if (this.#waiting.size > 0) this.#advance();
  }

  #advance(): void {
    for (const [inFlight, grant] of this.#waiting) {
      if (!this.#tryTake(inFlight)) return;
      this.#waiting.delete(inFlight);
      grant(true);
    }
  }

  #tryTake({ bytes }: InFlight): boolean {
    if (this.#used > 0 && this.#used + bytes > this.bytes) return false;
    this.#used += bytes;
    return true;
  }
}
