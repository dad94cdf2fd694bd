import { PGlite } from '@electric-sql/pglite';
import { PgliteDatabase } from '../packages/postgres/src/drivers/pglite-database.ts';
import type { PgliteLedger } from '../packages/postgres/src/embedded-ledger.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import { EFFECTS_TABLE, instrumentsFor, vacuumOf } from './instruments.ts';
import { type Library, THIS_VERSION } from './library.ts';
import type { Announcement } from './rows.ts';
import { execInOneCall } from './shortcuts.ts';

/** Makes a ledger object for one process. What that object remembers is lost with the process. */
export type Connect = (library?: Library) => PgliteLedger;

/** Where runs get their ledger. A test can wrap it, to break the ledger. */
export interface Ledgers {
  /** The version that set the ledger up, if this one has only upgraded it. */
  readonly lastVersion?: Library | undefined;
  /** An empty ledger on `clock`. That of the run before must never be stepped again. */
  empty(clock: VirtualClock, listener: (announcement: Announcement) => void): Promise<Connect>;
}

const RUNS_PER_VACUUM = 25;

/** One embedded Postgres that serves run after run, since starting it takes longer than a hundred of them. */
export class SharedDatabase implements Ledgers {
  readonly lastVersion: Library | undefined;
  readonly #engine: PGlite;
  readonly #vacuum: string;
  #listener: ((announcement: Announcement) => void) | undefined;
  #runs = 0;

  private constructor(engine: PGlite, tables: readonly string[], lastVersion: Library | undefined) {
    this.#vacuum = vacuumOf(tables);
    this.lastVersion = lastVersion;
    this.#engine = engine;
    engine.onNotification((_, payload) => this.#listener?.(JSON.parse(payload)));
  }

  static async start(lastVersion?: Library): Promise<SharedDatabase> {
    const engine = await PGlite.create();
    execInOneCall(engine);
    const database = new PgliteDatabase(async () => engine);
    await lastVersion?.ledgerOn(database).migrate();
    await THIS_VERSION.ledgerOn(database).migrate();
    await engine.exec(EFFECTS_TABLE);
    const { rows } = await engine.query<{ name: string }>(
      `select tablename as name from pg_tables where schemaname = 'quittance' order by 1`,
    );
    const tables = rows.map(({ name }) => name);
    await engine.exec(instrumentsFor(tables));
    return new SharedDatabase(engine, tables, lastVersion);
  }

  async empty(clock: VirtualClock, listener: (announcement: Announcement) => void): Promise<Connect> {
    this.#listener = undefined;
    await this.#engine.exec('select start_afresh()');
    if (++this.#runs % RUNS_PER_VACUUM === 0) await this.#engine.exec(this.#vacuum);
    this.#listener = listener;
    const database = new PgliteDatabase(async () => this.#engine, clock);
    return (library = THIS_VERSION): PgliteLedger => library.ledgerOn(database);
  }

  close(): Promise<void> {
    return this.#engine.close();
  }
}
