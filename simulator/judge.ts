import { checkBlame, checkDeadLetters } from './blame.ts';
import { checkFailed, checkNotEnded } from './endings.ts';
import { isNewWork, mayBePassed, wasForgotten, wasPrunedUnderAnotherName } from './excuses.ts';
import type { Attempt, Charge, Facts } from './facts.ts';
import { factOf, type HandlerType, isExternal, nameOf, type Release, subjectOf } from './releases.ts';
import type { CallRow, EffectRow, OperationRow, RowChange } from './rows.ts';
import type { Message } from './scenario.ts';
import { isOpen } from './tables.ts';
import type { Verdict } from './verdict.ts';

const CONFIRMED = ['effect-confirmed', 'ack-pending', 'acknowledged'];

/** Holds each event against the promises, at the moment it happens and before the facts include it. */
export class Judge {
  readonly #facts: Facts;
  readonly #verdict: Verdict;
  readonly #writers = new WeakMap<EffectRow, Attempt>();
  /** Messages whose custody row went in this step. */
  readonly #removed: Message[] = [];
  /** The operations that workers have changed in this step. */
  readonly #changed = new Map<number | null, OperationRow>();
  /** Those that a person has, whose record may come before or after the change that it explains. */
  readonly #decided = new Set<number | null>();
  /** Stored messages that have started again in this step, by the operation's id. Its transaction may yet undo it. */
  readonly #restarted = new Map<number, string>();

  constructor(facts: Facts, verdict: Verdict) {
    this.#facts = facts;
    this.#verdict = verdict;
  }

  committed({ table, gone, row }: RowChange): void {
    if (table === 'custody' && gone) this.#removed.push(this.#facts.message(row.message_id));
    if (gone) return;
    if (table === 'effects') this.#effect(row);
    else if (table === 'operations') this.#operation(row);
    else if (table === 'calls') this.#call(row);
    else if (table === 'transitions') this.#decided.add(row.operation_id);
  }

  /** An ack has reached the broker, which may yet refuse it. */
  ackArrived(message: Message, release: Release, receivedAt: number): void {
    const facts = this.#facts;
    if (facts.inCustody(message)) return;
    const { rewind } = facts;
    const mayRestOnLostCommits = rewind !== undefined && receivedAt <= rewind.atMs;
    if (mayRestOnLostCommits && rewind.lostMessages.has(message.id)) return;
    const effects = mayRestOnLostCommits ? facts.everCommitted() : facts.tables.effects;
    // Another release may have finished it from custody while this ack was on its way.
    const judges = facts.storedUnder.has(message.id) ? [...facts.deployed] : [release];
    const proven = facts.isGivenUp(message) || judges.some((judged) => facts.isDone(message, judged, effects));
    this.#verdict.require(proven, 'no ack without evidence', `${message.id} was acked`);
    this.#checkChargesKept(message, receivedAt);
  }

