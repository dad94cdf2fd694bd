import type { Services } from '../ledger/services.ts';
import type { Traced } from '../observe/tracing.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';
import type { NewEntry, Outbox } from '../ports/ledger/outbox.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { Destinations } from './destinations.ts';
import { entryIds, type Origin } from './entry-ids.ts';
import { outboxIn } from './outbox.ts';

/** Where a worker's handlers can publish. */
export interface Outgoing {
  readonly destinations: Destinations;
  /** The worker's own relay, if it runs one. */
  readonly relay: { nudge(): void } | undefined;
}

/** The attempt whose evidence the entries join. */
interface Author extends Origin {
  readonly snapshot: OperationSnapshot;
  readonly traced: Traced | undefined;
}

/** The outbox that a handler is given. Most add nothing, and then it costs nothing. */
export class LazyOutbox {
  readonly outbox: Outbox;
  #opened: ReturnType<typeof outboxIn> | undefined;

  /** `txFor` gives the transaction that takes an entry. */
  constructor(
    txFor: (entry: NewEntry) => Transaction,
    { ledger, destinations, runtime, tracing }: Services & Outgoing,
    author: Author | undefined,
    isRebuilt: boolean = author?.snapshot.rebuild !== undefined,
  ) {
    const marked = (entry: NewEntry): NewEntry =>
      isRebuilt ? { ...entry, isRebuilt } : (tracing?.create(entry, author?.traced?.context) ?? entry);
    this.outbox = {
      add: (destination, message): Promise<string> => {
        this.#opened ??= outboxIn((entry) => ledger.store.outbox.add(txFor(entry), marked(entry)), {
          destinations,
          // A batch is made up differently each time, so nothing names an entry of the whole of it.
          nextId: author ? entryIds(author) : (): string => runtime.uuid(),
          operationId: author?.snapshot.operationId,
        });
        return this.#opened.add(destination, message);
      },
    };
  }

  get used(): boolean {
    return this.#opened !== undefined;
  }

  /** Waits for the adds that nobody awaited, and rejects if any add has failed. */
  async finished(): Promise<void> {
    await this.#opened?.finished();
  }
}
