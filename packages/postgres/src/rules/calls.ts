import { hasUnpublished } from './outbox.ts';

/** SQL for the provider's id of the effect of operation `o`, once anyone has given it. */
export function knownEffect(s: string): string {
  return `(select k.effect_id from ${s}.calls k
            where k.operation_id = o.id and k.result = 'confirmed' order by k.answered_at limit 1)`;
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
  return `(o.state in ('received', 'reserved') and ${effectUnsettled(s)})`;
}

/**
 * SQL for whether call `k` could still reach its provider. Format version 4 kept no owner and did not note a call's
 * end, so for its calls that is read from the failure that their worker recorded.
 */
export function mayStillLand(s: string): string {
  return `(k.deadline > clock_timestamp() and not coalesce(k.ended, k.owner is null and exists (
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
  return `
    case when o.first_intent_at is not null then json_build_object(
      'absentAfterMs', ${absentAfterMs},
      'providerKey', (select k.provider_key from ${s}.calls k where k.operation_id = o.id order by k.at limit 1),
      'inDoubt', ${inDoubt(s)}, 'effectId', ${knownEffect(s)}, 'windowMs', o.window_ms, 'lookups', o.lookups,
      'sinceFirstMs', ${since('o.first_intent_at')} + 1, 'sinceDeadlineMs', coalesce(${since(deadline)}, 0),
      'inReview', o.review_since is not null) end`;
}

/**
 * The SET clause by which workers give operation `o` up, where `fails` holds. It does not fail if its effect exists or
 * may exist: it goes to review. Where only `reviews` holds, it goes to review if it is still in doubt.
 */
export function giveUp(s: string, { fails, reviews } = { fails: 'true', reviews: 'true' }): string {
  const needsPerson = `(${reviews} and ${inDoubt(s)} or ${fails} and ${knownEffect(s)} is not null)`;
  return `
    state = case when ${fails} and not ${needsPerson} then 'terminal-failure' else 'received' end,
    review_since = case when ${needsPerson} then clock_timestamp() end`;
}
