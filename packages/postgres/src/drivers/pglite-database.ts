import type { PGlite } from '@electric-sql/pglite';
import { messageOf, QuittanceError, type Runtime, systemRuntime } from '@quittance/core';
import type { Database, HandlerRequest, PoolName } from '../database/database.ts';
import { CancelToken } from '../database/deadline.ts';
import { ledgerClosed } from '../database/failures.ts';
import { Semaphore } from '../database/semaphore.ts';
import { checkOwnPg } from './pg-internals.ts';
import { followClock } from './pglite-clock.ts';
import { PgliteConnection } from './pglite-connection.ts';

/** Postgres inside this process. It has one connection, at which bookkeeping goes before handlers that wait. */
export class PgliteDatabase implements Database {
  readonly setting = "pgliteLedger's dataDir";
  readonly embedded = true;
  readonly prepares = true;
  readonly #load: () => Promise<PGlite>;
  readonly #runtime: Runtime;
  readonly #semaphore = new Semaphore(1);
  #starting: Promise<PGlite> | undefined;
  #holder: PgliteConnection | undefined;
  #closed: Promise<void> | undefined;

  /** `load` is called once, at the first use. Postgres keeps the time of `runtime`. */
  constructor(load: () => Promise<PGlite>, runtime: Runtime = systemRuntime) {
    // Statements are written and read by pg's code here too.
    checkOwnPg();
    this.#load = load;
    this.#runtime = runtime;
  }

  async ready(): Promise<void> {
    await this.#started();
  }

  async connect(_pool: PoolName, cancelToken: CancelToken): Promise<PgliteConnection> {
    await this.#semaphore.acquire({ cancelToken, urgent: true });
    return this.#hold();
  }

  async connectHandler({ cancelToken, leaseMs, onQueued }: HandlerRequest): Promise<PgliteConnection> {
    await this.#semaphore.acquire({ cancelToken, onQueued });
    return this.#hold(leaseMs);
  }

  close(): Promise<void> {
    this.#closed ??= this.#end();
    return this.#closed;
  }

  async #end(): Promise<void> {
    this.#holder?.destroy();
    await this.#semaphore.acquire({ cancelToken: new CancelToken(), urgent: true });
    try {
      const engine = await this.#starting?.catch(() => undefined);
      await engine?.close();
    } finally {
      this.#semaphore.release();
    }
  }

  async #hold(silenceMs?: number): Promise<PgliteConnection> {
    try {
      // PGlite answers in microtasks. Without this, a busy worker would never let a timer or a socket run.
      await new Promise<void>((resolve) => this.#runtime.soon(resolve));
      const engine = await this.#started();
      if (this.#closed) throw ledgerClosed();
      this.#holder = new PgliteConnection(engine, this.#runtime, () => this.#semaphore.release(), silenceMs);
      return this.#holder;
    } catch (error) {
      this.#semaphore.release();
      throw error;
    }
  }

  #started(): Promise<PGlite> {
    if (this.#closed) return Promise.reject(ledgerClosed());
    this.#starting ??= this.#start().catch((error: unknown) => {
      throw new QuittanceError(
        'LEDGER_MISCONFIGURED',
        `PGlite could not start: ${messageOf(error)}. ${this.setting} must be a folder that this process can write, ` +
          'either empty or made by the same version of PGlite.',
        { cause: error },
      );
    });
    return this.#starting;
  }

  async #start(): Promise<PGlite> {
    const engine = await this.#load();
    if (this.#runtime !== systemRuntime) followClock(engine, this.#runtime);
    return engine;
  }
}
