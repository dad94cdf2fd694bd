import { PGlite } from '@electric-sql/pglite';
import { schemaNamed } from '../packages/postgres/src/database/schema.ts';
import { PgliteDatabase } from '../packages/postgres/src/drivers/pglite-database.ts';
import { embeddedLedger, type PgliteLedger } from '../packages/postgres/src/embedded-ledger.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';

/** A committed change to a watched table. `row` has the columns that `WATCHED` names. */
export interface Change {
  readonly table: keyof typeof WATCHED;
  readonly gone: boolean;
  readonly row: unknown;
}

const WATCHED = {
  effects: ['public', 'id', 'workflow', 'key', 'amount', 'fence'],
  operations: ['quittance', 'workflow', 'key', 'state', 'fence'],
  custody: ['quittance', 'id', 'message_id', 'cause', 'due_at', 'holds_followers'],
  outbox: ['quittance', 'id', 'state', 'ordering_hash'],
} as const;

/** NOTIFY is delivered at commit and only then, so a listener learns exactly what is durable, and when. */
function watch([table, [schema, ...columns]]: [string, readonly string[]]): string {
  return `
    create function quittance.announce_${table}() returns trigger language plpgsql as $$
    declare changed ${schema}.${table} := case tg_op when 'DELETE' then old else new end;
    begin
      perform pg_notify('changes', json_build_object('table', '${table}', 'gone', tg_op = 'DELETE', 'row',
        json_build_object(${columns.map((column) => `'${column}', changed.${column}`)}))::text);
      return null;
    end $$;
    create trigger announce after insert or update or delete on ${schema}.${table}
       for each row execute function quittance.announce_${table}();`;
}

const SET_UP = `
  create table effects (id serial, workflow text, key text, amount int, fence int);
  ${Object.entries(WATCHED).map(watch).join('')}
  create function clear() returns void language plpgsql as $$
  begin
    %DELETES%
    perform setval(oid, 1, false) from pg_class where relkind = 'S';
  end $$;
  set plan_cache_mode = force_generic_plan;
  listen changes`;

/** A worker's checks at start were a fifth of a run's cost, and decide nothing about a message. */
const QUICK_START = {
  open: async (): Promise<{ durability: string }> => ({ durability: 'simulated' }),
  register: async (): Promise<void> => {},
};

/** Deleting keeps the cached plans, which truncating would drop. The dead rows have to go now and then. */
const RUNS_PER_VACUUM = 100;

/** One embedded Postgres that serves run after run, since starting it takes longer than a hundred of them. */
export class Stage {
  readonly #engine: PGlite;
  #listener: ((change: Change) => void) | undefined;
  #runs = 0;

  private constructor(engine: PGlite) {
    this.#engine = engine;
    engine.onNotification((_, payload) => this.#listener?.(JSON.parse(payload)));
  }

  static async start(): Promise<Stage> {
    const engine = await PGlite.create();
    await embeddedLedger(new PgliteDatabase(async () => engine), schemaNamed(undefined)).migrate();
    const { rows } = await engine.query<{ name: string }>(`
      select format('%I.%I', schemaname, tablename) as name from pg_tables
       where schemaname = 'quittance' and tablename not in ('migrations', 'additions')`);
    const deletes = ['effects', ...rows.map(({ name }) => name)].map((name) => `delete from ${name};`);
    await engine.exec(SET_UP.replace('%DELETES%', deletes.join(' ')));
    return new Stage(engine);
  }

  /** An empty ledger on `clock`. That of the run before must never be stepped again. */
  async emptyLedger(clock: VirtualClock, listener: (change: Change) => void): Promise<PgliteLedger> {
    this.#listener = undefined;
    await this.#engine.exec('select clear()');
    if (++this.#runs % RUNS_PER_VACUUM === 0) await this.#engine.exec('vacuum');
    this.#listener = listener;
    const ledger = embeddedLedger(new PgliteDatabase(async () => this.#engine, clock), schemaNamed(undefined));
    return { ...ledger, '~store': { ...ledger['~store'], ...QUICK_START } };
  }

  close(): Promise<void> {
    return this.#engine.close();
  }
}
