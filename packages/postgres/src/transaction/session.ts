import { QuittanceError, type TransactionOptions } from '@quittance/core';
import { COMMIT, type Connection, type Reply, type Statement } from '../database/database.ts';
import { CancelToken, raceTimeout } from '../database/deadline.ts';
import {
  explainFailure,
  isOutage,
  LOST_A_RACE,
  SESSION_CHANGED,
  SILENT_TOO_LONG,
  sqlState,
} from '../database/failures.ts';
import { committed, type LedgerDb, rollBackAndRelease } from '../database/ledger-db.ts';
import { endTransactions } from '../operations/release.ts';
import { MAX_TIMEOUT_MS, opening } from './statements.ts';

/** The connection under a handler's transaction, from BEGIN to its end. Only `abandon` may overlap another call. */
export class Session {
  readonly #db: LedgerDb;
  readonly #options: TransactionOptions;
  readonly #abandoned = new CancelToken();
  #opened: Promise<Connection> | undefined;
  /** Set while this session holds it. */
  #connection: Connection | undefined;
  #inFlight = false;
  #interrupted = false;

  constructor(db: LedgerDb, options: TransactionOptions) {
    this.#db = db;
    this.#options = options;
  }

  get interrupted(): boolean {
    return this.#interrupted || isBroken(this.#connection);
  }

  get idle(): boolean {
    return this.#connection !== undefined && !this.#inFlight;
  }

  async send(statement: Statement): Promise<Reply> {
    const [reply] = await this.#use((connection) => connection.send([statement]));
    return reply as Reply;
  }

  async run(statements: readonly Statement[]): Promise<void> {
    await this.#use((connection) => connection.send(statements));
  }

  /** Sends the fence and what follows it with COMMIT right behind them, and gives the fence's reply. */
  async commitAfter(statements: readonly Statement[]): Promise<Reply> {
    const [reply] = await this.#use(async (connection) => {
      try {
        const sent = raceTimeout('COMMIT got no answer', connection.send([...statements, COMMIT]));
        const replies = await committed(connection, sent);
        const processId = replies[0]?.rows[0]?.process_id;
        if (processId) this.#db.noteHandlerSession(processId === connection.processId ? 'lasting' : 'changing');
        return replies;
      } catch (error) {
        if (sqlState(error) === SESSION_CHANGED) {
          this.#db.noteHandlerSession('changing');
          this.#noteInterruption();
        }
        // Whatever did not come from the server leaves the outcome unknown.
        if (sqlState(error) === undefined) this.#noteInterruption();
        throw error;
      } finally {
        this.#connection = undefined;
      }
    });
    return reply as Reply;
  }

  /** Fails every call, now and later, with `reason`, and rolls back. Never rejects. */
  async abandon(reason: Error): Promise<void> {
    const connection = this.#connection;
    const clean = !this.#inFlight && !this.interrupted;
    this.#interrupted = this.interrupted;
    this.#connection = undefined;
    this.#abandoned.cancel(reason);
    if (connection === undefined) return;
    if (clean && (await rollBackAndRelease(connection))) return;
    connection.destroy();
    if (this.#db.database.embedded) return;
    // A server that is running a statement does not notice that the socket has closed, and keeps its locks.
    const end = endTransactions(this.#db.schema.sql, [this.#options.reservation.owner]);
    await this.#db.transact([end]).catch(() => {});
  }

  async #use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const abandoned = this.#abandoned;
    this.#opened ??= this.#open();
    const connection = this.#connection ?? (await this.#opened);
    abandoned.throwIfCancelled();
    this.#inFlight = true;
    try {
      return await abandoned.race(work(connection));
    } catch (error) {
      abandoned.throwIfCancelled();
      if (sqlState(connection.failure ?? error) === SILENT_TOO_LONG) throw silentTooLong(this.#options.leaseMs);
      if (isOutage(error) || isBroken(connection) || LOST_A_RACE.includes(sqlState(error))) this.#noteInterruption();
      throw error;
    } finally {
      this.#inFlight = false;
    }
  }

  async #open(): Promise<Connection> {
    const cancelToken = this.#abandoned;
    const { database } = this.#db;
    const leaseMs = Math.min(this.#options.leaseMs, MAX_TIMEOUT_MS);
    let connection: Connection | undefined;
    try {
      connection = await database.connectHandler({
        cancelToken,
        leaseMs,
        onQueued: (is) => this.#options.onQueued(is),
      });
      cancelToken.throwIfCancelled();
      connection.begin(opening(this.#db, this.#options));
      this.#connection = connection;
      return connection;
    } catch (error) {
      connection?.release();
      cancelToken.throwIfCancelled();
      this.#noteInterruption();
      throw explainFailure(error, database.setting);
    }
  }

  /** Closing the connection ourselves is no fault of the database. */
  #noteInterruption(): void {
    if (!this.#abandoned.cancelled) this.#interrupted = true;
  }
}

/** A transaction that the server ended for its silence is the owner's failure, not the database's. */
function isBroken(connection: Connection | undefined): boolean {
  return connection?.failure !== undefined && sqlState(connection.failure) !== SILENT_TOO_LONG;
}

function silentTooLong(leaseMs: number): QuittanceError {
  return new QuittanceError(
    'TRANSACTION_ROLLED_BACK',
    `The transaction was rolled back, because its worker was silent for longer than the lease (${leaseMs}ms). ` +
      'Keep the event loop from blocking, or raise lease.duration.',
  );
}
