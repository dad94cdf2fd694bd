import type { MoveName } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { gapOf, tombstoneOf } from '../rules/tombstones.ts';

/**
 * Makes a copy of pruned work meet its trace under the new name. A tombstone is a hash and cannot be renamed, so the
 * rename is kept instead. Where no old tenant is named, it is taken to be the new one's own, or none if that is given.
 * A move back takes from the old name what it had from the new one.
 */
export async function keepRename(db: LedgerDb, from: MoveName, to: MoveName): Promise<void> {
  const s = db.schema.sql;
  const former = [from.workflow, from.tenant ?? (to.tenant === undefined ? null : '')];
  const values = [...former, to.workflow ?? from.workflow, to.tenant ?? from.tenant ?? null];
  const undo: Query = {
    text: `
      with given as (
        select $3::text as workflow, $4::text as tenant
        union select former_workflow, coalesce(former_tenant, $4) from ${s}.renames
               where workflow = $3 and coalesce(tenant = $4, tenant is null)
      )
      delete from ${s}.renames r using given
       where (r.workflow, r.tenant) is not distinct from ($1::text, $2::text)
         and (r.workflow, r.tenant) is distinct from ($3, $4)
         and (r.former_workflow, coalesce(r.former_tenant, r.tenant)) is not distinct from (given.workflow, given.tenant)`,
    values,
  };
  const keep: Query = {
    text: `
      insert into ${s}.renames (former_workflow, former_tenant, workflow, tenant)
      select $1::text, $2::text, $3::text, $4::text
      union select former_workflow, coalesce(former_tenant, $2), $3, coalesce($4, tenant) from ${s}.renames
             where workflow = $1 and coalesce(tenant = $2, true)
      except select former_workflow, former_tenant, workflow, tenant from ${s}.renames`,
    values,
  };
  await db.transact([undo, keep]);
}

/** Whether one key has a trace in place of an operation. */
export async function hasOnlyTrace(db: LedgerDb, name: MoveName): Promise<boolean> {
  const [rows] = await db.transact([{ text: onlyTrace(db.schema.sql), values: valuesOf(name) }]);
  return rows.length > 0;
}

/**
 * Gives one key's new name a tombstone that says what its trace says. If that is an import, the old name no longer has
 * it: a message there waits for a person, as it does when an operation has moved.
 */
export async function moveTrace(db: LedgerDb, from: MoveName, to: MoveName): Promise<void> {
  const s = db.schema.sql;
  const renamed = tombstoneOf('found', {
    workflow: 'coalesce($4, workflow)',
    tenant: 'coalesce($5, tenant)',
    key: 'coalesce($6, key)',
  });
  const text = `
    with found as (select *, ${tombstoneOf('found')} as old_hash, ${renamed} as new_hash from (${onlyTrace(s)}) found),
    withdrawn as (
      insert into ${s}.tombstones (hash) select old_hash from found where gap = 'imported' and old_hash <> new_hash
          on conflict (hash) do update set kind = null
    )
    insert into ${s}.tombstones as t (hash, kind, ended_list, left_by)
    select new_hash,
           case when gap in ('erased', 'imported') then gap
                when gap in ('pruned-failure', 'pruned-compensation') then 'failed' end,
           nullif(gap in ('pruned-ending', 'pruned-compensation'), false),
           (select left_by from ${s}.tombstones where hash = old_hash and gap = 'tombstone')
      from found
        on conflict (hash) do update
       set kind = case when 'erased' in (t.kind, excluded.kind) then 'erased'
                       when 'imported' in (t.kind, excluded.kind) then 'imported'
                       when t.kind = excluded.kind or t.left_by is not null then excluded.kind end,
           ended_list = coalesce(t.ended_list, excluded.ended_list),
           left_by = case when t.left_by = excluded.left_by then t.left_by end`;
  const values = [...valuesOf(from), to.workflow ?? null, to.tenant ?? null, to.key ?? null];
  await db.transact([{ text, values }]);
}

/** A query for the name in `valuesOf` with its `gap`, if it has one and no operation. Any watermark may cover it. */
function onlyTrace(s: string): string {
  return `
    select * from (
      select named.*, ${gapOf(s, 'named')} as gap
        from (select $1::text as workflow, $2::text as tenant, $3::text as key, null::timestamptz as occurred_at) named
       where not exists (select from ${s}.operations o
                          where o.workflow = named.workflow and o.tenant = named.tenant and o.key = named.key)
      offset 0) traced
     where gap is not null`;
}

function valuesOf({ workflow, tenant = '', key }: MoveName): unknown[] {
  return [workflow, tenant, key];
}
