import { EventEmitter } from 'node:events';
import type { PgDialect, QueryResult, Statement, Transaction } from '@quittance/core';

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

  constructor(tx: Transaction) {
    super();
    this.#tx = tx;
  }

  async during<Result>(handler: () => Promise<Result>): Promise<Result> {
    this.#inHandler = true;
    try {
      return await handler();
    } finally {
      this.#inHandler = false;
    }
  }

  query(config: Config, second?: readonly unknown[] | Callback): Promise<QueryResult> {
    const { text, values, rowMode, types }: Statement & PgDialect =
      typeof config === 'string' ? { text: config } : config;
    const statement = { text, values: Array.isArray(second) ? second : values, rowMode, types };
    const answered = !this.#inHandler && CONTROL.test(text);
    const result = answered ? Promise.resolve({ command: '', rows: [], rowCount: 0 }) : this.#tx.query(statement);
    if (typeof second === 'function') result.then((reply) => second(null, reply), second);
    return result;
  }

  release(): void {}
}
