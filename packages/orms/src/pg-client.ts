import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { PgDialect, QueryResult, Statement, Transaction } from '@quittance/core';
import { hasCode } from '@quittance/core';

type Config = string | (Statement & PgDialect);
type Callback = (error: unknown, result?: QueryResult) => void;

const CONTROL = /^(begin|commit|rollback);?$/i;

/**
 * What a library takes for a client of pg, with every statement going through `tx`. The library's own BEGIN and COMMIT
 * around the handler are answered here, since the transaction is the worker's to begin and to end.
 */
export class PgClient extends EventEmitter {
  readonly #tx: Transaction;
  #inHandler = false;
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
      return await handler();
    } catch (error) {
      throw this.#outage ?? error;
    } finally {
      this.#inHandler = false;
    }
  }

  /** Waits for statements that the handler began and did not await, and for those that they lead to. */
  async drained(): Promise<void> {
    for (let awaited: unknown = null; awaited !== this.#latest; await setImmediate()) {
      awaited = this.#latest;
      await awaited;
    }
  }

  query(config: Config, second?: readonly unknown[] | Callback): Promise<QueryResult> {
    const { text, values, rowMode, types }: Statement & PgDialect =
      typeof config === 'string' ? { text: config } : config;
    const statement = { text, values: Array.isArray(second) ? second : values, rowMode, types };
    const answered = !this.#inHandler && CONTROL.test(text);
    const result = answered ? Promise.resolve({ command: '', rows: [], rowCount: 0 }) : this.#tx.query(statement);
    this.#latest = result.catch((error) => {
      if (hasCode(error, 'LEDGER_UNAVAILABLE') || hasCode(error, 'LEDGER_MISCONFIGURED')) this.#outage = error;
    });
    if (typeof second === 'function') result.then((reply) => second(null, reply), second);
    return result;
  }

  release(): void {}
}
