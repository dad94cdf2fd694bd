import type { Completion } from './calls.ts';
import type { EffectReceipt, Reservation, StoredEffect } from './operation.ts';

export interface QueryResult<Row = Record<string, unknown>> {
  readonly rows: Row[];
  readonly rowCount: number;
}

/** One SQL statement, with `$1`, `$2` and so on standing for its values. */
export interface Statement {
  readonly text: string;
  readonly values?: readonly unknown[] | undefined;
}

/** The transaction that holds a handler's writes and the evidence of them. Both commit, or neither does. */
export interface Transaction {
  /** Runs one statement. `BEGIN`, `COMMIT` and `ROLLBACK` act on a savepoint, and never end the transaction. */
  query<Row = Record<string, unknown>>(text: string, values?: readonly unknown[]): Promise<QueryResult<Row>>;
  query<Row = Record<string, unknown>>(statement: Statement): Promise<QueryResult<Row>>;
}

/**
 * What a library built on pg may add to a statement. With the key `rowMode`, the result also has pg's `command` and
 * `fields`.
 */
export interface PgDialect {
  readonly rowMode?: 'array' | undefined;
  readonly types?: object | undefined;
}

export const ISOLATION_LEVELS = ['read committed', 'repeatable read', 'serializable'] as const;
export type IsolationLevel = (typeof ISOLATION_LEVELS)[number];

export interface TransactionOptions {
  /** Absent, it is the database's default. */
  readonly isolationLevel?: IsolationLevel | undefined;
  /** Names the transaction, so that a takeover of this reservation can end it. Others may share its commit. */
  readonly reservation: Reservation;
  /** The database ends the transaction when its owner has been silent for this long. */
  readonly leaseMs: number;
  /** Called whenever one of the handler's statements finishes. */
  onProgress(): void;
  /** Called with `true` when it starts to queue for a connection behind other handlers, and `false` when that ends. */
  onQueued(queued: boolean): void;
  /** Called when `tx` has refused a statement, and the transaction has committed without it. */
  onLateWrite?(): void;
}

/** What a commit records of one operation's effect. */
export interface Confirmation {
  readonly reservation: Reservation;
  /** Why the handler chose to write nothing. If it did write through `tx`, the evidence leaves this out. */
  readonly skipped?: string | undefined;
  /** Whether the later handlers of its list are skipped too. */
  readonly skipsRest?: boolean | undefined;
  /** Its id is the provider's, or the reference to an output. Absent, the effect is named by its commit. */
  readonly effect?: StoredEffect | undefined;
  /** Whether it has added outbox entries, and whether the effect is complete only once they are published. */
  readonly hasEntries?: boolean | undefined;
  readonly awaitsPublication?: boolean | undefined;
}

/** What the commit of `onFailure` records. */
export interface Compensation extends Pick<Confirmation, 'reservation' | 'awaitsPublication'> {
  /** Why no person is needed, if none is. */
  readonly handled: string | undefined;
}

/** The core's side of a handler's transaction. It takes a connection only at the first statement. */
export interface OwnedTransaction {
  readonly tx: Transaction;
  /** Whether the handler has asked for a statement. */
  readonly used: boolean;
  /** While this is off, statements do not make it `used`. It starts on. */
  countUses(on: boolean): void;
  /**
   * Whether the database or the connection to it failed, or it lost to another transaction, whatever the handler made
   * of that.
   */
  readonly interrupted: boolean;
  /**
   * Shows the database that the owner is alive. Does nothing before the first statement, during one, or after the end.
   */
  keepAlive(): void;
  /** Runs statements whose rows nobody reads, in one round trip. After a rejection the transaction cannot commit. */
  write(statements: readonly Statement[]): Promise<void>;
  /** Adds a result for another operation's call to the commit. Rejects with `NOT_FOUND` if there is no such call. */
  complete(completion: Completion): Promise<void>;
  /**
   * Revokes `tx`, lets statements already asked for finish, then checks every fence, confirms the operations and
   * commits: all of them, or none. Resolves only on a durable commit, with a receipt for each. A rejection proves
   * nothing, since the reply may have been lost: `release` tells.
   */
  commit(confirmations: readonly Confirmation[]): Promise<EffectReceipt[]>;
  /** Like `commit`, but it fails the operation for good. It is refused if an outside effect exists or may exist. */
  commitFailure(compensation: Compensation): Promise<void>;
  /**
   * Revokes `tx` at once, then undoes its work and frees its locks, even mid-statement. Bounded, idempotent, and never
   * rejects.
   */
  rollBack(): Promise<void>;
}
