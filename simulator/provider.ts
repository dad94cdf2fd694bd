import type { SimulatedProcess } from '../packages/testing/src/crash/simulated-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Charge } from './facts.ts';

/** A request that is older than this when it arrives is dropped. It is what makes `absentAfter` true. */
export const FLIGHT_MS = 300;
/** For how long a key is remembered. */
export const MEMORY_MS = 2_500;

/** A payment provider that keeps the promises its handlers declare, and not one more. */
export class Provider {
  readonly #clock: VirtualClock;
  readonly #onCharge: (charge: Charge) => void;
  readonly #chargedAt = new Map<string, number>();
  readonly #failedAt = new Map<string, number>();

  constructor(clock: VirtualClock, onCharge: (charge: Charge) => void) {
    this.#clock = clock;
    this.#onCharge = onCharge;
  }

  /** Whether a request may still arrive although its caller got an error, which the ledger cannot know. */
  expects(fact: string): boolean {
    return this.#clock.now() - (this.#failedAt.get(fact) ?? Number.NEGATIVE_INFINITY) <= FLIGHT_MS;
  }

  async charge(host: SimulatedProcess, request: Omit<Charge, 'atMs'>, deduplicated: boolean): Promise<void> {
    const sentAt = this.#clock.now();
    try {
      await host.call('provider.charge', async () => {
        const now = this.#clock.now();
        if (now - sentAt > FLIGHT_MS) throw new Error('The request is too old.');
        const earlierAt = this.#chargedAt.get(request.providerKey);
        if (deduplicated && earlierAt !== undefined && now - earlierAt <= MEMORY_MS) return;
        this.#chargedAt.set(request.providerKey, now);
        this.#onCharge({ ...request, atMs: now });
      });
    } catch (error) {
      this.#failedAt.set(request.fact, this.#clock.now());
      throw error;
    }
  }

  find(host: SimulatedProcess, key: string): Promise<boolean> {
    return host.call('provider.find', async () => this.#chargedAt.has(key));
  }
}
