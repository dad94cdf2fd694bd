import { REFUSED_REASON } from '@quittance/core';
import { inCustody } from './binding.ts';
import { namesOf } from './consumer-names.ts';
import { headOf } from './custody-order.ts';
import { waitsUntil } from './snapshot.ts';
import { mayHaveHit } from './suspicion.ts';
import { IS_OPEN } from './unfinished.ts';

/** How long work may be due before a person is told that no worker has come to it. */
const OVERDUE_BEFORE = `now() - interval '15 minutes'`;

/** The causes for which a message waits in the ordinary course of things. */
const ORDINARY = `('retry', 'busy', 'near-limit', 'follower', 'handoff', 'unpublished', 'indeterminate', 'pending', 'codec-unavailable')`;

/** Whether custody row `c` needs code for its operation `o`. A finished one must still be compared with the message. */
const ROW_NEEDS_CODE = `${IS_OPEN} or c.cause = 'unknown-fingerprint-version' and o.id is not null`;

/** SQL for whether custody row `c` is there because the database refuses a statement for it. */
export const IS_REFUSED: string = `c.reason = '${REFUSED_REASON}'`;

/** SQL for a JSON list of the live workers' consumers. */
export function liveConsumers(s: string): string {
  return `(select coalesce(jsonb_agg(reported.value || jsonb_build_object('format', w.report -> 'format')), '[]')
           from ${s}.workers w, jsonb_array_elements((w.report -> 'consumers')::jsonb) reported
           where w.expires_at > now())`;
}

/** SQL for whether one of a JSON list of `consumers` has this name. */
export function isListed(consumers: string, name: string): string {
  return `${consumers} @> jsonb_build_array(jsonb_build_object('name', ${name}))`;
}

/**
 * SQL for whether one of a JSON list of `consumers` has this name, and code for operation `o` if that `needsCode`. A
 * worker of format version 4 names only its workflows.
 */
export function isServed(consumers: string, name: string, needsCode: string = IS_OPEN): string {
  const has = (fields: string): string =>
    `${consumers} @> jsonb_build_array(jsonb_build_object('name', ${name}, ${fields}))`;
  const serves = (tenant: string): string =>
    has(`'serves', jsonb_build_array(jsonb_strip_nulls(jsonb_build_object(
           'workflow', o.workflow, 'tenant', ${tenant}, 'versions', jsonb_build_array(o.fingerprint_version),
           'external', nullif(o.first_intent_at is not null and ${IS_OPEN}, false))))`);
  return `case when (${needsCode}) is not true then ${isListed(consumers, name)}
               else ${serves('o.tenant')} or o.tenant <> '' and ${serves('true')}
                    or ${has(`'format', null, 'workflows', jsonb_build_array(o.workflow)`)} end`;
}

/**
 * SQL for why custody row `c`, whose operation is `o`, needs a person though it waits for a worker. Null if it does not.
 * A row that is `unrouted` and has been put off is one whose binding a worker has refused.
 */
export function attentionOf(s: string): string {
  const paused = `exists (select from ${s}.pauses p where p.name = case p.kind when 'consumer' then c.consumer end
                            or p.kind = 'workflow' and ${liveConsumers(s)} @> jsonb_build_array(
                              jsonb_build_object('name', c.consumer, 'workflows', jsonb_build_array(p.name))))`;
  const isHead = `(c.ordering_hash is null or c.id = ${headOf(s, 'c.consumer', 'c.ordering_hash')})`;
  return `
    case when c.due_at is null then null
         when c.cause = 'unrouted' and c.due_at > c.cause_since + interval '1 second' then 'unserved'
         when ${IS_REFUSED} then 'overdue'
         when c.claimed_until > now() then null
         when not ${isServed(liveConsumers(s), 'c.consumer', ROW_NEEDS_CODE)} then 'unserved'
         when c.cause not in ${ORDINARY} and c.cause_since < ${OVERDUE_BEFORE} and c.due_at > now() then 'overdue'
         when c.due_at < ${OVERDUE_BEFORE} then case when ${isHead} and not ${paused} then 'overdue' end end`;
}

/**
 * A query for those of some open operations `o` that neither a worker nor custody has, and that their broker is not
 * expected to bring back: each `id`, and `since` when. The ledger cannot ask a broker, so where it has no sign it allows
 * for a backlog.
 */
export function withoutMessage(s: string, operations: string): string {
  const live = liveConsumers(s);
  const isDropped = `(select bool_or(${isListed(live, 'name')}) and not bool_or(${isServed(live, 'name')})
                      from unnest(${namesOf(s, 'o.consumer')}) name)`;
  return `
    select o.id, least(idle.since, now()) as since
    from ${operations}
    left join lateral (select kind, at from ${s}.transitions
                       where operation_id = o.id and kind <> 'discarded' order by id desc limit 1) latest on true,
    lateral (select greatest(${waitsUntil(s)}, latest.at, o.created_at) as since) idle
    where (o.owner is null or idle.since <= now()) and latest.kind is distinct from 'returned'
      and (latest.kind in ('redriven', 'resolved', 'review') or idle.since < ${OVERDUE_BEFORE}
           or o.lease_started_at <= (select max(until) from ${s}.losses l where ${mayHaveHit('o')})
           or ${isDropped})
      and not ${inCustody(s)}`;
}
