import type { SimulatedProcess } from '../packages/testing/src/crash/simulated-process.ts';
import type { Chance } from '../packages/testing/src/simulation/chance.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Charge } from './facts.ts';
import type { Behaviour } from './scenario.ts';

/** A request that is older than this when it arrives is dropped. It is what makes `absentAfter` true. */
export const FLIGHT_MS = 300;
/** For how long a key is remembered. */
export const MEMORY_MS = 2_500;

export type Status = 'succeeded' | 'processing' | 'declined';

export interface ChargeRequest extends Omit<Charge, 'atMs' | 'isFinal'> {
  readonly behaviour: Behaviour;
  readonly deduplicated: boolean;
  /** Delivers the result of a payment that was processing, as a webhook would. */
  notify(status: Exclude<Status, 'processing'>): void;
}

interface Payment {
  readonly atMs: number;
  readonly endsAtMs: number;
  readonly ending: Exclude<Status, 'processing'>;
}

/** A payment provider that keeps the promises its handlers declare, and not one more. */
export class Provider {
  readonly #clock: VirtualClock;
  readonly #chance: Chance;
  readonly #onCharge: (charge: Charge) => void;
  readonly #payments = new Map<string, Payment>();
  readonly #failedAt = new Map<string, number>();
  /** By business fact, the key under which an error is replayed. */
  readonly #spoiledKeys = new Map<string, string>();

  constructor(clock: VirtualClock, chance: Chance, onCharge: (charge: Charge) => void) {
    this.#clock = clock;
    this.#chance = chance;
    this.#onCharge = onCharge;
  }

  /** Whether a request may still arrive although its caller got an error, which the ledger cannot know. */
  expects(fact: string): boolean {
    return this.#clock.now() - (this.#failedAt.get(fact) ?? Number.NEGATIVE_INFINITY) <= FLIGHT_MS;
  }

  replaysError(key: string): boolean {
    return [...this.#spoiledKeys.values()].includes(key);
  }

  async charge(host: SimulatedProcess, request: ChargeRequest): Promise<Status> {
    const sentAt = this.#clock.now();
    try {
      return await host.call('provider.charge', async () => {
        if (this.#clock.now() - sentAt > FLIGHT_MS) throw new Error('The request is too old.');
        return this.#statusOf(this.#take(request));
      });
    } catch (error) {
      this.#failedAt.set(request.fact, this.#clock.now());
      throw error;
    }
  }

  find(host: SimulatedProcess, key: string): Promise<Status | undefined> {
    return host.call('provider.find', async () => {
      const payment = this.#payments.get(key);
      return payment && this.#statusOf(payment);
    });
  }

  #take({ behaviour, deduplicated, notify, ...request }: ChargeRequest): Payment {
    const { fact, providerKey } = request;
    const atMs = this.#clock.now();
    if (behaviour === 'stored-error' && !this.#spoiledKeys.has(fact)) this.#spoiledKeys.set(fact, providerKey);
    if (this.replaysError(providerKey)) throw new Error('The provider replays its error.');
    const earlier = this.#payments.get(providerKey);
    if (deduplicated && earlier && atMs - earlier.atMs <= MEMORY_MS) return earlier;

    const takesMs = behaviour.startsWith('pends') ? this.#chance.oneOf([1, 150, 800, 3_000]) : 0;
    const ending = behaviour === 'declined' || behaviour === 'pends-then-fails' ? 'declined' : 'succeeded';
    const payment = { atMs, endsAtMs: atMs + takesMs, ending } as const;
    this.#payments.set(providerKey, payment);
    if (ending === 'succeeded')
      this.#onCharge({ ...request, atMs, isFinal: () => this.#statusOf(payment) !== 'processing' });
    const notices = takesMs > 0 ? this.#chance.oneOf([[], [0], [0], [0, 400]]) : [];
    for (const lateMs of notices) this.#clock.after(takesMs + lateMs, () => notify(ending));
    return payment;
  }

  #statusOf({ endsAtMs, ending }: Payment): Status {
    return this.#clock.now() < endsAtMs ? 'processing' : ending;
  }
}
