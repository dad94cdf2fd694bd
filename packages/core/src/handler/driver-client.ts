import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { hasCode, QuittanceError } from '../errors.ts';
import type { PgDialect, QueryResult, Statement, Transaction } from '../ports/ledger/transaction.ts';

type Config = string | (Statement & PgDialect);
type Callback = (error: unknown, result?: QueryResult) => void;

/** What a library takes for a connected client of `pg`. Every statement goes through the handler's transaction. */
export interface DriverClient {
  query(statement: Config, values?: readonly unknown[] | Callback): Promise<QueryResult>;
  /** Does nothing: the connection is the worker's to give back. */
  release(): void;
}

const CONTROL = /^(begin|start transaction|commit|rollback);?$/i;

/** A library's own BEGIN and COMMIT around the handler are answered here, since the transaction is the worker's. */
export class LentClient extends EventEmitter implements DriverClient {
  readonly #tx: Transaction;
  #inHandler = false;
  #rolledBack = false;
  /** Resolves when every statement so far has ended. */
  #latest: Promise<unknown> | undefined;
  /** Why no connection was to be had. The worker must see it, and some libraries hide it in an error of their own. */
  #outage: unknown;

  constructor(tx: Transaction) {
    super();
    this.#tx = tx;
  }

  async during<Result>(handler: () => Promise<Result>): Promise<Result> {
    this.#inHandler = true;
    try {
      const result = await handler();
      // A library may refuse a late statement by itself, and the worker would then commit the rest without it.
      await this.#drained();
      return result;
    } catch (error) {
      throw this.#outage ?? error;
    } finally {
      this.#inHandler = false;
    }
  }

  throwIfRolledBack(): void {
    if (!this.#rolledBack) return;
    throw new QuittanceError('TRANSACTION_CONTROL', "The driver's library sent ROLLBACK, so nothing is committed.");
  }

  query(config: Config, second?: readonly unknown[] | Callback): Promise<QueryResult> {
    const { text, values, rowMode, types }: Statement & PgDialect =
      typeof config === 'string' ? { text: config } : config;
    const statement = { text, values: Array.isArray(second) ? second : values, rowMode, types };
    const answered = !this.#inHandler && CONTROL.test(text);
    this.#rolledBack ||= answered && /^rollback/i.test(text);
    const result = answered ? Promise.resolve({ command: '', rows: [], rowCount: 0 }) : this.#tx.query(statement);
    this.#latest = result.catch((error) => {
      if (hasCode(error, 'LEDGER_UNAVAILABLE') || hasCode(error, 'LEDGER_MISCONFIGURED')) this.#outage = error;
    });
    if (typeof second === 'function') result.then((reply) => second(null, reply), second);
    return result;
  }

  release(): void {}

  /** Waits for statements that the handler began and did not await, and for those that they lead to. */
  async #drained(): Promise<void> {
    for (let awaited: unknown = null; awaited !== this.#latest; await setImmediate()) {
      awaited = this.#latest;
      await awaited;
    }
  }
}