  charged(charge: Charge): void {
    const facts = this.#facts;
    for (const first of facts.charges.filter(({ fact }) => fact === charge.fact)) {
      const excused =
        isNewWork(first, charge) ||
        wasForgotten(first, charge, facts) ||
        wasPrunedUnderAnotherName(first, charge, facts);
      this.#verdict.require(excused, 'no doubled effect', `${charge.fact} was charged twice`);
    }
    this.#checkNotWritten(charge, `${charge.fact} was written, and then charged`, (type) => !isExternal(type));
    checkNotEnded(charge, facts, this.#verdict);
    this.#checkOrder(charge);
  }

  published(entryId: string, fact: string, atMs: number): void {
    const { tables, published, rewind, notBefore } = this.#facts;
    this.#verdict.require(atMs >= (notBefore.get(fact) ?? 0), 'order per key', `${fact} was published before its time`);
    const line = tables.outbox.get(entryId)?.ordering_hash;
    const committed = tables.outbox.has(entryId) || rewind?.lostEntries.has(entryId) === true;
    this.#verdict.require(committed, 'no fenced commit', `${fact} published an entry that never committed`);
    for (const earlier of tables.outbox.values()) {
      if (earlier.id === entryId || !line) break;
      const inOrder = earlier.ordering_hash !== line || published.has(earlier.id);
      this.#verdict.require(inOrder, 'order per key', `${fact} was published ahead of an earlier entry`);
    }
  }

  /** The chain of responsibility, which must hold at every instant. */
  afterStep(): void {
    const facts = this.#facts;
    const promise = 'somebody would retry every message';
    for (const message of facts.sent) {
      if (!facts.acked.has(message.id) || facts.inCustody(message) || facts.isOver(message)) continue;
      this.#verdict.require(false, promise, `${message.id} is unfinished, and nobody has it`);
    }
    for (const { id, state } of facts.tables.outbox.values()) {
      if (state === 'pending' || facts.published.has(id)) continue;
      this.#verdict.require(false, promise, `an outbox entry is ${state}, and was never sent`);
    }
    for (const [id, operation] of this.#changed)
      if (!this.#decided.has(id)) checkBlame(operation, facts, this.#verdict);
    for (const [id, detail] of this.#restarted)
      this.#verdict.require(!facts.tables.operations.has(id), 'open work keeps its operation', detail);
    for (const ofStep of [this.#changed, this.#decided, this.#restarted]) ofStep.clear();
    checkDeadLetters(facts, this.#verdict);
    for (const message of this.#removed.splice(0)) {
      if (!facts.atBroker(message) && !facts.inCustody(message)) this.#checkChargesKept(message, Infinity);
    }
  }

  /** A loss can be known from a sign in the ledger, or by a worker that made a lost call and has lived on. */
  checkLossReported(survivors: readonly string[]): void {
    const facts = this.#facts;
    const { rewind, charges, toldOfLoss } = facts;
    if (!rewind) return;
    const witnessed = charges.some(
      (charge) => charge.atMs < rewind.atMs && facts.isCallLost(charge) && survivors.includes(charge.process),
    );
    this.#verdict.require(
      toldOfLoss || !(rewind.leftSign || witnessed),
      'lost commits are reported',
      'nobody was told',
    );
  }

  /** The last copy of a message may not go while a charge that it made is still to be recorded. */
  #checkChargesKept(message: Message, knownBefore: number): void {
    const facts = this.#facts;
    const isCopy = ({ id, order }: Message): boolean =>
      id !== message.id && order?.id === message.order?.id && order?.amount === message.order?.amount;
    if (facts.sent.some((other) => isCopy(other) && (facts.atBroker(other) || facts.inCustody(other)))) return;
    for (const charge of facts.charges) {
      const { fact, messageId, atMs } = charge;
      if (messageId !== message.id || atMs >= knownBefore) continue;
      const settled = facts.everCommitted().some((effect) => effect.fact === fact) || facts.abandoned.has(fact);
      const kept = settled || facts.isCallLost(charge);
      this.#verdict.require(kept, 'open work keeps its operation', `${message.id} is gone, with ${fact} unrecorded`);
    }
  }

  /** It is announced ahead of its own confirmation, so the operation is still as the commit found it. */
  #effect(effect: EffectRow): void {
    const facts = this.#facts;
    const { fact, name, fence } = effect;
    const operation = facts.tables.operationNamed(name);
    const attempt = { fact, name, messageId: effect.message_id, names: operation?.names ?? new Set([name]) };
    this.#writers.set(effect, attempt);
    this.#checkNotWritten(attempt, `${fact} was written twice`, () => true);
    this.#verdict.require(
      operation?.state === 'reserved' && operation.fence === fence,
      'no fenced commit',
      `${name} was written under fence ${fence}, while it was ${operation?.state} at ${operation?.fence}`,
    );
    if (effect.ending === 'handled' || effect.ending === 'unhandled') {
      checkFailed(attempt, facts, this.#verdict);
      return;
    }
    checkNotEnded(attempt, facts, this.#verdict);
    const charges = facts.charges.filter((charge) => charge.fact === fact);
    if (isExternal(effect.type as HandlerType)) {
      const claim = `${fact} was recorded, and never charged`;
      this.#verdict.require(
        charges.some((charge) => charge.isFinal()),
        'evidence claims only what happened',
        claim,
      );
    } else {
      const excused = charges.every((charge) => isNewWork(charge, attempt));
      this.#verdict.require(excused, 'no doubled effect', `${fact} was charged, and then written`);
    }
    this.#checkOrder(attempt);
  }

  #checkNotWritten(second: Attempt, detail: string, counts: (type: HandlerType) => boolean): void {
    for (const effect of this.#facts.tables.effects) {
      const first = this.#writers.get(effect);
      if (first?.fact !== second.fact || !counts(effect.type as HandlerType)) continue;
      this.#verdict.require(isNewWork(first, second), 'no doubled effect', detail);
    }
  }

  #checkOrder({ fact, messageId }: Attempt): void {
    const facts = this.#facts;
    const orderId = facts.message(messageId).order?.id;
    const first = facts.sent.find(({ order }) => order?.id === orderId);
    for (const earlier of facts.sent) {
      if (earlier === first || first?.orderingKey === undefined) break;
      if (earlier.orderingKey !== first.orderingKey || mayBePassed(earlier, facts)) continue;
      this.#verdict.require(facts.isOver(earlier), 'order per key', `${fact} took effect ahead of ${earlier.id}`);
    }
  }

  #operation(operation: OperationRow): void {
    const facts = this.#facts;
    const { tables, sent, acked, removed } = facts;
    const before = tables.operations.get(operation.id);
    if (before?.state !== operation.state || before.attempts !== operation.attempts)
      this.#changed.set(operation.id, operation);
    if (!before && operation.via === 'custody') this.#checkBinding(operation);
    const subject = subjectOf(operation);
    if (!subject) return;
    const fact = factOf(subject.step, subject.orderId);
    const claim = `${nameOf(operation)} is ${operation.state}`;
    const messages = sent.filter(({ order }) => order?.id === subject.orderId);
    if (CONFIRMED.includes(operation.state)) {
      const happened = tables.effects.some((effect) => effect.fact === fact);
      this.#verdict.require(happened, 'evidence claims only what happened', claim);
    }

    if (operation.state !== 'acknowledged') return;
    const settled = messages.some(({ id }) => acked.has(id) || [...removed.values()].includes(id));
    // Custody confirms that it no longer has the message, which is as true if a restore took the row.
    const isGone = facts.rewind !== undefined && operation.via === 'custody' && !tables.rowsOf(operation.message_id)[0];
    this.#verdict.require(settled || isGone, 'evidence claims only what happened', claim);
  }

  /** A stored message may not start again as new work, or be skipped, while it is bound to an operation. */
  #checkBinding(created: OperationRow): void {
    const { tables } = this.#facts;
    const step = subjectOf(created)?.step;
    const rows = tables.rowsOf(created.message_id);
    const isBound = rows.map((row) =>
      tables.operationsOf(row).some((bound) => (step ? subjectOf(bound)?.step === step : isOpen(bound))),
    );
    if (rows.length > 0 && !isBound.includes(false))
      this.#restarted.set(created.id, `${created.message_id} started again as ${nameOf(created)}`);
  }

  /** The provider's id for a charge is its business fact. */
  #call({ operation_id, fence, result, effect_id }: CallRow): void {
    const { tables } = this.#facts;
    const operation = tables.operations.get(operation_id);
    const calls = operation ? tables.callsOf(operation) : [];
    if (operation && result === null && !calls.some((call) => call.fence === fence)) {
      const isPending = calls.some((call) => call.pending_id !== null && call.result === null);
      this.#verdict.require(!isPending, 'no doubled effect', `${nameOf(operation)} was called while it was pending`);
    }
    const subject = operation && subjectOf(operation);
    if (!subject || effect_id === null) return;
    const own = effect_id === factOf(subject.step, subject.orderId);
    const detail = `the result of ${effect_id} landed on ${nameOf(operation)}`;
    this.#verdict.require(own, 'evidence claims only what happened', detail);
  }
}
