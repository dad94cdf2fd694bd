import type { Database } from '../servers/index.ts';

/** The ledger's columns, constraints, indexes, triggers, views and functions, as sorted lines. */
export async function shapeOf(database: Database): Promise<string[]> {
  const rows = await database.query<{ line: string }>(`
    with relations as (select * from pg_class where relnamespace = 'quittance'::regnamespace)
    select concat_ws(' ', table_name, column_name, udt_name, collation_name, is_nullable, column_default) as line
      from information_schema.columns where table_schema = 'quittance'
     union all
    select concat_ws(' ', relname, pg_get_constraintdef(c.oid), convalidated)
      from pg_constraint c join relations r on r.oid = conrelid
     union all
    select concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid) from pg_index join relations r on r.oid = indrelid
     union all
    select pg_get_triggerdef(t.oid) from pg_trigger t join relations r on r.oid = tgrelid
     union all
    select pg_get_viewdef(oid) from relations where relkind = 'v'
     union all
    select pg_get_functiondef(oid) from pg_proc where pronamespace = 'quittance'::regnamespace`);
  return rows.map(({ line }) => line).sort();
}

/** The number that a worker compares with its own at start. */
export async function versionOf(database: Database): Promise<number | undefined> {
  const [row] = await database.query<{ version: number }>('select max(version) as version from quittance.migrations');
  return row?.version;
}

export async function tablesOf(database: Database): Promise<string[]> {
  const tables = "select 'quittance.' || tablename as name from pg_tables where schemaname = 'quittance'";
  return (await database.query<{ name: string }>(tables)).map(({ name }) => name);
}
