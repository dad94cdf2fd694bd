import type { WeakLink } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';

const NAMES_SHOWN = 5;

/** Those that this role can write: directly, as a partition or a child of another table, or through a view. */
const WRITABLE: Query<{ readonly name: string }> = {
  text: `
    with recursive ways (foreign_table, relation) as (
      select t.ftrelid, t.ftrelid
        from pg_foreign_table t
        join pg_foreign_server s on s.oid = t.ftserver
        join pg_foreign_data_wrapper w on w.oid = s.srvfdw
       where case when w.fdwhandler <> 0 then pg_relation_is_updatable(t.ftrelid, true) <> 0 end
      union
      select ways.foreign_table, above.relation
        from ways cross join lateral (
          select inhparent from pg_inherits where inhrelid = ways.relation
          union all
          select r.ev_class
            from pg_depend d join pg_rewrite r on r.oid = d.objid
           where d.classid = 'pg_rewrite'::regclass and d.refclassid = 'pg_class'::regclass and d.refobjid = ways.relation
        ) above (relation)
    )
    select distinct foreign_table::regclass::text as name
      from ways
     where has_any_column_privilege(relation, 'insert, update') or has_table_privilege(relation, 'delete')
     order by 1`,
};

/** A foreign server commits before this one does, and apart from it, so the fence does not cover what is written there. */
export async function foreignTableLinks(db: LedgerDb): Promise<WeakLink[]> {
  const [tables] = await db.transact([WRITABLE]);
  if (tables.length === 0) return [];
  const names = tables.slice(0, NAMES_SHOWN).map(({ name }) => name);
  const more = tables.length > NAMES_SHOWN ? ` and ${tables.length - NAMES_SHOWN} more` : '';
  return [
    {
      code: 'foreign-tables',
      problem:
        `Handlers can write to foreign tables (${names.join(', ')}${more}). Such a write commits apart from the evidence, ` +
        'so it is outside the guarantee and can happen twice.',
      fix:
        'Put the ledger in the database that has those tables, or write to them from an external handler. ' +
        "If handlers only read them, revoke the right to write, or give them the option updatable 'false'.",
    },
  ];
}
