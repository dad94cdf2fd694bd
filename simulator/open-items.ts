import type { Facts } from './facts.ts';
import { type HandlerSpec, isExternal, nameOf, operationOf, type Release, relays, subjectOf } from './releases.ts';
import type { CustodyRow } from './rows.ts';
import { isOpen, type Operation } from './tables.ts';

/** Something open that neither the broker nor a worker will take further. */
export type Unheld =
  | { readonly kind: 'row'; readonly row: CustodyRow }
  | { readonly kind: 'operation'; readonly operation: Operation; readonly served: boolean }
  | { readonly kind: 'outbox' };

/** The causes with which a worker puts back a message that its code cannot serve. */
const NOT_SERVED = ['unrouted', 'unknown-fingerprint-version'];

/** Says from the facts alone who holds each open item, given the releases that are running. */
export class OpenItems {
  readonly #facts: Facts;
  readonly #running: readonly Release[];

  constructor(facts: Facts, running: readonly Release[]) {
    this.#facts = facts;
    this.#running = running;
  }

  /** By a description that names the item. Dead letters are among them. */
  unheld(): Map<string, Unheld> {
    const { custody, operations } = this.#facts.tables;
    const items = new Map<string, Unheld>();
    const blockers = [...custody.values()].filter((row) => row.due_at === null && row.holds_followers);
    for (const row of custody.values()) {
      // No worker looks at it until a person has settled the dead letter ahead of it.
      if (row.due_at !== null && blockers.some((head) => this.#follows(row, head))) continue;
      if (!this.#isTaken(row)) items.set(`${row.message_id} in ${row.consumer} (${row.cause})`, { kind: 'row', row });
    }
    for (const operation of operations.values()) {
      if (!isOpen(operation) || this.#hasMessage(operation)) continue;
      const served = this.#running.some((release) => hasWorkflow(release, operation));
      items.set(`${nameOf(operation)}, which has no message`, { kind: 'operation', operation, served });
    }
    if (this.#hasPendingEntries() && !this.#running.some(relays)) items.set('an outbox entry', { kind: 'outbox' });
    return items;
  }

  /** What workers must still do by themselves. */
  owed(): string | undefined {
    const rows = [...this.#facts.tables.custody.values()];
    const relayed = this.#running.some(relays);
    const waits = (row: CustodyRow): boolean =>
      !this.#isTaken(row) || (row.cause === 'unpublished' && !relayed && this.#hasPendingEntries());
    const heads = rows.filter((row) => waits(row) && (row.due_at !== null || row.holds_followers));
    if (rows.some((row) => !waits(row) && !heads.some((head) => this.#follows(row, head))))
      return 'custody rows are still due';
    return relayed && this.#hasPendingEntries() ? 'outbox entries are still pending' : undefined;
  }

  #follows(row: CustodyRow, head: CustodyRow): boolean {
    const [key, headKey] = [row, head].map(({ message_id }) => this.#facts.message(message_id).orderingKey);
    return key !== undefined && key === headKey && row.consumer === head.consumer && head.id < row.id;
  }

  #isTaken(row: CustodyRow): boolean {
    if (row.due_at === null) return false;
    const bound = NOT_SERVED.includes(row.cause) ? this.#facts.tables.operationsOf(row) : [];
    return this.#running.some(
      (release) => release.consumer === row.consumer && bound.every((operation) => this.#serves(release, operation)),
    );
  }

  #serves(release: Release, operation: Operation): boolean {
    const subject = subjectOf(operation);
    if (!subject || release.skips) return !subject && release.skips === true;
    const needsProvider =
      isOpen(operation) && this.#facts.tables.callsOf(operation).some(({ result }) => result !== 'not-applied');
    return this.#reached(release, operation, subject).some(
      (handler) =>
        nameOf(operationOf(handler, subject.orderId)) === nameOf(operation) &&
        handler.versions.includes(operation.fingerprint_version) &&
        (isExternal(handler.type) || !needsProvider),
    );
  }

  /** The handlers by which a message may still come to this operation, given where its list has ended. */
  #reached(
    { handlers }: Release,
    { state }: Operation,
    { step, orderId }: { step: string; orderId: string },
  ): readonly HandlerSpec[] {
    const { sent, tables } = this.#facts;
    const orders = sent.flatMap(({ order }) => (order?.id === orderId ? [order] : []));
    const last = handlers.findIndex((handler) =>
      orders.some((order) => this.#facts.endingAt(handler, order, tables.effects)),
    );
    if (last < 0) return handlers;
    const isNew = (handler: HandlerSpec): boolean => {
      const earlier = tables.operationNamed(operationOf(handler, orderId));
      return earlier === undefined || isOpen(earlier);
    };
    if (handlers[last]?.step === step) return handlers.slice(0, last).some(isNew) ? [] : handlers;
    return ['received', 'reserved', 'terminal-failure'].includes(state) ? handlers.slice(0, last) : handlers;
  }

  #hasMessage(operation: Operation): boolean {
    const facts = this.#facts;
    const orderId = subjectOf(operation)?.orderId;
    return facts.sent.some((message) => {
      if (orderId ? message.order?.id !== orderId : message.id !== operation.key) return false;
      const leadsToIt = (row: CustodyRow): boolean =>
        row.due_at !== null ||
        row.earlier_steps?.includes(operation.id) === true ||
        (row.cause !== 'conflict' && row.operation_id === operation.id);
      return facts.atBroker(message) || facts.tables.rowsOf(message.id).some(leadsToIt);
    });
  }

  #hasPendingEntries(): boolean {
    return [...this.#facts.tables.outbox.values()].some(({ state }) => state === 'pending');
  }
}

function hasWorkflow({ handlers, skips }: Release, { workflow }: Operation): boolean {
  return workflow === 'unrouted' ? skips === true : handlers.some((handler) => handler.workflow === workflow);
}
