import { hasUnpublished } from './outbox.ts';
import { IS_OPEN } from './unfinished.ts';

/** SQL for the provider's id of the effect of operation `o`, once anyone has given it. */
export function knownEffect(s: string): string {
  return `(select k.effect_id from ${s}.calls k
            where k.operation_id = o.id and k.result = 'confirmed' order by k.answered_at limit 1)`;
}

/** SQL for the `StoredData` of call `k`, as JSON. */
const DATA_JSON = `case when k.data is not null then json_build_object('base64', encode(k.data, 'base64'), 'encrypted', k.data_encrypted) end`;

/** SQL for the data that came with the effect of operation `o` that has this id. */
export function effectData(s: string, effectId: string): string {
  return `(select ${DATA_JSON} from ${s}.calls k
           where k.operation_id = o.id and k.effect_id = ${effectId} and k.data is not null order by k.answered_at limit 1)`;
}

/**
 * SQL for a `value` of call `k` of operation `o`, if that is a refusal that stands: no call is open, none was answered
 * later, and the operation has not failed for good since, which a redrive would undo.
 */
function ofRefusal(s: string, value: string): string {
  return `
    (select case when k.result = 'not-applied' and k.reason is not null and not exists (
              select from ${s}.transitions t
              where t.operation_id = o.id and t.fence >= k.fence and t.kind in ('terminal', 'compensated', 'replaced') offset 0)
            then ${value} end
     from (select * from ${s}.calls where operation_id = o.id
           order by result is null desc, answered_at desc, abs(fence) desc limit 1) k)`;
}

/** SQL for whether the provider has said something of operation `o` that rules out another call. */
export function endsCalls(s: string): string {
  return `(${hasOpenCall(s, 'k.pending_id is not null')} or ${ofRefusal(s, 'k.final')} is true)`;
}

/** SQL for whether operation `o` has a call with no result that also meets `condition`, in which the call is `k`. */
export function hasOpenCall(s: string, condition = 'true'): string {
  return `exists (select from ${s}.calls k where k.operation_id = o.id and k.result is null and ${condition} offset 0)`;
}

/** SQL for whether nobody knows if the effect of operation `o` has happened. */
export function inDoubt(s: string): string {
  return `(o.first_intent_at is not null and o.effect_id is null and ${hasOpenCall(s)} and ${knownEffect(s)} is null)`;
}

/** SQL for whether an outside effect of operation `o` exists or may exist, and is not recorded. */
export function effectUnsettled(s: string): string {
  return `(o.first_intent_at is not null and o.effect_id is null and (${hasOpenCall(s)} or ${knownEffect(s)} is not null))`;
}

/** SQL for whether operation `o` needs its message for an outside effect. One that a person has abandoned does not. */
export function needsMessage(s: string): string {
  return `(${IS_OPEN} and ${effectUnsettled(s)})`;
}

/**
 * SQL for whether call `k` could still reach its provider. Format version 4 kept no owner and did not note a call's
 * end, so for its calls that is read from the failure that their worker recorded.
 */
export function mayStillLand(s: string): string {
  return `(k.pending_until > clock_timestamp() is true or k.deadline > clock_timestamp() and not coalesce(k.ended, k.owner is null and exists (
    select from ${s}.transitions t
    where t.operation_id = k.operation_id and t.fence = k.fence and t.kind in ('failed', 'interrupted', 'review')
      and t.reason !~ '^The outcome is unknown: (The attempt|The worker stopped|The reservation ran out)')))`;
}

/** SQL for whether the effect of operation `o` still lacks a publication that its contract waits for. */
export function awaitsPublication(s: string): string {
  return `case when o.awaits_publication then ${hasUnpublished(s)} else false end`;
}

/** SQL for the `Calls` of operation `o`, as JSON. Null, at no cost, for one that has made none. */
export function callsJson(s: string): string {
  const since = (time: string): string => `floor(extract(epoch from clock_timestamp() - ${time}) * 1000)`;
  const deadline = `(select max(k.deadline) from ${s}.calls k where k.operation_id = o.id and k.result is null)`;
  const absentAfterMs = `
    (select case when count(*) = count(ms) then coalesce(max(ms), 0) end
     from (select case when k.contract is not null then (terms ->> 'absentAfterMs')::float8 when k.loss_id is null then 0 end as ms
           from ${s}.calls k left join lateral (select terms from ${s}.contracts where hash = k.contract offset 0) made on true
           where k.operation_id = o.id and k.result is null) declared)`;
  const until = (time: string): string => `ceil(extract(epoch from ${time} - clock_timestamp()) * 1000)`;
  const providerKey = `(select k.provider_key from ${s}.calls k where k.operation_id = o.id
                        order by k.result is null desc, abs(k.fence) desc limit 1)`;
  const pending = `
    (select json_build_object('id', k.pending_id, 'leftMs', ${until('k.pending_until')}) from ${s}.calls k
     where k.operation_id = o.id and k.result is null and k.pending_id is not null order by k.pending_until limit 1)`;
  const refusal = `json_build_object(
    'reason', k.reason, 'final', k.final is true, 'waitMs', greatest(0, ${until('k.retry_at')}), 'data', ${DATA_JSON})`;
  return `
    case when o.first_intent_at is not null then json_build_object(
      'absentAfterMs', ${absentAfterMs}, 'providerKey', ${providerKey},
      'newKey', (select true from ${s}.calls k where k.operation_id = o.id and k.new_key and k.provider_key = ${providerKey} limit 1),
      'onlyPresumed', (select nullif(bool_and(k.loss_id is not null), false) from ${s}.calls k where k.operation_id = o.id and k.result is null),
      'pending', ${pending}, 'refusal', ${ofRefusal(s, refusal)}, 'data', ${effectData(s, `coalesce(o.effect_id, ${knownEffect(s)})`)},
      'inDoubt', ${inDoubt(s)}, 'effectId', ${knownEffect(s)}, 'windowMs', o.window_ms, 'lookups', o.lookups,
      'sinceFirstMs', ${since('o.first_intent_at')} + 1, 'sinceDeadlineMs', coalesce(${since(deadline)}, 0),
      'inReview', o.review_since is not null) end`;
}

/** SQL for when and why workers give an operation up. */
interface GivingUp {
  readonly fails: string;
  readonly reviews: string;
  readonly runsOnFailure: string;
  readonly cause: string;
  readonly reason: string;
  readonly attempts: string;
}

/**
 * The SET clause by which workers give operation `o` up, where `fails` holds. It does not fail if its effect exists or
 * may exist: it goes to review. Where only `reviews` holds, it goes to review if it is still in doubt. One whose
 * `onFailure` has yet to commit stays open for that.
 */
export function giveUp(s: string, { fails, reviews, runsOnFailure, cause, reason, attempts }: GivingUp): string {
  return `
    (state, review_since, failure) = (
      select case when ${fails} and not needs_person and not compensates then 'terminal-failure' else 'received' end,
             case when needs_person then clock_timestamp() end,
             case when ${fails} and not needs_person and compensates
                  then jsonb_build_object('cause', ${cause}, 'reason', ${reason}, 'attempts', ${attempts}) else o.failure end
      from (select ${reviews} and ${inDoubt(s)} or ${fails} and ${knownEffect(s)} is not null as needs_person,
                   ${runsOnFailure} and o.on_failure_at is null as compensates offset 0) judged)`;
}

/** SQL for the kind of transition that operation `o` has made, once `giveUp` has failed it. */
export const GIVEN_UP_AS = `case when o.review_since is not null then 'review' when o.state = 'received' then 'failing' else 'terminal' end`;
