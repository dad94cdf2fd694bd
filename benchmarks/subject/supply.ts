import { setTimeout as sleep } from 'node:timers/promises';
import { bodyOf, orderAt } from '../orders.ts';
import type { Plan } from '../plan.ts';
import type { Meter } from './meter.ts';

/** Long enough for what a consumer does after its ack to be over before the next message comes. */
const QUIET_MS = 5;

/** Orders made on demand, for the runs with no broker. */
export class Supply {
  readonly #plan: Plan;
  readonly #meter: Meter;
  #position = 0;

  constructor(plan: Plan, meter: Meter) {
    this.#plan = plan;
    this.#meter = meter;
  }

  /** Empty once there are no more. What it gives must be passed to the meter at once. */
  async next(most: number): Promise<Buffer[]> {
    const { load, seed } = this.#plan;
    const single = load.kind === 'one-by-one';
    if (single) {
      do await sleep(QUIET_MS);
      while (this.#meter.inFlight > 0);
    }
    if (this.#meter.over || load.kind === 'idle') return [];
    return Array.from({ length: single ? 1 : most }, () => bodyOf(orderAt(seed, this.#position++)));
  }
}
