import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { neededByEffect } from '../rules/binding.ts';
import { interventionLock } from '../rules/custody-due.ts';
import { hasUnpublished } from '../rules/outbox.ts';
import { hasIncident, removeEvidence } from '../rules/prunable.ts';
import { subjectHash, tombstoneOf } from '../rules/tombstones.ts';
import { hasOpenOperation, IS_OPEN } from '../rules/unfinished.ts';
import { lockSearchIndex, outdateSegments } from './search-index.ts';

/** Whose data is to go. Without `keys`, all of the tenant's. */
export interface Subject {
  readonly workflow: string | undefined;
  readonly tenant: string;
  readonly keys: readonly string[] | undefined;
}

interface Survey {
  readonly operations: ReadonlyArray<{ readonly id: string; readonly key: string }>;
  readonly open: number;
  readonly messages: number;
  readonly unattributed: number;
}

export const ERASED = '[erased]';

/** Every statement here takes these as `$1` to `$4`. */
function valuesOf({ workflow, tenant, keys }: Subject): unknown[] {
  return [
    workflow ?? null,
    tenant,
    keys ?? null,
    keys?.map((key) => subjectHash(tenant, key)) ?? [subjectHash(tenant)],
  ];
}

/** A conflicting payload that was run separately has its key with a hash behind it. */
function isChosen(alias: string): string {
  return `(${alias}.workflow = coalesce($1::text, ${alias}.workflow) and ${alias}.tenant = $2::text and ($3::text[] is null
           or ${alias}.key = any($3) or regexp_replace(${alias}.key, '#[0-9a-f]{16}$', '') = any($3)))`;
}

const IS_CHOSEN_GAP = `(c.gap_for && $4::uuid[] and c.gap_in = coalesce($1::text, c.gap_in))`;

/** SQL for whether custody row `c` is more than a dead letter of the chosen operations. */
function isNeeded(s: string): string {
  return `(c.due_at is not null or c.claimed_until > clock_timestamp() is true or ${neededByEffect(s)}
           or c.holds_followers and exists (select from ${s}.custody follower
                where follower.ordering_hash = c.ordering_hash and follower.consumer = c.consumer and follower.due_at is not null)
           or case when c.operation_id is null then ${IS_CHOSEN_GAP} is not true
                   else exists (select from ${s}.operations other where other.id = c.operation_id and not ${isChosen('other')}) end)`;
}

function messagesOf(s: string, id: string): string {
  return `(select * from ${s}.custody where operation_id = ${id}
           union all select * from ${s}.custody where earlier_steps @> array[${id}]) c`;
}

function isOpen(s: string): string {
  return `(${IS_OPEN} or ${hasUnpublished(s)}
    or ${hasIncident(s)}
    or exists (select from ${messagesOf(s, 'o.id')} where ${isNeeded(s)})
    or exists (select from ${s}.deliveries d
               where d.operation_id = o.id and d.disposition is distinct from 'acked' and ${hasOpenOperation(s, 'd.id')} offset 0))`;
}

export async function survey(db: LedgerDb, subject: Subject): Promise<Survey> {
  const s = db.schema.sql;
  const candidates = subject.keys
    ? `(select distinct on (id) near.* from unnest($3::text[]) given, lateral (
          select * from ${s}.operations where key = given
          union all select * from ${s}.operations where key between given || '#' and given || '#g' offset 0) near)`
    : `${s}.operations`;
  const query: Query<Survey> = {
    text: `
      with chosen as materialized (
        select o.id, o.key, ${isOpen(s)} as open from ${candidates} o where ${isChosen('o')}
      ), gaps as materialized (
        select c.id, ${isNeeded(s)} as open from ${s}.custody c where ${IS_CHOSEN_GAP}
      )
      select coalesce((select json_agg(json_build_object('id', id::text, 'key', key) order by id) from chosen), '[]') as operations,
             ((select count(*) from chosen where open) + (select count(*) from gaps where open))::int as open,
             (select count(*)::int from (select c.id from chosen, lateral ${messagesOf(s, 'chosen.id')}
                                         union select id from gaps) letters) as messages,
             (select count(*)::int from ${s}.custody
               where operation_id is null and gap_for is null and earlier_steps is null)
               + (select count(*)::int from ${s}.outbox where operation_id is null and envelope is not null) as unattributed`,
    values: valuesOf(subject),
  };
  const [[row]] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  return row as Survey;
}

