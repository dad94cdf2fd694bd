import type { InjectedFault } from './faults.ts';
import { factOf, failureOf, type HandlerSpec, type HandlerType, type Release, usesOutbox } from './releases.ts';
import { callId, type Rewind } from './rewind.ts';
import type { EffectRow } from './rows.ts';
import type { Message, Order, Scenario } from './scenario.ts';
import { Tables } from './tables.ts';

/** One run of a handler that may make a business fact true. */
export interface Attempt {
  readonly fact: string;
  readonly messageId: string;
  /** The name under which it ran, and all that its operation has had. */
  readonly name: string;
  readonly names: ReadonlySet<string>;
}

export interface Charge extends Attempt {
  readonly process: string;
  readonly fence: number;
  readonly reservedAfterLoss: boolean;
  readonly providerKey: string;
  readonly atMs: number;
  /** Whether the provider is past processing it. */
  isFinal(): boolean;
}

/** What is true of a run so far, as seen from outside the workers. Messages go by their ids. */
export class Facts {
  readonly scenario: Scenario;
  tables: Tables = new Tables();
  /** Set once the ledger has gone back in time. */
  rewind: Rewind | undefined;
  /** Whether the ledger has shown a person that it lost commits. */
  toldOfLoss = false;
  readonly sent: Message[] = [];
  /** Those that have struck so far. */
  readonly faults: InjectedFault[] = [];
  /** How many processes a message has killed. */
  killings = 0;
  /** Every release that has run. */
  readonly deployed: Set<Release> = new Set();
  /** Messages whose ack took effect at the broker. */
  readonly acked: Set<string> = new Set();
  /** Messages that a dead-letter queue outside the ledger has. */
  readonly deadElsewhere: Set<string> = new Set();
  /** Messages that a person gave up. */
  readonly discarded: Set<string> = new Set();
  /** Messages that a route has recorded as skipped. */
  readonly skipped: Set<string> = new Set();
  /** Messages that have been a dead letter in custody which lets its followers pass. */
  readonly passedOver: Set<string> = new Set();
  /** The consumers under whose names each message has been in custody. */
  readonly storedUnder: Map<string, Set<string>> = new Map();
  /** The message of each custody row that has been deleted. */
  readonly removed: Map<number, string> = new Map();
  /** Business facts whose operation a person has abandoned. */
  readonly abandoned: Set<string> = new Set();
  readonly charges: Charge[] = [];
  /** The outbox entries that have reached the broker, by id and by their business fact. */
  readonly published: Set<string> = new Set();

  /** By business fact, the `deliverAt` of its outbox entry. */
  readonly notBefore: Map<string, number> = new Map();

  constructor(scenario: Scenario) {
    this.scenario = scenario;
  }

  message(id: string | undefined): Message {
    const message = this.sent.find((sent) => sent.id === id);
    if (!message) throw new Error(`Nobody sent a message with the id ${id}.`);
    return message;
  }

  /** Those that are committed, and those that were until the ledger went back. */
  everCommitted(): EffectRow[] {
    return [...this.tables.effects, ...(this.rewind?.lostEffects ?? [])];
  }

  isCallLost(charge: Charge): boolean {
    return this.rewind?.lostCalls.has(callId(charge)) ?? false;
  }

  /** Whether a handler has nothing left to do for this very payload. */
  hasEffect({ step, type }: HandlerSpec, order: Order, effects: readonly EffectRow[]): boolean {
    const fact = factOf(step, order.id);
    const awaited = (effect: EffectRow): boolean =>
      type === 'publication' && usesOutbox(effect.type as HandlerType) && !this.published.has(fact);
    return effects.some((effect) => effect.fact === fact && effect.amount === order.amount && !awaited(effect));
  }

  isDone({ id, order }: Message, release: Release, effects: readonly EffectRow[]): boolean {
    if (release.skips) return this.skipped.has(id);
    if (!order) return false;
    for (const handler of release.handlers) {
      const ending = this.endingAt(handler, order, effects);
      if (ending !== 'handled' && !this.hasEffect(handler, order, effects)) return false;
      if (ending) break;
    }
    return true;
  }

  /** How the list has ended at this handler for this very payload, if it has. */
  endingAt({ step }: HandlerSpec, order: Order, effects: readonly EffectRow[]): 'rest' | 'handled' | undefined {
    const facts = [factOf(step, order.id), failureOf(factOf(step, order.id))];
    const endings = effects.filter(({ fact, amount }) => facts.includes(fact) && amount === order.amount);
    return (['handled', 'rest'] as const).find((wanted) => endings.some(({ ending }) => ending === wanted));
  }

  isGivenUp({ id }: Message): boolean {
    return this.discarded.has(id) || this.deadElsewhere.has(id);
  }

  /** Whether no worker owes this message anything more. */
  isOver(message: Message): boolean {
    if (this.isGivenUp(message) || this.rewind?.lostMessages.has(message.id)) return true;
    const effects = this.everCommitted();
    return [...this.deployed].some((release) => this.isDone(message, release, effects));
  }

  atBroker({ id }: Message): boolean {
    return !this.acked.has(id) && !this.deadElsewhere.has(id);
  }

  inCustody({ id }: Message): boolean {
    return this.tables.rowsOf(id).length > 0;
  }
}
