import { checkFlag, type Identity, invalidOption, QuittanceError, type Verdict } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';
import { requireFinalized } from '../migrations/version.ts';
import { hasOpenCall, inDoubt, knownEffect, mayStillLand, needsMessage } from '../rules/calls.ts';
import { interventionLock, wakeMessages } from '../rules/custody-due.ts';
import { callInFlight, isRunning, publicState } from '../rules/state.ts';
import { listAgain } from '../rules/unfinished.ts';
import { type Actor, recordAction, recordTouched } from './actions.ts';

/** Raises the fence, so that a reconciler who is at work can no longer act on what it finds. */
export async function resolve(
  db: LedgerDb,
  { workflow, key, tenant }: Identity,
  decision: Verdict & Actor,
): Promise<void> {
  const newKey = decision.outcome === 'not-happened' && decision.newKey;
  if (newKey) await requireFinalized(db, 'A new provider key');
  const s = db.schema.sql;
  const named = 'o.workflow = $1 and o.key = $2 and o.tenant = $3';
  const identity = [workflow, key, tenant];
  const awaited = `${needsMessage(s)} and not ${callInFlight(s)}`;
  const lock: Query = { text: `select from ${s}.operations o where ${named} for no key update`, values: identity };
  const ownAction = recordAction(s, {
    action: `'resolve'`,
    by: '$6',
    reason: '$7',
    terms: `jsonb_build_object('outcome', $4::text, 'effectId', $5::text, 'newKey', $9::boolean)`,
    operationId: 'id',
    from: 'resolved where $10::bigint is null',
  });
  const letters = `${s}.custody where operation_id = (select id from resolved) and cause <> 'conflict'`;
  const decide: Query<{ state: string; resolved: boolean; awaited: boolean; in_flight_until: number | null }> = {
    text: `
      with resolved as (
        update ${s}.operations o
           set state = case $4::text when 'abandoned' then 'terminal-failure' else 'received' end,
               reason = case when $4 <> 'abandoned' then null
                          when ${inDoubt(s)} then 'A person abandoned it, with its outcome unknown.'
                          else format('A person abandoned its record. Its effect exists as %s.', ${knownEffect(s)}) end,
               fence = o.fence + 1, owner = null, review_since = null, retry_at = null,
               attempts = 0, interruptions = 0, lookups = 0, alone = false, failure = null, deferred_since = null
         where ${named} and ${awaited}
          and (${inDoubt(s)} or $4 = 'abandoned' and not ${isRunning(s)})
          and not ($4 = 'not-happened' and ${hasOpenCall(s, mayStillLand(s))})
           and not ${hasOpenCall(s, `date_trunc('milliseconds', k.at) > $8::timestamptz`)}
        returning o.id, o.fence
      ), answered as (
        update ${s}.calls
           set result = case $4 when 'happened' then 'confirmed' else 'not-applied' end, effect_id = $5,
               answered_by = 'person', answered_at = clock_timestamp(), new_key = $9
         where operation_id = (select id from resolved) and result is null and $4 <> 'abandoned'
      ), recorded as (
        insert into ${s}.transitions (operation_id, fence, kind, actor, reason)
        select id, fence, 'resolved', $6, $4 || ': ' || $7 from resolved
      ), own_action as (${ownAction}
      ), touched as (${recordTouched(s, 'coalesce($10, (select id from own_action))', letters)}
      ), listed as (${listAgain(s, 'resolved')}), woken as (${wakeMessages(s, '(select id from resolved)')})
      select ${publicState(s)} as state, exists (select from resolved) as resolved,
             ${awaited} as awaited,
             (select ${epochMs('max(greatest(k.deadline, k.pending_until))')} from ${s}.calls k
              where k.operation_id = o.id and k.result is null and ${mayStillLand(s)} and ${inDoubt(s)}) as in_flight_until
        from ${s}.operations o where ${named}`,
    values: [
      ...identity,
      decision.outcome,
      decision.outcome === 'happened' ? decision.effectId : null,
      decision.by,
      decision.reason,
      decision.asOf?.toISOString() ?? null,
      newKey || null,
      decision.actionId ?? null,
    ],
  };
  const [, , [found]] = await db.transact([lock, interventionLock(s), decide]);
  if (found?.resolved) return;
  if (decision.outcome !== 'not-happened' || !found?.in_flight_until || !found.awaited) {
    throw notIndeterminate(found?.state);
  }
  throw new QuittanceError(
    'NOT_INDETERMINATE',
    `Nothing was resolved: a call may still be on its way to the provider or pending there, until ` +
      `${new Date(found.in_flight_until).toISOString()}. Ask the provider again after that.`,
  );
}

export function notIndeterminate(state: string | undefined): QuittanceError {
  const why =
    state === undefined
      ? 'the ledger has no such operation. Check the workflow, the key and the tenant'
      : `the operation is ${state}, and has no call that a person can decide now, or one made since you looked. ${state === 'terminal-failure' ? 'Redrive it first' : 'Inspect it again'}`;
  return new QuittanceError('NOT_INDETERMINATE', `Nothing was resolved: ${why}.`);
}

export function checkNewKey(call: string, { outcome, newKey = false }: { outcome: string; newKey?: unknown }): void {
  if (checkFlag(`${call}: newKey`, newKey) && outcome !== 'not-happened') {
    throw invalidOption(`${call}: newKey goes only with 'not-happened', since no other outcome leads to a call.`);
  }
}
