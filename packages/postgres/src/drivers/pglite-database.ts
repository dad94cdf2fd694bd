import type { PGlite } from '@electric-sql/pglite';
import { messageOf, QuittanceError, type Runtime, systemRuntime } from '@quittance/core';
import type { Database, HandlerRequest, Lane } from '../database/database.ts';
import { Cutoff } from '../database/deadline.ts';
import { ledgerClosed } from '../database/failures.ts';
import { Turns } from '../database/turns.ts';
import { followClock } from './pglite-clock.ts';
import { PgliteConnection, type Started } from './pglite-connection.ts';
import { PreparedStatements } from './pglite-statements.ts';

/** Postgres inside this process. It has one connection, at which bookkeeping goes before handlers that wait. */
export class PgliteDatabase implements Database {
  readonly setting = "pgliteLedger's dataDir";
  readonly embedded = true;
  readonly prepares = true;
  readonly #load: () => Promise<PGlite>;
  readonly #runtime: Runtime;
  readonly #turns = new Turns(1);
  #starting: Promise<Started> | undefined;
  #holder: PgliteConnection | undefined;
  #closed: Promise<void> | undefined;

  /** `load` is called once, at the first use. Postgres keeps the time of `runtime`. */
  constructor(load: () => Promise<PGlite>, runtime: Runtime = systemRuntime) {
    this.#load = load;
    this.#runtime = runtime;
  }

  async ready(): Promise<void> {
    await this.#started();
  }

  async connect(_lane: Lane, cutoff: Cutoff): Promise<PgliteConnection> {
    await this.#turns.take({ cutoff, urgent: true });
    return this.#hold();
  }

  async connectHandler({ cutoff, leaseMs, onQueued }: HandlerRequest): Promise<PgliteConnection> {
    await this.#turns.take({ cutoff, onQueued });
    return this.#hold(leaseMs);
  }

  close(): Promise<void> {
    this.#closed ??= this.#end();
    return this.#closed;
  }

  async #end(): Promise<void> {
    this.#holder?.destroy();
    await this.#turns.take({ cutoff: new Cutoff(), urgent: true });
    try {
      const started = await this.#starting?.catch(() => undefined);
      await started?.engine.close();
    } finally {
      this.#turns.pass();
    }
  }

  async #hold(silenceMs?: number): Promise<PgliteConnection> {
    try {
      // PGlite answers in microtasks. Without this, a busy worker would never let a timer or a socket run.
      await new Promise<void>((resolve) => this.#runtime.soon(resolve));
      const started = await this.#started();
      if (this.#closed) throw ledgerClosed();
      this.#holder = new PgliteConnection(started, this.#runtime, () => this.#turns.pass(), silenceMs);
      return this.#holder;
    } catch (error) {
      this.#turns.pass();
      throw error;
    }
  }

  #started(): Promise<Started> {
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

  async #start(): Promise<Started> {
    const engine = await this.#load();
    if (this.#runtime !== systemRuntime) followClock(engine, this.#runtime);
    return { engine, prepared: await PreparedStatements.of(engine) };
  }
}
