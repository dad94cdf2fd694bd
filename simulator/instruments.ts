import { WATCHED } from './rows.ts';

export const EFFECTS_TABLE = `
  create table quittance.effects (id serial, fact text, name text, type text, message_id text, amount int, fence int,
                                  ending text)`;

/** Tables that say which ledger this is. A restore from a snapshot leaves their rows as they are, untouched. */
const IDENTITY_TABLES = ['lineage'];
const SCHEMA_TABLES = ['migrations', 'additions'];

/** The SQL that lets a simulation watch these tables, back them up, restore them and start afresh. */
export function instrumentsFor(tables: readonly string[]): string {
  const copied = tables.filter((table) => !SCHEMA_TABLES.includes(table));
  const data = copied.filter((table) => !IDENTITY_TABLES.includes(table));
  const identity = copied.filter((table) => IDENTITY_TABLES.includes(table));
  const watched = Object.entries(WATCHED).filter(([table]) => tables.includes(table));
  return `
    ${copied.map((table) => `alter table quittance.${table} set unlogged;`).join(' ')}
    ${watched.map(([table, columns]) => announcer(table, columns)).join('')}
    ${copyOf(copied, 'fresh')}
    ${copyOf(copied, 'backup')}
    ${procedure('back_up()', `${save(copied, 'backup')} ${announce('backed-up')}`)}
    ${procedure(
      'restore(from_dump boolean)',
      `${load(data, 'backup')} if from_dump then null; ${load(identity, 'backup')} end if; ${announce('restored')}`,
    )}
    ${procedure('start_afresh()', `${load(copied, 'fresh')} ${identity.map((table) => `update quittance.${table} set written_by = pg_current_xact_id()::xid;`).join(' ')}`)}
    set plan_cache_mode = force_generic_plan;
    set track_counts = off;
    listen changes`;
}

/** Clears away the rows of earlier runs. The catalogs have none, and would take longer than all the rest. */
export function vacuumOf(tables: readonly string[]): string {
  const copies = tables.filter((table) => !SCHEMA_TABLES.includes(table)).map((table) => `backup.${table}`);
  const names = [...tables.map((table) => `quittance.${table}`), ...copies, 'backup.sequences'];
  return `vacuum (skip_database_stats) ${names}`;
}

/** NOTIFY is delivered at commit and only then, so a listener learns exactly what is durable, and when. */
function announcer(table: string, columns: readonly string[]): string {
  const byPerson = table === 'transitions' ? `and tg_op = 'INSERT' and changed.actor is not null` : '';
  return `
    create function announce_${table}() returns trigger language plpgsql as $$
    declare changed quittance.${table} := case tg_op when 'DELETE' then old else new end;
    begin
      if current_setting('simulator.loading', true) is distinct from 'on' ${byPerson} then
        perform pg_notify('changes', json_build_object('table', '${table}', 'gone', tg_op = 'DELETE', 'row',
          json_build_object(${columns.map((column) => `'${column}', changed.${column}`)}))::text);
      end if;
      return null;
    end $$;
    create trigger announce after insert or update or delete on quittance.${table}
       for each row execute function announce_${table}();`;
}

const SEQUENCES = `select oid, pg_sequence_last_value(oid) as last from pg_class where relkind = 'S'`;

function copyOf(tables: readonly string[], schema: string): string {
  return `
    create schema ${schema};
    create unlogged table ${schema}.sequences as ${SEQUENCES};
    ${tables.map((table) => `create unlogged table ${schema}.${table} as table quittance.${table};`).join(' ')}`;
}

function save(tables: readonly string[], schema: string): string {
  const rows = tables.map((t) => `delete from ${schema}.${t}; insert into ${schema}.${t} table quittance.${t};`);
  return `${rows.join(' ')} update ${schema}.sequences set last = pg_sequence_last_value(oid);`;
}

/** Deleting keeps the cached plans, which truncating would drop. */
function load(tables: readonly string[], schema: string): string {
  return `
    perform set_config('simulator.loading', 'on', true);
    ${tables.map((table) => `delete from quittance.${table};`).join(' ')}
    ${tables.map((table) => `insert into quittance.${table} overriding system value table ${schema}.${table};`).join(' ')}
    perform setval(oid, coalesce(last, 1), last is not null) from ${schema}.sequences;`;
}

function announce(event: string): string {
  return `perform pg_notify('changes', '${JSON.stringify({ event })}');`;
}

function procedure(signature: string, body: string): string {
  return `create function ${signature} returns void language plpgsql as $$ begin ${body} end $$;`;
}
