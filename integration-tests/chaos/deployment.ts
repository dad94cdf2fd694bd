import type { Operator } from './operator.ts';
import { firstRelease, type Release } from './protocol.ts';
import type { Rig } from './rig.ts';
import type { Turns } from './turns.ts';

/** Rolls releases out, one worker at a time, and has the operator give open work its new names. No name is used twice. */
export class Deployment {
  readonly #rig: Rig;
  readonly #operator: Operator;
  readonly #turns: Turns;
  #release = firstRelease;
  #count = 0;

  constructor(rig: Rig, operator: Operator, turns: Turns) {
    this.#rig = rig;
    this.#operator = operator;
    this.#turns = turns;
  }

  async roll(change: Partial<Release> = {}): Promise<void> {
    this.#count++;
    this.#release = { ...this.#release, ...change };
    for (const { supervisor } of this.#rig.hosts) {
      await this.#turns.take(supervisor, () => supervisor.deploy(this.#release));
    }
  }

  /** Under traffic, so that both names run at once. */
  async rename(part: 'workflow' | 'tenant'): Promise<void> {
    const { workflow, tenant = '' } = this.#release;
    const name = { [part]: `${part}-${this.#count}` };
    await this.roll(name);
    await this.#operator.move({ workflow, tenant }, name);
  }

  /** Under a pause, since a key's order is kept only within one consumer's custody. */
  async renameConsumer(): Promise<void> {
    const { consumer } = this.#release;
    const name = { consumer: `consumer-${this.#count}` };
    await this.#operator.pause();
    await this.roll(name);
    await this.#operator.move({ consumer }, name);
    await this.#operator.resume();
  }
}
