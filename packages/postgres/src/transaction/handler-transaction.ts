import { setImmediate } from 'node:timers/promises';
import {
  type Compensation,
  type Completion,
  type Confirmation,
  type EffectReceipt,
  type Statement as HandlerStatement,
  issueReceipt,
  type OwnedTransaction,
  type QueryResult,
  QuittanceError,
  type Transaction,
  type TransactionOptions,
} from '@quittance/core';
import type { Reply, Statement } from '../database/database.ts';
import { sqlState } from '../database/failures.ts';
import type { LedgerDb } from '../database/ledger-db.ts';
import { Completions } from './completions.ts';
import { Savepoints } from './savepoints.ts';
import { Session } from './session.ts';
import { explainRefusal, failureFence, fence, handlerStatement, KEEP_ALIVE, skipRest } from './statements.ts';

const ROWLESS = { rowless: true };

/** Runs a handler's statements one at a time, and ends them with the fence. */
export class HandlerTransaction implements OwnedTransaction {
  readonly tx: Transaction;
  used = false;
  readonly #db: LedgerDb;
  readonly #options: TransactionOptions;
  readonly #session: Session;
  readonly #savepoints = new Savepoints();
  readonly #completions = new Completions();
  #queue: Promise<unknown> = Promise.resolve();
  /** Whether a handler has sent statements of its own, and so may send more. */
  #queried = false;
  #countsUses = true;
  #committed: Promise<unknown> | undefined;
  #revoked = false;
  #rolledBack: Promise<void> | undefined;
  /** The error that failed the transaction, until the handler recovers through a savepoint. */
  #failedBy: unknown;
  /** Why a statement never reached the queue. The server knows nothing of it, and would commit the rest. */
  #refused: unknown;

  constructor(db: LedgerDb, options: TransactionOptions) {
    this.#db = db;
    this.#options = options;
    this.#session = new Session(db, options);
    this.tx = {
      query: <Row>(first: unknown, values?: unknown): Promise<QueryResult<Row>> => {
        const result = this.#query(first, values) as Promise<QueryResult<Row>>;
        // A handler that forgets to await must not end the process. The commit reports the failure.
        result.catch(() => {});
        return result;
      },
    };
  }

  get interrupted(): boolean {
    return this.#session.interrupted;
  }

  countUses(on: boolean): void {
    this.#countsUses = on;
  }

  keepAlive(): void {
    if (this.#revoked || !this.#session.idle) return;
    this.#enqueue(() => this.#session.send(KEEP_ALIVE)).catch(() => {});
  }

  async write(given: readonly HandlerStatement[]): Promise<void> {
    try {
      const statements = given.map((statement) => Object.assign(this.#accept(statement, undefined), ROWLESS));
      this.#savepoints.refuseControl(statements);
      this.used = true;
      await this.#enqueue(() => this.#session.run(statements));
      this.#options.onProgress();
    } catch (error) {
      // If it was the driver that refused a value, the server would commit the rest.
      this.#refused ??= error;
      throw error;
    }
  }

  complete(completion: Completion): Promise<void> {
    return this.#completions.add(this.#db, this.tx, completion);
  }

  async commit(confirmations: readonly Confirmation[]): Promise<EffectReceipt[]> {
    const db = this.#db;
    const { rows } = await this.#commitAfter((writesLater) => [
      fence(db, this.#options.reservation, confirmations, { doubtsSkips: this.#queried, writesLater }),
      ...skipRest(db, confirmations),
    ]);
    const byCommit = { id: String(rows[0]?.commit_id) };
    return confirmations.map(({ reservation, effect, skipsRest, hasEntries, awaitsPublication = false, skipped }) =>
      issueReceipt({
        operation: reservation.identity,
        effect: effect ?? byCommit,
        ending: skipsRest ? ('rest-skipped' as const) : undefined,
        publication: hasEntries ? 'pending' : 'complete',
        awaitsPublication,
        wroteNothing: rows[0]?.untouched === true && skipped === undefined,
      }),
    );
  }

  async commitFailure(compensation: Compensation): Promise<void> {
    await this.#commitAfter(() => [failureFence(this.#db, this.#options.reservation, compensation)]);
  }

  rollBack(): Promise<void> {
    this.#revoked = true;
    this.#rolledBack ??= this.#session.abandon(ended());
    return this.#rolledBack;
  }

  /** `fenced` gives the statements that end the operations, and is told whether completions will follow them. */
  async #commitAfter(fenced: (writesLater: boolean) => Statement[]): Promise<Reply> {
    if (this.#revoked) throw ended();
    this.#revoked = true;
    try {
      const completions = this.#completions.used ? await this.#completions.statements() : [];
      await this.#queue;
      // Code that was not awaited gets one turn of the event loop to ask for a statement, and so to fail them all.
      if (this.#queried) await setImmediate();
      if (this.#refused !== undefined) throw this.#refused;
      this.#savepoints.checkBalanced();
      const committing = this.#session.commitAfter([...fenced(completions.length > 0), ...completions]);
      this.#committed = committing;
      return await committing;
    } catch (error) {
      await this.rollBack();
      throw explainRefusal(error, this.#failedBy);
    }
  }

  async #query(first: unknown, values: unknown): Promise<QueryResult> {
    const statement = this.#accept(first, values);
    this.#queried = true;
    this.used ||= this.#countsUses;
    const reply = await this.#enqueue(() => this.#savepoints.run(statement, (next) => this.#send(next)));
    return 'rowMode' in Object(first) ? reply : { rows: reply.rows, rowCount: reply.rowCount };
  }

  #accept(first: unknown, values: unknown): Statement {
    try {
      this.#committed?.then(this.#options.onLateWrite, () => {});
      if (this.#revoked) throw ended();
      return handlerStatement(first, values);
    } catch (error) {
      this.#refused ??= error;
      throw error;
    }
  }

  async #send(statement: Statement): Promise<Reply> {
    try {
      const reply = await this.#session.send(statement);
      this.#failedBy = undefined;
      return reply;
    } catch (error) {
      this.#failedBy ??= error;
      if (sqlState(error) === undefined) await this.#failOnServer();
      throw error;
    } finally {
      if (this.#rolledBack === undefined) this.#options.onProgress();
    }
  }

  /** The server never saw a statement whose values the driver refused, and would commit the rest without it. */
  async #failOnServer(): Promise<void> {
    await this.#session.send({ text: 'a statement failed in the client' }).catch(() => {});
  }

  #enqueue<Result>(step: () => Promise<Result>): Promise<Result> {
    const reply = this.#queue.then(step);
    this.#queue = reply.catch(() => {});
    return reply;
  }
}

function ended(): QuittanceError {
  return new QuittanceError(
    'TRANSACTION_ENDED',
    '`tx` was used after its transaction ended. Await every statement before the handler returns, and stop when ' +
      '`signal` fires.',
  );
}
