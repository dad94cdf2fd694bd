import type { Query } from '../database/ledger-db.ts';
import { needsMessage } from './calls.ts';
import { isOfConsumer, namesOf } from './consumer-names.ts';
import { operationIdOf } from './operation-id.ts';
import { IS_IMPORTED } from './tombstones.ts';

/** A conflicting payload only shares a key with the operation that it stopped at, so a deploy may give it another. */
const ROW_IDS = `array[case when c.cause <> 'conflict' then c.operation_id end] || c.earlier_steps`;

/** SQL for whether operation `o` needs no message any more: its effect is committed, or its failure is compensated. */
export const HAS_RECEIPT = '(o.effect_id is not null or o.handled is not null)';

/** SQL for whether no later handler of its list may run after operation `o`. */
export const ENDS_LIST = '(o.handled is not null or o.skips_rest is true)';

/**
 * SQL for the ids of the operations that a consumer's message is known by its content to have been to. A call binds it
 * for good, as does the end of its list. A list or a retry binds it until its ack, so that a deliberate replay can run local handlers under new names.
 */
export function reachedBy(s: string, consumer: string, contentHash: string): string {
  return `array(
    select unnest(array_append(made.earlier_steps, made.operation_id)) from ${s}.calls made
    where made.content_hash = ${contentHash} and ${isOfConsumer(s, consumer, 'made.consumer', 'made.at')}
    union all
    select unnest(array_append(step.earlier_steps, step.id)) from ${s}.operations step
    where step.content_hash = ${contentHash} and ${isOfConsumer(s, consumer, 'step.consumer', 'step.created_at')}
      and (step.state not in ('ack-pending', 'acknowledged') or step.skips_rest))`;
}

/** SQL for the ids of the operations that custody row `c` is bound to. */
export function boundIds(s: string): string {
  return `(${ROW_IDS} || ${reachedBy(s, 'c.consumer', 'c.content_hash')})`;
}

/** Locks the operations that some custody rows are bound to, in one order. */
export function lockBound(s: string, custodyIds: readonly string[]): Query {
  return {
    text: `
      select from ${s}.operations
      where id = any(array(select unnest(${boundIds(s)}) from ${s}.custody c where c.id = any($1::bigint[])))
      order by id for no key update`,
    values: [custodyIds],
  };
}

/** SQL for the ids that a message's own custody row names. The broker still has it too if its ack was lost. */
export function storedCopyIds(s: string, consumer: string, contentHash: string): string {
  return `array(
    select unnest(${ROW_IDS}) from unnest(${namesOf(s, consumer)}) name,
      lateral (select * from ${s}.custody where consumer = name and content_hash = ${contentHash} offset 0) c)`;
}

/** SQL for a JSON list of the `BoundOperation`s that have these ids. */
export function boundJson(s: string, ids: string): string {
  return `
    (select coalesce(json_agg(json_build_object(
       'operationId', ${operationIdOf('o')},
       'identity', json_build_object('tenant', o.tenant, 'workflow', o.workflow, 'key', o.key),
       'fingerprint', case when ${IS_IMPORTED} is not true
         then json_build_object('version', o.fingerprint_version, 'hash', encode(o.fingerprint, 'hex')) end,
       'finished', ${HAS_RECEIPT}, 'endsList', ${ENDS_LIST}, 'hasOpenEffect', ${needsMessage(s)},
       'isLastCall', exists (select from ${s}.calls k where k.operation_id = o.id and k.content_hash is not null offset 0)
         and not exists (select from ${s}.operations later where later.id = any(${ids}) and o.id = any(later.earlier_steps))) order by o.id), '[]')
     from ${s}.operations o where o.id = any(${ids}))`;
}

/**
 * SQL for whether an outside effect needs the message in custody row `c`, whatever the row's cause says. One that waits for
 * another shard may have an open call there.
 */
export function neededByEffect(s: string): string {
  return `(c.cause = 'shard-down' or exists (select from ${s}.operations o where o.id = any(${boundIds(s)}) and ${needsMessage(s)}))`;
}

/** SQL for whether custody holds a message of operation `o`, in a row `held` that also meets `condition`. */
export function inCustody(s: string, condition = 'true'): string {
  return `(exists (select from ${s}.custody held where held.operation_id = o.id and held.cause <> 'conflict' and ${condition} offset 0)
           or exists (select from ${s}.custody held where held.earlier_steps @> array[o.id] and ${condition} offset 0))`;
}
