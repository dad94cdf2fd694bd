import type { Outbox } from '../ports/ledger/outbox.ts';
import type { Statement, Transaction } from '../ports/ledger/transaction.ts';
import type { RetryLater } from './answers.ts';
import type { HandlerContext, InTransaction } from './context.ts';
import type { Skipped } from './skipped.ts';

/** What `writes` is given. What it adds to `outbox` commits with its statements. */
export type WritesContext = HandlerContext & { readonly outbox: Outbox };

/** One statement: as `tx.query` takes it, as Drizzle's `toSQL()` gives it, or as Kysely's `compile()` does. */
type Written =
  | Statement
  | { readonly sql: string; readonly params: readonly unknown[] }
  | { readonly sql: string; readonly parameters: readonly unknown[] };

/** What `writes` returns. Nothing at all is allowed only where it has added to the outbox. */
export type Writes = Written | readonly Written[] | Skipped | RetryLater | undefined;

/** What `runBatch` knows of one of its messages. */
export interface BatchMember extends Pick<HandlerContext, 'delivery' | 'fence' | 'attemptNumber' | 'log' | 'results'> {
  /** Its entries are part of this message's evidence, and `ackAfter: 'publication'` waits for them. */
  readonly outbox: Outbox;
}

/** What `runBatch` is given. */
export interface BatchContext<Tx = Transaction> extends Pick<HandlerContext, 'signal' | 'log'>, InTransaction<Tx> {
  /** For entries that belong to the batch, and to none of its messages. */
  readonly outbox: Outbox;
  /** One for each payload, in the same order. */
  readonly members: readonly BatchMember[];
  /** Says that work is advancing. */
  progress(): void;
}
