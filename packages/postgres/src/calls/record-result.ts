import type { CallResult, Reservation } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { inDoubt, knownEffect } from '../rules/calls.ts';
import { interventionLock, wakeMessages } from '../rules/custody-due.ts';
import { lockOperation } from '../rules/snapshot.ts';

/** Every statement here takes the same values: operation, fence, owner, result and effect id. */
export async function recordResult(
  db: LedgerDb,
  { operationId, fence, owner }: Reservation,
  result: CallResult,
): Promise<void> {
  const s = db.schema.sql;
  const values = [operationId, fence, owner, result.result, result.result === 'confirmed' ? result.effectId : null];
  const statements = statementsFor(s, result);
  const named = `with finding as (select $1::bigint as id, $2::int as fence, $3::uuid as owner, $4::text as result, $5::text as effect_id)`;
  const queries = statements.map((text): Query => ({ text: `${named} ${text}`, values }));
  await db.transact([lockOperation(s, operationId), ...queries]);
}

function statementsFor(s: string, { from, result }: CallResult): string[] {
  if (from === 'attempt') return [noteContradiction(s), answerOwnCall(s), ...endReview(s)];
  return result === 'confirmed' ? [confirmEarlierCalls(s), ...endReview(s)] : [acceptAbsence(s)];
}

/** Not fenced: an effect that has been seen exists, whoever owns the operation by now and whatever was concluded. */
function confirmEarlierCalls(s: string): string {
  return `
    , news as (
      select k.fence, k.result, k.answered_by, o.owner is distinct from f.owner as late
        from finding f
        join ${s}.operations o on o.id = f.id
        join ${s}.calls k on k.operation_id = f.id and k.fence < f.fence
       where (k.result is null or k.answered_by = 'person' and k.result = 'not-applied' and o.owner is distinct from f.owner)
         and ${knownEffect(s)} is distinct from f.effect_id
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select f.id, 'contradiction', news.fence::text, false,
             format('A lookup found the effect as %s, after a person had concluded that there was none.', f.effect_id)
        from finding f, news where news.result is not null
          on conflict do nothing
    )
    update ${s}.calls k
       set result = f.result, effect_id = f.effect_id, answered_by = 'lookup', answered_at = clock_timestamp(),
           late = news.late
      from finding f, news
     where k.operation_id = f.id and k.fence = news.fence`;
}

function acceptAbsence(s: string): string {
  return `
    update ${s}.calls k
       set result = f.result, effect_id = f.effect_id, answered_by = 'lookup', answered_at = clock_timestamp()
      from finding f join ${s}.operations o on o.id = f.id and o.fence = f.fence and o.owner = f.owner
     where k.operation_id = o.id and k.result is null`;
}

function noteContradiction(s: string): string {
  return `
    insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
    select id, 'contradiction', fence::text, false, reason
      from (select f.id, f.fence, case
                     when f.result = 'confirmed' and k.result = 'not-applied' then
                       format('The call under fence %s took effect as %s, after a %s had concluded that it did not.',
                              f.fence, f.effect_id, k.answered_by)
                     when f.result = 'confirmed' and k.result is null and o.state = 'terminal-failure' then
                       format('The call under fence %s took effect as %s, after it was abandoned.', f.fence, f.effect_id)
                     when f.result = 'confirmed' and other.effect_id is not null then
                       format('The call under fence %s took effect as %s, but %s is on record too.',
                              f.fence, f.effect_id, other.effect_id)
                     when f.result = 'not-applied' and k.result = 'confirmed' and not exists (
                            select from ${s}.calls where operation_id = f.id and fence <> f.fence and result = 'confirmed') then
                       format('The call under fence %s had no effect, after a %s had concluded that it did.',
                              f.fence, k.answered_by)
                   end as reason
              from finding f
              join ${s}.operations o on o.id = f.id
              join ${s}.calls k on k.operation_id = f.id and k.fence = f.fence
              left join ${s}.calls other on other.operation_id = f.id and other.effect_id <> f.effect_id) judged
     where reason is not null
        on conflict do nothing`;
}

/** The caller's word that the effect exists outranks any conclusion, so that nothing is repeated because of one. */
function answerOwnCall(s: string): string {
  return `
    update ${s}.calls k
       set result = f.result, effect_id = f.effect_id, answered_by = 'attempt', answered_at = clock_timestamp(),
           late = o.owner is distinct from f.owner
      from finding f join ${s}.operations o on o.id = f.id
     where k.operation_id = f.id and k.fence = f.fence
       and (k.result is null or (f.result = 'confirmed' and k.answered_by <> 'attempt'))`;
}

/** Late evidence can end the doubt of an operation that nobody is working on, whose message waits in custody. */
function endReview(s: string): string[] {
  const settled = `o.id = (select id from finding) and o.state = 'received' and not ${inDoubt(s)}`;
  return [
    `select ${interventionLock(s)} from ${s}.operations o where ${settled}`,
    `, freed as (update ${s}.operations o set review_since = null, retry_at = null where ${settled} returning o.id)
     ${wakeMessages(s, '(select id from freed)')}`,
  ];
}
