import { messageOf } from '../errors.ts';
import type { Settlement, SettlementResult, Subscription } from '../ports/broker/source.ts';
import type { Runtime } from '../ports/runtime.ts';
import { Batcher } from '../time/batcher.ts';
import { backoff, sleep, withDeadline } from '../time/waiting.ts';
import type { Gated } from './gate.ts';

const SETTLE_DEADLINE_MS = 15_000;
const TRIES = 3;
const NO_RESULT: SettlementResult = { status: 'unknown', reason: 'The adapter gave no result.' };

export type Sendable = Gated | Extract<Settlement, { action: 'release' }>;

/** Sends a subscription's settlements in batches, and repeats those that get no verdict. */
export class Settler {
  readonly #runtime: Runtime;
  readonly #batcher: Batcher<Settlement, SettlementResult>;

  constructor(subscription: Subscription, runtime: Runtime) {
    this.#runtime = runtime;
    this.#batcher = new Batcher(runtime, async (settlements) => {
      try {
        const results = await withDeadline(runtime, SETTLE_DEADLINE_MS, 'settle', subscription.settle(settlements));
        return settlements.map((_, index) => results[index] ?? NO_RESULT);
      } catch (error) {
        return settlements.map((): SettlementResult => ({ status: 'unknown', reason: messageOf(error) }));
      }
    });
  }

  /** Never rejects. Giving up is safe: the broker redelivers, and the evidence answers for the message. */
  async send(settlement: Sendable): Promise<SettlementResult> {
    const first = await this.#batcher.add(settlement);
    if (first.status !== 'unknown') return first;

    for (let tries = 1; tries < TRIES; tries++) {
      await sleep(this.#runtime, backoff(this.#runtime, tries, 100, 1_000));
      const result = await this.#batcher.add(settlement);
      // The first try may have worked, and that would be reason enough to refuse the second.
      if (result.status === 'refused') break;
      if (result.status !== 'unknown') return result;
    }
    return first;
  }
}
