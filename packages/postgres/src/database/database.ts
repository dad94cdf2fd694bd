import type { PgDialect } from '@quittance/core';
import type { CancelToken } from './deadline.ts';

export type Row = Record<string, unknown>;

export interface Statement extends PgDialect {
  /** A single statement. Only PGlite takes several, where there are no values. */
  readonly text: string;
  readonly values?: readonly unknown[];
  /** Whether its rows go to the user, and so are read with the user's type parsers. */
  readonly forUser?: boolean;
  /** Whether its rows, if it has any, are never read. */
  readonly rowless?: boolean;
  /** Whether the connection may keep it parsed and planned for the next time. */
  readonly prepared?: boolean;
}

export const COMMIT: Statement = { text: 'commit', rowless: true };
export const ROLLBACK: Statement = { text: 'rollback', rowless: true };

export interface Reply {
  /** The first word of the command tag. */
  readonly command: string;
  readonly rows: Row[];
  readonly rowCount: number;
  readonly fields?: readonly unknown[] | undefined;
}

/** One connection, held by one caller until it calls `release` or `destroy`. Only the first of those counts. */
export interface Connection {
  /** What broke the connection, once something has. */
  readonly failure: Error | undefined;
  /** The server's process, as named at the login. A pooler makes one up. */
  readonly processId?: number | undefined;
  /**
   * Puts these ahead of the next round trip. If one of them fails, the connection is broken, so that nothing can run
   * outside the transaction that they were to open.
   */
  begin(opening: readonly Statement[]): void;
  /** Runs the statements in one round trip, and stops at the first that fails. */
  send(statements: readonly Statement[]): Promise<Reply[]>;
  /** Gives it back. It must be outside any transaction. */
  release(): void;
  /** Gives it up in any state. An open transaction never commits, unless its COMMIT has been sent. */
  destroy(): void;
}

/** Renewals have connections of their own, so that nothing else can keep them waiting. */
export type PoolName = 'bookkeeping' | 'renewals';

export interface HandlerRequest {
  readonly cancelToken: CancelToken;
  readonly leaseMs: number;
  onQueued(queued: boolean): void;
}

/** All that differs between a Postgres server and PGlite. */
export interface Database {
  /** How errors name the option that chose this database. */
  readonly setting: string;
  /** An embedded database cannot run Postgres's own timeouts. Its driver ends a silent transaction instead. */
  readonly embedded: boolean;
  /** Whether the ledger's own connections may keep prepared statements. */
  readonly prepares: boolean;
  /** Resolves once the driver has loaded, which no deadline covers. Rejects after `close`. */
  ready(): Promise<void>;
  /** Rejects as soon as the token is cancelled. */
  connect(pool: PoolName, cancelToken: CancelToken): Promise<Connection>;
  /** Queues behind other handlers for as long as it takes, first come first served. Any further wait is bounded. */
  connectHandler(request: HandlerRequest): Promise<Connection>;
  close(): Promise<void>;
}
