import type { Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { tenantHashOf } from '../rules/placements.ts';

/** SQL for whether a tenant, by its hash, is placed on the shard that runs the statement. */
export function isPlacedHere(s: string, hashed: string): string {
  return `exists (select from ${s}.placements p
                  where p.tenant = ${hashed} and p.version > 0 and p.shard = (select name from ${s}.shard) offset 0)`;
}

/** Waits for the operations that are being created, and holds later ones back until the commit. */
export function holdAdmissions(s: string): Query {
  return { text: `select pg_advisory_xact_lock(${lockKey(s)})` };
}

/**
 * Makes the database itself refuse a new operation of a tenant that is not placed on it. That also stops a worker whose
 * knowledge is out of date, and one of any release that takes the shard for a plain ledger. Only a shard gets this
 * trigger, so a plain ledger pays nothing for it. On Citus it stays on this node.
 */
export function installGuard(s: string): Query {
  const body = `
    begin
      perform pg_advisory_xact_lock_shared(${lockKey(s)});
      if (select jsonb_array_length(members) > 1 from ${s}.shard) and exists (
           select from (select distinct tenant from created) asked where not ${isPlacedHere(s, tenantHashOf('asked.tenant'))}) then
        raise 'this database is a shard, and the tenant is not placed on it';
      end if;
      return null;
    end`;
  const install = `
    begin
      perform pg_advisory_xact_lock(${lockKey(`${s} guard`)});
      if not exists (select from pg_trigger
                     where tgrelid = ${dollarQuoted(`${s}.operations`)}::regclass and tgname = 'require_placement') then
        perform set_config('citus.enable_ddl_propagation', 'off', true);
        create or replace function ${s}.require_placement() returns trigger language plpgsql as ${dollarQuoted(body)};
        create trigger require_placement after insert on ${s}.operations referencing new table as created
          for each statement execute function ${s}.require_placement();
      end if;
    end`;
  return { text: `do ${dollarQuoted(install)}` };
}

function lockKey(s: string): string {
  return `hashtextextended(${dollarQuoted(`${s} placements`)}, 0)`;
}
