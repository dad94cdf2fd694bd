import { Bodies, type Encryption } from './bodies.ts';
import {
  COMMIT,
  type Connection,
  type Database,
  type PoolName,
  type Reply,
  ROLLBACK,
  type Row,
  type Statement,
} from './database.ts';
import { DEADLINE_MS, raceTimeout, withTimeoutToken } from './deadline.ts';
import { explainFailure, isOutage, SESSION_CHANGED, sqlState } from './failures.ts';
import type { Schema } from './schema.ts';

/** A statement that is known to return rows of one shape. */
export interface Query<Result = Row> extends Statement {
  readonly '~row'?: Result;
}

type Results<Queries> = { [Index in keyof Queries]: Queries[Index] extends Query<infer Result> ? Result[] : never };

interface TransactOptions {
  readonly pool?: PoolName;
  /** For work that may read whole tables. Any other has the usual deadline, and reaches rows only through indexes. */
  readonly deadlineMs?: number;
  /**
   * For what runs for every message, where planning would cost more than running. The plan is kept while the tables
   * grow, so each statement must reach rows only through `= any(...)`, a subquery, or `joinsList`.
   */
  readonly hot?: boolean;
}

const BEGIN: Statement = { text: 'begin isolation level read committed', rowless: true };
/** Statistics from when a table was small would have it read whole, however large it has grown since. */
const BY_INDEX = { enable_seqscan: 'off', enable_mergejoin: 'off' };
const KEPT_PLANS = { plan_cache_mode: 'force_generic_plan', enable_bitmapscan: 'off' };

const HOT_SETTINGS = settingsFor(DEADLINE_MS, true);

/** The ledger's tables, and the one way in which bookkeeping reaches them. */
export class LedgerDb {
  readonly database: Database;
  readonly schema: Schema;
  readonly bodies: Bodies;
  /** Known once the schema has been checked. */
  isOnCitus = false;
  #prepares: boolean;
  #handlerSessions: 'unknown' | 'lasting' | 'changing' = 'unknown';

  constructor(database: Database, schema: Schema, encryption?: Encryption) {
    this.bodies = new Bodies(encryption);
    this.database = database;
    this.schema = schema;
    this.#prepares = database.prepares;
  }

  /**
   * Whether the fence may be kept prepared. If it went missing, its handler's work would have to be done again, so this
   * waits until a handler's connection is seen to lead straight to the server.
   */
  get preparesFence(): boolean {
    return this.#prepares && this.#handlerSessions === 'lasting';
  }

  noteHandlerSession(session: 'lasting' | 'changing'): void {
    if (this.#handlerSessions !== 'changing') this.#handlerSessions = session;
  }

  /**
   * Runs the statements in one short transaction and one round trip, and resolves to the rows of each once the commit is
   * durable. Each statement sees all that was committed before it began. It relies on no state in the session.
   */
  async transact<const Queries extends readonly Query<unknown>[]>(
    queries: Queries,
    options: TransactOptions = {},
  ): Promise<Results<Queries>> {
    const { pool = 'bookkeeping', deadlineMs = DEADLINE_MS, hot = false } = options;
    const prepared = hot && this.#prepares;
    const statements = prepared ? queries.map((query) => ({ ...query, prepared })) : queries;
    try {
      await this.database.ready();
      const replies = await withTimeoutToken(
        'no answer came',
        async (cancelToken) => {
          const connection = await this.database.connect(pool, cancelToken);
          connection.begin([BEGIN, { text: this.#settings(deadlineMs, hot), rowless: true, prepared }]);
          return committed(connection, cancelToken.race(connection.send([...statements, COMMIT])));
        },
        deadlineMs,
      );
      return replies.slice(0, -1).map((reply) => reply.rows) as Results<Queries>;
    } catch (error) {
      if (prepared && sqlState(error) === SESSION_CHANGED) {
        this.#prepares = false;
        return this.transact(queries, options);
      }
      throw explainFailure(error, this.database.setting);
    }
  }

  #settings(deadlineMs: number, hot: boolean): string {
    if (this.database.embedded) return 'set local synchronous_commit = on';
    return hot && deadlineMs === DEADLINE_MS ? HOT_SETTINGS : settingsFor(deadlineMs, hot);
  }
}

function settingsFor(deadlineMs: number, hot: boolean): string {
  // The server gives up a little before the client does, so that a slow statement does not cost a connection.
  const settings = Object.entries({
    lock_timeout: Math.ceil(deadlineMs * 0.5),
    statement_timeout: Math.ceil(deadlineMs * 0.8),
    idle_in_transaction_session_timeout: DEADLINE_MS,
    jit: 'off',
    ...(deadlineMs === DEADLINE_MS && BY_INDEX),
    ...(hot && KEPT_PLANS),
  });
  return `
    select ${settings.map(([name, value]) => `set_config('${name}', '${value}', true)`).join(', ')},
           case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end`;
}

/** Awaits a round trip that ends in COMMIT, gives up the connection, and resolves only if the transaction committed. */
export async function committed(connection: Connection, roundTrip: Promise<Reply[]>): Promise<Reply[]> {
  try {
    const replies = await roundTrip;
    // COMMIT raises no error in a transaction that has failed: only its tag tells.
    if (replies.at(-1)?.command !== 'COMMIT') throw new Error('Postgres answered COMMIT with a rollback');
    connection.release();
    return replies;
  } catch (error) {
    if (sqlState(error) === undefined || isOutage(error)) connection.destroy();
    else await rollBackAndRelease(connection);
    throw error;
  }
}

/** Gives the connection up in any case, and says whether the server confirmed the rollback. */
export async function rollBackAndRelease(connection: Connection): Promise<boolean> {
  try {
    await raceTimeout('ROLLBACK got no answer', connection.send([ROLLBACK]));
    connection.release();
    return true;
  } catch {
    connection.destroy();
    return false;
  }
}
