import type { PGlite } from '@electric-sql/pglite';
import type { Runtime } from '@quittance/core';
import type { Connection, Reply, Statement } from '../database/database.ts';
import { SILENT_TOO_LONG } from '../database/failures.ts';
import { runAsPg, runScript } from './pglite-as-pg.ts';

/** One caller's use of PGlite's only connection. */
export class PgliteConnection implements Connection {
  failure: Error | undefined;
  readonly #engine: PGlite;
  readonly #onReturn: () => void;
  readonly #watchSilence: () => (() => void) | undefined;
  #endWatch: (() => void) | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #opening: readonly Statement[] = [];
  #begun = false;
  #returned = false;

  /** `silenceMs` stands in for `idle_in_transaction_session_timeout`, which would end PGlite itself. */
  constructor(engine: PGlite, runtime: Runtime, onReturn: () => void, silenceMs?: number) {
    this.#engine = engine;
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
        await this.#run({ text: this.#opening.map(({ text }) => text).join(';'), rowless: true });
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
    try {
      return await (statement.values ? runAsPg : runScript)(this.#engine, statement);
    } catch (error) {
      // PGlite hangs the statement and its values on the error, from where they would reach a log.
      if (error instanceof Error) for (const field of ['query', 'params']) Reflect.deleteProperty(error, field);
      throw error;
    }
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
