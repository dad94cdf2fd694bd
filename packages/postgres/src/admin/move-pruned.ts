import type { MoveName } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { tombstoneOf } from '../rules/tombstones.ts';

/**
 * Makes a copy of pruned work meet its trace under the new name. A tombstone is a hash and cannot be renamed, so the
 * rename is kept instead. Where no old tenant is named, it is taken to be the new one's own, or none if that is given.
 * One key that still has its operation needs no trace, since the operation moves.
 */
export async function movePruned(db: LedgerDb, from: MoveName, to: MoveName): Promise<void> {
  const s = db.schema.sql;
  const former = [from.workflow, from.tenant ?? (to.tenant === undefined ? null : '')];
  const values = [...former, to.workflow ?? from.workflow, to.tenant ?? from.tenant ?? null];
  const ofAll: Query = {
    text: `
      insert into ${s}.renames (former_workflow, former_tenant, workflow, tenant)
      select $1::text, $2::text, $3::text, $4::text
      union select former_workflow, coalesce(former_tenant, $2), $3, coalesce($4, tenant) from ${s}.renames
             where workflow = $1 and coalesce(tenant = $2, true)
      except select former_workflow, former_tenant, workflow, tenant from ${s}.renames`,
    values,
  };
  const ofOne: Query = {
    text: `
      insert into ${s}.tombstones as t (hash, left_by)
      select ${tombstoneOf('given')}, case when trace.kind is null then trace.left_by end
        from (select $3::text as workflow, coalesce($4::text, '') as tenant, $6::text as key) given,
             (select $1::text as workflow, coalesce($2::text, '') as tenant, $5::text as key) former
             left join ${s}.tombstones trace on trace.hash = ${tombstoneOf('former')}
       where (trace.hash is not null
              or exists (select from ${s}.watermarks w where w.workflow = former.workflow and w.tenant = former.tenant))
         and not exists (select from ${s}.operations o
                          where o.workflow = former.workflow and o.tenant = former.tenant and o.key = former.key)
          on conflict (hash) do update set left_by = null where t.left_by is distinct from excluded.left_by`,
    values: [...values, from.key, to.key ?? from.key],
  };
  await db.transact([from.key === undefined ? ofAll : ofOne]);
}
