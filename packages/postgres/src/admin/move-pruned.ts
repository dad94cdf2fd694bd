import type { MoveName } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { HAS_RECEIPT } from '../rules/binding.ts';
import { gapOf, knownAs, tombstoneOf } from '../rules/tombstones.ts';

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
      with inherited as (
        select r.ctid as place, r.former_workflow, coalesce(r.former_tenant, r.tenant) as former_tenant,
               coalesce($4::text, r.tenant) as new_tenant
          from ${s}.renames r
         where r.workflow = $1::text and coalesce(r.tenant = $2::text, $2 is null)
           and (r.workflow, r.tenant) is distinct from ($3::text, coalesce($4, r.tenant))
      ), undone as (
        select place from inherited where (former_workflow, former_tenant) is not distinct from ($3, new_tenant)
      ), passed_on as (
        select place from inherited i
         where exists (select from undone) and exists (
                 select from ${s}.renames r
                  where r.workflow = $3 and coalesce(r.tenant = i.new_tenant, r.tenant is null)
                    and (r.former_workflow, coalesce(r.former_tenant, i.new_tenant))
                        is not distinct from (i.former_workflow, i.former_tenant))
      )
      delete from ${s}.renames where ctid in (select place from undone union select place from passed_on)`,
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
 * Gives one key's new name a tombstone that says what its trace says. If that is an import, the old names no longer have
 * it: a message there waits for a person, as it does when an operation has moved. Resolves to how many have moved, which
 * is none where the new name has other work that can still run, or where no trace is of the `only` kind.
 */
export async function moveTrace(db: LedgerDb, from: MoveName, to: MoveName, only?: 'imported'): Promise<number> {
  const s = db.schema.sql;
  const isOfKind = `$7::text is null or $7 = (select kind from ${s}.tombstones where hash = ${tombstoneOf('known')})`;
  const text = `
    with moving as (
      select gap, ${tombstoneOf('old')} as old_hash, ${tombstoneOf('given')} as new_hash,
             case gap when 'tombstone' then own.left_by end as left_by,
             array(select ${tombstoneOf('known')} from ${knownAs(s, 'old')}) as old_hashes
        from (${onlyTrace(s, isOfKind)}) old
             left join ${s}.tombstones own on own.hash = ${tombstoneOf('old')},
             lateral (select coalesce($4, workflow) as workflow, coalesce($5, tenant) as tenant, coalesce($6, key) as key) given
       where gap = coalesce($7, gap)
         and not exists (select from ${s}.operations o
                          where o.workflow = given.workflow and o.tenant = given.tenant and o.key = given.key
                            and not ${HAS_RECEIPT} and o.id is distinct from own.left_by)
    ), withdrawn as (
      insert into ${s}.tombstones as t (hash)
      select distinct name from moving, unnest(old_hashes) name
       where gap = 'imported' and new_hash not in (old_hash, name)
         and (name = old_hash or exists (select from ${s}.tombstones where hash = name offset 0))
          on conflict (hash) do update set kind = null where t.kind = 'imported'
    )
    insert into ${s}.tombstones as t (hash, kind, ended_list, left_by)
    select new_hash,
           case when gap in ('erased', 'imported') then gap
                when gap in ('pruned-failure', 'pruned-compensation') then 'failed' end,
           nullif(gap in ('pruned-ending', 'pruned-compensation'), false),
           left_by
      from moving
        on conflict (hash) do update
       set kind = case when 'erased' in (t.kind, excluded.kind) then 'erased'
                       when 'imported' in (t.kind, excluded.kind) then 'imported'
                       when t.kind = excluded.kind or t.left_by is not null then excluded.kind end,
           ended_list = coalesce(t.ended_list, excluded.ended_list),
           left_by = case when t.left_by = excluded.left_by then t.left_by end
    returning 1`;
  const values = [...valuesOf(from), to.workflow ?? null, to.tenant ?? null, to.key ?? null, only ?? null];
  const [rows] = await db.transact([{ text, values }]);
  return rows.length;
}

/** A query for the name in `valuesOf` with its `gap`, if it has one and no operation. Any watermark may cover it. */
function onlyTrace(s: string, condition?: string): string {
  return `
    select * from (
      select named.*, ${gapOf(s, 'named', condition)} as gap
        from (select $1::text as workflow, $2::text as tenant, $3::text as key, null::timestamptz as occurred_at) named
       where not exists (select from ${s}.operations o
                          where o.workflow = named.workflow and o.tenant = named.tenant and o.key = named.key)
      offset 0) traced
     where gap is not null`;
}

function valuesOf({ workflow, tenant = '', key }: MoveName): unknown[] {
  return [workflow, tenant, key];
}
