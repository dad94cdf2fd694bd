import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Charge, Facts } from './facts.ts';
import type { Judge } from './judge.ts';
import { factOf, subjectOf } from './releases.ts';
import { Backup } from './rewind.ts';
import type { Announcement, CustodyRow, RowChange, TransitionRow } from './rows.ts';

/** Shows each event to the judge, and then adds it to the facts. */
export class Observer {
  readonly #clock: VirtualClock;
  readonly #facts: Facts;
  readonly #judge: Judge;
  #backup: Backup | undefined;

  constructor(clock: VirtualClock, facts: Facts, judge: Judge) {
    this.#clock = clock;
    this.#facts = facts;
    this.#judge = judge;
  }

  announced(announcement: Announcement): void {
    if (announcement.table) this.#committed(announcement);
    else if (announcement.event === 'backed-up') this.#backup = new Backup(this.#facts.tables);
    else this.#restored();
  }

  charged(charge: Charge): void {
    this.#judge.charged(charge);
    this.#facts.charges.push(charge);
  }

  published(entryId: string, fact: string): void {
    this.#judge.published(entryId, fact, this.#clock.now());
    this.#facts.published.add(entryId).add(fact);
  }

  #committed(change: RowChange): void {
    const { tables, skipped } = this.#facts;
    const { table, row, gone } = change;
    this.#judge.committed(change);
    tables.apply(change);
    this.#backup?.compareWith(tables);
    if (table === 'custody') this.#custody(row, gone);
    if (table === 'transitions') this.#intervention(row);
    if (table === 'operations' && row.workflow === 'unrouted' && row.state === 'effect-confirmed') skipped.add(row.key);
  }

  #custody(row: CustodyRow, gone: boolean): void {
    const { removed, passedOver, storedUnder } = this.#facts;
    if (gone) removed.set(row.id, row.message_id);
    if (row.due_at === null && !row.holds_followers) passedOver.add(row.message_id);
    storedUnder.set(row.message_id, (storedUnder.get(row.message_id) ?? new Set()).add(row.consumer));
  }

  #intervention({ kind, reason, operation_id, custody_id }: TransitionRow): void {
    const { tables, removed, discarded, abandoned } = this.#facts;
    const messageId = tables.custody.get(custody_id ?? 0)?.message_id ?? removed.get(custody_id ?? 0);
    if (kind === 'discarded' && messageId) discarded.add(messageId);
    const operation = tables.operations.get(operation_id ?? 0);
    const subject = operation && subjectOf(operation);
    if (subject && reason?.startsWith('abandoned')) abandoned.add(factOf(subject.step, subject.orderId));
  }

  #restored(): void {
    const facts = this.#facts;
    if (!this.#backup) throw new Error('The ledger was restored, and never backed up.');
    const leftSign = facts.scenario.events.some((event) => event.kind === 'restore' && event.from === 'dump');
    facts.rewind = this.#backup.restoredOver(facts.tables, { atMs: this.#clock.now(), leftSign });
    facts.tables = this.#backup.tables;
    this.#backup = undefined;
    // No restore takes no time, and rows that are made after it must not share a moment with those it lost.
    this.#clock.leap(1);
  }
}
