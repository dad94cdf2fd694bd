import type { Admission, Admitted } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { gapOf } from '../rules/tombstones.ts';

/**
 * Undoes each operation that this transaction created over a trace of pruning, and returns the admissions that meet
 * one. It must follow the insert: a prune that made room for the insert shows only in a later snapshot. An operation
 * from an earlier transaction stays, so a repeated admission keeps its reservation though the watermark has risen.
 */
export function undoOverGaps(
  s: string,
  admissions: readonly Admission[],
): Query<{ index: number; gap: Admitted['gap'] }> {
  return {
    text: `
      with met as materialized (
        select a.*, ${gapOf(s, 'a')} as gap
          from unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::uuid[], $6::boolean[]) with ordinality
            as a (workflow, key, tenant, occurred_at, owner, waived, n)
         where not a.waived and (exists (select from ${s}.tombstones) or exists (select from ${s}.watermarks))
      ), undone as (
        delete from ${s}.operations
         where id = any(array(
                 select (select o.id from ${s}.operations o
                          where o.workflow = met.workflow and o.key = met.key and o.tenant = met.tenant
                            and o.owner = met.owner and o.xmin = pg_current_xact_id()::xid)
                   from met where gap is not null))
      )
      select n::int - 1 as index, gap from met where gap is not null`,
    values: columns(
      admissions,
      ({ identity }) => identity.workflow,
      ({ identity }) => identity.key,
      ({ identity }) => identity.tenant,
      ({ occurredAt }) => occurredAt?.toISOString(),
      ({ request }) => request.owner,
      ({ waivesGap }) => waivesGap === true,
    ),
  };
}
