import { type CustodyEntry, type Ledger, QuittanceError } from 'quittance';
import { type Facts, nameOf } from './facts.ts';
import type { Provider } from './provider.ts';
import type { Order } from './scenario.ts';

const SIGNED = { by: 'the simulator', reason: 'It knows what happened.' };

/** An operator who knows the truth and tells it, but may act at the worst moment. */
export class Person {
  /** How many rounds are under way. */
  busy = 0;
  readonly #ledger: Ledger;
  readonly #facts: Facts;
  readonly #provider: Provider;
  readonly #note: (line: string) => void;

  constructor(ledger: Ledger, facts: Facts, provider: Provider, note: (line: string) => void) {
    this.#ledger = ledger;
    this.#facts = facts;
    this.#provider = provider;
    this.#note = note;
  }

  /** Acts once on each message in custody that a person can do something about, even while workers are at it. */
  async makeRound(): Promise<void> {
    this.busy++;
    for (const entry of await this.#ledger.custody()) await this.#actOn(entry);
    this.busy--;
  }

  async #actOn(entry: CustodyEntry): Promise<void> {
    const { id, order } = this.#facts.parcel(entry.messageId);
    if (entry.cause === 'indeterminate' && entry.operation) return this.#resolve(entry.operation);
    if (entry.dueAt) return;
    const gapHidesEffect = entry.cause === 'retention-gap' && order && this.#hasPrunedEffect(order);
    const hopeless = !order || order.quirk === 'always-fails' || entry.cause === 'conflict' || gapHidesEffect;
    this.#note(`a person ${hopeless ? 'discards' : 'redrives'} ${id} (${entry.cause})`);
    if (!hopeless) return void (await this.#ledger.redrive(entry, SIGNED));
    const before = this.#facts.discarded.has(id);
    this.#facts.discarded.add(id);
    if (!(await this.#ledger.discard(entry, SIGNED)) && !before) this.#facts.discarded.delete(id);
  }

  async #resolve(operation: { readonly workflow: string; readonly key: string }): Promise<void> {
    const name = nameOf(operation);
    const happened = this.#facts.charged.has(name);
    if (!happened && this.#provider.expects(name)) return;
    this.#note(`a person says that ${name} ${happened ? 'happened' : 'did not happen'}`);
    const verdict = happened
      ? ({ outcome: 'happened', effectId: name } as const)
      : ({ outcome: 'not-happened' } as const);
    await this.#ledger.resolve(operation, { ...verdict, ...SIGNED }).catch((error: unknown) => {
      if (!(error instanceof QuittanceError && error.code === 'NOT_INDETERMINATE')) throw error;
    });
  }

  #hasPrunedEffect({ id: key }: Order): boolean {
    const { scenario, effects, charged, operations } = this.#facts;
    const names = scenario.shapes.map((workflow) => nameOf({ workflow, key }));
    return names.some((name) => (effects.has(name) || charged.has(name)) && !operations.has(name));
  }
}
