import type { Traced } from '../observe/tracing.ts';
import type { NewEntry, Outbox } from '../ports/ledger/outbox.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { Outgoing, Services } from '../worker/services.ts';
import { outboxIn } from './outbox.ts';

/** The attempt whose evidence the entries join. */
interface Author {
  readonly standing: { readonly operationId: string };
  readonly traced: Traced | undefined;
}

/** The outbox that a handler is given. Most add nothing, and then it costs nothing. */
export class LazyOutbox {
  readonly outbox: Outbox;
  #opened: ReturnType<typeof outboxIn> | undefined;

  /** `txFor` gives the transaction that takes an entry. */
  constructor(
    txFor: (entry: NewEntry) => Transaction,
    { books, destinations, runtime, tracing }: Services & Outgoing,
    author: Author | undefined,
  ) {
    this.outbox = {
      add: (destination, message): Promise<string> => {
        this.#opened ??= outboxIn(
          (entry) => books.store.outbox.add(txFor(entry), tracing?.create(entry, author?.traced?.context) ?? entry),
          {
            destinations,
            runtime,
            operationId: author?.standing.operationId,
          },
        );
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
