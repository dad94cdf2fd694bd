import type { PGlite, QueryOptions, Results } from '@electric-sql/pglite';
import type { Runtime } from '@quittance/core';
import type { Connection, Reply, Row, Statement } from '../database/database.ts';
import { SILENT_TOO_LONG } from '../database/failures.ts';
import { runAsPg } from './pglite-as-pg.ts';
import type { PreparedStatements } from './pglite-statements.ts';

const OID = { bytea: 17, int8: 20 };

/** A handler should see the same values here as it will from pg. */
const LIKE_PG: QueryOptions = {
  parsers: { [OID.int8]: (text) => text, [OID.bytea]: (text) => Buffer.from(text.slice(2), 'hex') },
};

/** A PGlite that has started. */
export interface Started {
  readonly engine: PGlite;
  readonly prepared: PreparedStatements;
}

/** One caller's use of PGlite's only connection. */
export class PgliteConnection implements Connection {
  failure: Error | undefined;
  readonly #engine: PGlite;
  readonly #onReturn: () => void;
  readonly #prepared: PreparedStatements;
  readonly #watchSilence: () => (() => void) | undefined;
  #endWatch: (() => void) | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #opening: readonly Statement[] = [];
  #begun = false;
  #returned = false;

  /** `silenceMs` stands in for `idle_in_transaction_session_timeout`, which would end PGlite itself. */
  constructor({ engine, prepared }: Started, runtime: Runtime, onReturn: () => void, silenceMs?: number) {
    this.#engine = engine;
    this.#prepared = prepared;
    this.#onReturn = onReturn;
    // PGlite blocks the thread, so the timer can never fire during a statement.
    this.#watchSilence = (): (() => void) | undefined =>
      silenceMs === undefined ? undefined : runtime.after(silenceMs, () => this.#endSilence());
    this.#endWatch = this.#watchSilence();
  }

  get inTransaction(): boolean {
    return this.#engine.isInTransaction();
  }

  begin(opening: readonly Statement[]): void {
    this.#opening = opening;
  }

  send(statements: readonly Statement[]): Promise<Reply[]> {
    if (this.#returned || this.failure)
      return Promise.reject(this.failure ?? new Error('The connection has been given up'));
    const replies = this.#runAll(statements);
    this.#running = replies.catch(() => {});
    return replies;
  }

  release(): void {
    this.#giveBack(async () => {});
  }

  destroy(): void {
    this.#giveBack(() => this.#running.then(() => this.#engine.exec('rollback')));
  }

  async #runAll(statements: readonly Statement[]): Promise<Reply[]> {
    try {
      // One call into the engine costs more than all of these statements.
      if (!this.#begun && this.#opening.length > 0)
        await this.#run({ text: this.#opening.map(({ text }) => text).join(';') });
      this.#begun = true;
      const replies: Reply[] = [];
      for (const statement of statements) replies.push(await this.#run(statement));
      return replies;
    } catch (error) {
      if (!this.#begun) this.failure ??= error as Error;
      throw error;
    } finally {
      this.#endWatch?.();
      if (!this.#returned) this.#endWatch = this.#watchSilence();
    }
  }

  async #run(statement: Statement): Promise<Reply> {
    const { text, values, forUser } = statement;
    let result: Results<Row> | undefined;
    try {
      if (!values) result = (await this.#engine.exec(text, LIKE_PG)).at(-1);
      else if (forUser) return await runAsPg(this.#engine, statement);
      else result = await this.#prepared.run(text, values, LIKE_PG);
    } catch (error) {
      // PGlite hangs the statement and its values on the error, from where they would reach a log.
      if (error instanceof Error) for (const field of ['query', 'params']) Reflect.deleteProperty(error, field);
      throw error;
    }
    const rows = result?.rows ?? [];
    return { command: result?.command ?? '', rows, rowCount: result?.affectedRows || rows.length };
  }

  #endSilence(): void {
    this.failure = Object.assign(new Error('idle-in-transaction timeout'), {
      severity: 'FATAL',
      code: SILENT_TOO_LONG,
    });
    this.destroy();
  }

  #giveBack(cleanUp: () => Promise<unknown>): void {
    if (this.#returned) return;
    this.#returned = true;
    this.#endWatch?.();
    cleanUp().then(this.#onReturn, this.#onReturn);
  }
}
