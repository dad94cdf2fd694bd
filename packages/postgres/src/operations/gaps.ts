import type { Admission, Gap } from '@quittance/core';
import { columns, IDENTITY } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { perSchema } from '../database/schema.ts';
import { isOfConsumer } from '../rules/consumer-names.ts';
import { formerOperation, movedAway, UNFINISHED_LAST } from '../rules/former-names.ts';
import { hasMoved } from '../rules/placements.ts';
import { rebuildingSince } from '../rules/rebuilds.ts';
import { AS_IMPORTED, gapOf, IS_IMPORTED, tombstoneOf } from '../rules/tombstones.ts';

/** With `imported` and `rebuilt` the operation stays, though not as it was created. */
export type Met = Gap | 'imported' | 'rebuilt';

type Gaps = Query<{ index: number; gap: Met }>;

/**
 * Whether a rebuild takes a message to have had its effect. A watermark keeps no keys, so that includes a first delivery
 * which is no newer than it. It says nothing of a message that has no time.
 */
const HAD_EFFECT = `(
  trace in ('tombstone', 'pruned-ending', 'imported')
  or trace = 'watermark' and (done_already or not waived and occurred_at is not null))`;

const overGaps = perSchema(
  (s) => `
      with traced as materialized (
        select a.*, ${gapOf(s, 'a')} as trace
          from unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::uuid[], $6::boolean[], $7::boolean[])
               with ordinality as a (workflow, key, tenant, occurred_at, owner, waived, done_already, n)
         where exists (select from ${s}.tombstones) or exists (select from ${s}.watermarks)
      ), met as materialized (
        select * from traced,
          lateral (select case when trace is not null then ${movedAway(s, 'traced')} end as former offset 0) moved,
          lateral (
            select case when former is not null then 'former-name'
                        when ${HAD_EFFECT} and ${rebuildingSince(s, 'traced')} is not null then 'rebuilt'
                        when trace = 'imported' or not waived then trace end as gap) judged
         where trace is not null and gap is not null
      ), imported as (
        update ${s}.operations set ${AS_IMPORTED} where id = any(${createdOver(s, `gap = 'imported'`)})
      ), rebuilt as (
        update ${s}.operations
           set rebuilt = true, skips_rest = nullif(id = any(${createdOver(s, `trace = 'pruned-ending'`)}), false)
         where id = any(${createdOver(s, `gap = 'rebuilt'`)})
        returning id, fence
      ), recorded as (
        insert into ${s}.transitions (operation_id, fence, kind, reason)
        select id, fence, 'rebuilt', 'It is taken to have run before, on the word of an import or a trace of pruning.' from rebuilt
      ), ${undoing(s)}
      select n::int - 1 as index, coalesce(former, to_json(gap)) as gap from met`,
);

/**
 * Undoes each operation that this transaction created over a trace of pruning, and returns the admissions that meet
 * one. It must follow the insert: a prune that made room for the insert shows only in a later snapshot. An operation
 * from an earlier transaction stays, so a repeated admission keeps its reservation though the watermark has risen.
 */
export function undoOverGaps(s: string, admissions: readonly Admission[]): Gaps {
  return {
    text: overGaps(s),
    values: columns(
      admissions,
      ...IDENTITY,
      ({ occurredAt }) => occurredAt?.toISOString(),
      ({ request }) => request.owner,
      ({ waivesGap }) => waivesGap === true,
      ({ doneAlready }) => doneAlready === true,
    ),
  };
}

/**
 * The same, for an operation that its consumer has under a former name, and
 * for a key that was imported, or carried from another shard, only under such a name. An admission's last row says most.
 * No statement at all where none was renamed.
 */
export function undoOverFormerNames(s: string, admissions: readonly Admission[]): Gaps[] {
  const asked = admissions.flatMap((admission, index) =>
    (admission.formerNames ?? []).map((former) => ({ ...admission, former, index })),
  );
  if (asked.length === 0) return [];
  const isRival = `${isOfConsumer(s, 'a.consumer', 'o.consumer', 'o.created_at')} and (o.workflow, o.tenant) <> (a.workflow, a.tenant)`;
  const formerTenant = 'coalesce(a.former_tenant, a.tenant)';
  const formerHash = tombstoneOf('a', { workflow: 'a.former_workflow', tenant: formerTenant });
  const wasBroughtIn = `
    exists (select from ${s}.tombstones t where t.hash = ${formerHash} and (t.kind = 'imported' or ${hasMoved(s, formerTenant)}))
    and not exists (select from ${s}.operations o
                     where o.key = a.key and o.workflow = a.workflow and o.tenant = a.tenant
                       and (${IS_IMPORTED} or o.rebuilt) offset 0)`;
  const text = `
    with met as materialized (
      select a.*, 'former-name' as gap
        from (select a.*, ${formerOperation(s, isRival)} as former
                from unnest($1::text[], $2::text[], $3::text[], $4::uuid[], $5::int[], $6::text[], $7::text[], $8::text[],
                            $9::text[], $10::int[], $11::boolean[])
                  as a (workflow, key, tenant, owner, n, consumer, hash, former_workflow, former_tenant, version, waived)
              offset 0) a
       where former is not null or not waived and ${wasBroughtIn}
    ), ${undoing(s)}
    select n - 1 as index, coalesce(former, to_json(gap)) as gap from met order by ${UNFINISHED_LAST}`;
  const values = columns(
    asked,
    ...IDENTITY,
    ({ request }) => request.owner,
    ({ index }) => index + 1,
    ({ arrival }) => arrival.consumer,
    ({ fingerprint }) => fingerprint.hash,
    ({ former }) => former.workflow,
    ({ former: { tenant }, identity }) =>
      tenant === 'any' ? null : tenant === 'same' ? identity.tenant : tenant.fixed,
    ({ fingerprint }) => fingerprint.version,
    ({ waivesGap }) => waivesGap === true,
  );
  return [{ text, values }];
}

/** The last CTE of a statement whose `met` has each admission's identity, `owner` and `gap`. */
function undoing(s: string): string {
  return `undone as (
      delete from ${s}.operations where id = any(${createdOver(s, `gap not in ('imported', 'rebuilt')`)})
    )`;
}

/** SQL for the ids of the operations that this transaction has created for those of `met` that fit `condition`. */
function createdOver(s: string, condition: string): string {
  return `array(
    select (select o.id from ${s}.operations o
             where o.workflow = met.workflow and o.key = met.key and o.tenant = met.tenant
               and o.owner = met.owner and o.xmin = pg_current_xact_id()::xid)
      from met where ${condition})`;
}
