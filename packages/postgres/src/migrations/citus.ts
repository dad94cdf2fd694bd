import { dollarQuoted, type Schema } from '../database/schema.ts';
import type { Addition } from './005-additions.ts';

/** SQL: whether Citus is installed in this database. */
export const HAS_CITUS = `(to_regclass('pg_dist_partition') is not null)`;

/** SQL, on Citus: whether this transaction has been to another node. It may have written there, as through a function. */
export const IS_DISTRIBUTED = '(select transaction_number <> 0 from get_current_transaction_id())';

/**
 * Each node of a Citus cluster has a ledger of its own. Citus would copy a schema and its functions from the coordinator
 * to every node, refuse to make them on any other, and with some settings distribute the tables.
 */
export const ON_THIS_NODE_ONLY = `select set_config(name, 'off', true)
  from unnest(array['citus.enable_ddl_propagation', 'citus.enable_schema_based_sharding', 'citus.use_citus_managed_tables']) name
 where current_setting(name, true) is not null`;

/** Where the last release has migrated the coordinator, every other node has copies of its functions, and no tables. */
export function dropCopiedFunctions({ name, sql: s }: Schema): string {
  return `do ${dollarQuoted(` declare copied regprocedure; begin
if ${HAS_CITUS} and to_regclass(${dollarQuoted(`${s}.migrations`)}) is null then
  for copied in
    select p.oid from pg_proc p join pg_namespace n on n.oid = p.pronamespace
     where nspname = ${dollarQuoted(name)} and proname in ('confirm', 'confirm_all', 'end_transaction')
  loop
    execute 'drop function ' || copied;
  end loop;
end if;
end `)}`;
}

/**
 * What only a ledger on Citus gets. When a transaction has written to one other node, Citus commits there first and here
 * afterwards, in one phase: a crash between the two keeps the effect and loses its evidence. It has no setting against
 * that. So these triggers make it use two phases wherever the ledger commits together with a user's writes.
 */
export const CITUS_ADDITIONS: readonly Addition[] = [
  { name: 'citus_two_phases', sql: twoPhases },
  atCommit(
    'operations',
    'update of effect_at, on_failure_at',
    '(new.effect_at, new.on_failure_at) is distinct from (old.effect_at, old.on_failure_at)',
  ),
  atCommit('outbox', 'insert'),
  atCommit('rebuilds', 'insert'),
];

function atCommit(table: string, event: string, condition = 'true'): Addition {
  return {
    name: `citus_${table}`,
    sql: (s) => `
create constraint trigger commit_in_two_phases after ${event} on ${s}.${table} deferrable initially deferred
  for each row when (${condition}) execute function ${s}.commit_in_two_phases();`,
  };
}

/** Citus takes an INSERT from a local query for a write to many nodes, even if it has no rows and so reaches none. */
function twoPhases(s: string): string {
  return `
create function ${s}.commit_in_two_phases() returns trigger language plpgsql as ${dollarQuoted(`
declare
  no_rows text;
begin
  -- One COMMIT fires this for each row of a batch.
  if not ${HAS_CITUS} or current_setting('quittance.two_phases', true) = statement_timestamp()::text then
    return null;
  end if;
  perform set_config('quittance.two_phases', statement_timestamp()::text, true);
  if not ${IS_DISTRIBUTED} then
    return null;
  end if;
  select format('insert into %s (%I) overriding system value select null from generate_series(1, 0)', logicalrelid, attname)
    into no_rows
    from pg_dist_partition join pg_attribute on attrelid = logicalrelid
   where attnum > 0 and not attisdropped and attgenerated = '' and has_column_privilege(attrelid, attnum, 'insert')
     and (partkey is null or attname = column_to_column_name(logicalrelid, partkey))
   order by attrelid in (select relation from pg_locks where pid = pg_backend_pid()) desc, partkey is null
   limit 1;
  if no_rows is null then
    raise exception 'To commit on several Citus nodes at once, % needs the right to insert into a distributed table.', current_user
      using errcode = 'insufficient_privilege';
  end if;
  execute no_rows;
  return null;
end
`)};`;
}