/** CTEs that remove what else is known of the custody rows whose `id` is in the CTE `letters`, present or past. */
function forgetLetters(s: string): string {
  return `
    handovers_gone as (delete from ${s}.handovers where custody_id in (select id from letters)),
    unnamed as (update ${s}.action_messages set message_id = null where custody_id in (select id from letters)),
    unexplained as (
      update ${s}.actions set reason = '${ERASED}' where terms ->> 'custodyId' in (select id::text from letters)
    ), lone_gone as (
      delete from ${s}.transitions where operation_id is null and custody_id in (select id from letters)
    )`;
}

/** Covers the keys that have only a trace. See `isErased`. */
export async function eraseTraces(db: LedgerDb, { workflow = '', tenant, keys = [''] }: Subject): Promise<void> {
  const text = `
    insert into ${db.schema.sql}.tombstones (hash, kind)
    select distinct ${tombstoneOf('given')}, 'erased'
      from (select $1::text as workflow, $2::text as tenant, unnest($3::text[]) as key) given order by 1
        on conflict (hash) do update set kind = 'erased'`;
  await db.transact([{ text, values: [workflow, tenant, keys] }]);
}

/** The messages that met a tombstone of the subject, and so have no operation. */
export async function eraseGaps(db: LedgerDb, subject: Subject): Promise<void> {
  const s = db.schema.sql;
  const text = `
    with letters as (delete from ${s}.custody c where ${IS_CHOSEN_GAP} and not ${isNeeded(s)} returning id), ${forgetLetters(s)}
    select`;
  await db.transact([{ text, values: valuesOf(subject) }], { deadlineMs: SCAN_DEADLINE_MS });
}

/** Judges them again under their locks. Resolves to how many have gone. */
export async function eraseOperations(db: LedgerDb, subject: Subject, ids: readonly string[]): Promise<number> {
  const s = db.schema.sql;
  const lock = `select from ${s}.operations where id = any($1::bigint[]) order by id for update`;
  const goneIds = 'array(select id from gone)';
  const remove: Query<{ count: number }> = {
    text: `
      with gone as (
        delete from ${s}.operations o where o.id = any($5::bigint[]) and ${isChosen('o')} and not ${isOpen(s)}
        returning id, workflow, key, tenant, effect_id
      ), ${removeEvidence(s)}, held as (
        delete from ${s}.custody where operation_id = any(${goneIds}) or earlier_steps && ${goneIds} returning id
      ), letters as (
        select id from held union select custody_id from ${s}.transitions where operation_id = any(${goneIds})
      ), ${forgetLetters(s)}, named as (
        delete from ${s}.outputs x using gone
         where x.workflow = gone.workflow and x.tenant = gone.tenant and (x.name = gone.key or $3::text[] is null)
      ), referred as (
        -- The output is shared with other keys, whose order it still guards.
        update ${s}.outputs x set reference = '${ERASED}' from gone
         where x.workflow = gone.workflow and x.tenant = gone.tenant and x.reference = gone.effect_id
           and $3::text[] is not null and x.name not in (select key from gone)
      ), outdated as (${outdateSegments(s, goneIds)}), buried as (
        insert into ${s}.tombstones (hash, kind) select ${tombstoneOf('gone')}, 'erased' from gone order by 1
            on conflict (hash) do update set kind = 'erased'
      )
      select count(*)::int as count from gone`,
    values: [...valuesOf(subject), ids],
  };
  const [, , , [row]] = await db.transact([
    lockSearchIndex(s),
    { text: lock, values: [ids] },
    interventionLock(s),
    remove,
  ]);
  return row?.count ?? 0;
}
