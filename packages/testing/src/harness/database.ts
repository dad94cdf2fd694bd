import type { Ledger, LedgerStore, Runtime } from '@quittance/core';
import { type PgliteLedger, pgliteLedger } from 'quittance/pglite';

const SCHEMA = 'quittance';

/** The ledger's tables are emptied, which is much faster than migrating again. All else is dropped. */
const WIPE = `
  reset all;
  discard temp;
  do $$
  declare found text;
  begin
    for found in select tablename from pg_tables where schemaname = 'public' loop
      execute format('drop table if exists public.%I cascade', found);
    end loop;
    -- Dropping a schema discards every cached plan, so an empty public stays.
    for found in
      select nspname from pg_namespace n
       where nspname !~ '^(pg_.*|information_schema|${SCHEMA})$'
         and (nspname <> 'public'
              or exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = n.oid))
    loop
      execute format('drop schema %I cascade', found);
    end loop;
    set local session_replication_role = replica;
    for found in select tablename from pg_tables where schemaname = '${SCHEMA}' and tablename not in ('migrations', 'additions') loop
      execute format('delete from ${SCHEMA}.%I', found);
    end loop;
  end $$;
  create schema if not exists public;
  set search_path = public`;

/** Postgres has one alarm. This replaces the real timer that it may have set while it started. */
const DISARM = 'set statement_timeout = 1; select; reset statement_timeout';

/** Embedded Postgres, which takes seconds to start, and so is passed on from one test to the next. */
export class Database {
  /** It holds no timer or socket, so it does not keep the process alive. */
  static #spare: Database | undefined;
  readonly ledger: PgliteLedger;
  #clock: Runtime;
  #opened: Awaited<ReturnType<LedgerStore['open']>> | undefined;
  #borrowedAt = performance.now();

  private constructor(clock: Runtime) {
    this.#clock = clock;
    this.ledger = pgliteLedger({
      schema: SCHEMA,
      '~runtime': {
        // Each borrower begins at the present, however far the last one had advanced.
        now: (): number => Math.round(this.#borrowedAt) + this.#clock.now(),
        after: (ms, callback) => this.#clock.after(ms, callback),
        soon: (callback) => this.#clock.soon(callback),
        random: () => this.#clock.random(),
        uuid: () => this.#clock.uuid(),
      },
    });
  }

  /** A migrated ledger and nothing else, keeping the time of `clock`, which must be at zero. */
  static async borrow(clock: Runtime): Promise<Database> {
    const spare = Database.#spare;
    Database.#spare = undefined;
    const database = spare ?? new Database(clock);
    database.#clock = clock;
    database.#borrowedAt = performance.now();
    try {
      await database.ledger.query(spare ? WIPE : DISARM);
      if (!spare) await database.ledger.migrate();
      return database;
    } catch (error) {
      await database.ledger.close();
      throw error;
    }
  }

  /** The ledger for a worker. Only the first of the many that start on it checks the schema. */
  forWorker({ prunes }: { readonly prunes: boolean }): Ledger {
    const store = this.ledger['~store'];
    const open: LedgerStore['open'] = async (options) => {
      this.#opened ??= await store.open(options);
      return this.#opened;
    };
    const retention: LedgerStore['retention'] = prunes
      ? store.retention
      : { ...store.retention, prune: async () => ({ pruned: 0, more: false }) };
    return { ...this.ledger, '~store': { ...store, open, retention } };
  }

  /** Nothing of the borrower's may use it afterwards. */
  async giveBack(): Promise<void> {
    if (Database.#spare) await this.ledger.close();
    else Database.#spare = this;
  }
}
