import type { CallResult, CallStore, RecordedResult, Reservation } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { inDoubt, knownEffect } from '../rules/calls.ts';
import { interventionLock, wakeMessages } from '../rules/custody-due.ts';
import { serialOf } from '../rules/operation-id.ts';
import { lockOperation } from '../rules/snapshot.ts';

/** Every statement here takes the same values: operation, fence, owner, result and effect id. */
export async function recordResult(
  db: LedgerDb,
  { operationId, fence, owner }: Reservation,
  result: CallResult,
): Promise<RecordedResult> {
  const s = db.schema.sql;
  const values = [
    operationId,
    fence,
    owner,
    result.result,
    result.result === 'confirmed' ? result.effectId : null,
  ] as const;
  const ownCall = `exists (select from ${s}.calls k where k.operation_id = o.id and k.owner = a.owner)`;
  return write(
    db,
    values,
    statementsFor(s, result),
    result.from === 'attempt' ? ownCall : `${knownEffect(s)} is not null`,
  );
}

/** The call gets a fence below all others. Its effect may be on record again already, as by another worker's lookup. */
export function restore(
  db: LedgerDb,
  operationId: string,
  { providerKey, contract, effectId }: Parameters<CallStore['restore']>[1],
): Promise<RecordedResult> {
  const s = db.schema.sql;
  const insert = `
    , lacking as (
      update ${s}.operations o set first_intent_at = coalesce(o.first_intent_at, clock_timestamp())
      from answer a
      where o.id = a.id and not exists (select from ${s}.calls where operation_id = a.id and effect_id = a.effect_id)
      returning o.id, coalesce(${knownEffect(s)}, o.effect_id) as other
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', a.effect_id, false,
             format('A call whose record was lost took effect as %s, but %s is on record too.', a.effect_id, other)
      from answer a, lacking where other <> a.effect_id
      on conflict do nothing
    )
    insert into ${s}.calls (operation_id, fence, late, deadline, answered_at, provider_key, contract, result, answered_by, effect_id)
    select a.id, (select least(min(fence), 1) - 1 from ${s}.calls where operation_id = a.id),
           true, clock_timestamp(), clock_timestamp(), ${dollarQuoted(providerKey)},
           ${dollarQuoted(contract)}, a.result, 'attempt', a.effect_id
    from answer a, lacking`;
  return write(db, [operationId, null, null, 'confirmed', effectId], [insert, ...endReview(s)], 'true');
}

/** `stored` is SQL for whether the answer `a` is on record for operation `o` afterwards. */
async function write(
  db: LedgerDb,
  values: readonly [operationId: string, ...unknown[]],
  statements: readonly string[],
  stored: string,
): Promise<RecordedResult> {
  const s = db.schema.sql;
  const named = `with answer as (
    select ${serialOf(s, '$1')} as id, $2::int as fence, $3::uuid as owner, $4::text as result, $5::text as effect_id)`;
  const outcome = `
    select ${stored} as stored,
           (select min(reason) from ${s}.anomalies
            where operation_id = o.id and kind = 'contradiction' and xmin = pg_current_xact_id()::xid) as contradiction
    from answer a join ${s}.operations o on o.id = a.id`;
  const queries = [...statements, outcome].map((text): Query => ({ text: `${named} ${text}`, values }));
  const [row] = (await db.transact([lockOperation(s, values[0]), ...queries])).at(-1) ?? [];
  return { stored: row?.stored === true, contradiction: (row?.contradiction as string | null) ?? undefined };
}

function statementsFor(s: string, { from, result }: CallResult): string[] {
  if (from === 'attempt') return [noteContradiction(s), answerOwnCall(s), ...endReview(s)];
  return result === 'confirmed' ? [confirmEarlierCalls(s), ...endReview(s)] : [acceptAbsence(s)];
}

/** Not fenced: an effect that has been seen exists, whoever owns the operation by now and whatever was concluded. */
function confirmEarlierCalls(s: string): string {
  return `
    , news as (
      select k.fence, k.result, k.answered_by, o.owner is distinct from a.owner as late
        from answer a
        join ${s}.operations o on o.id = a.id
        join ${s}.calls k on k.operation_id = a.id and k.fence < a.fence
       where (k.result is null or k.answered_by = 'person' and k.result = 'not-applied' and o.owner is distinct from a.owner)
         and ${knownEffect(s)} is distinct from a.effect_id
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', news.fence::text, false,
             format('A lookup found the effect as %s, after a person had concluded that there was none.', a.effect_id)
        from answer a, news where news.result is not null
          on conflict do nothing
    )
    update ${s}.calls k
       set result = a.result, effect_id = a.effect_id, answered_by = 'lookup', answered_at = clock_timestamp(),
           late = news.late
      from answer a, news
     where k.operation_id = a.id and k.fence = news.fence`;
}

function acceptAbsence(s: string): string {
  return `
    update ${s}.calls k
       set result = a.result, effect_id = a.effect_id, answered_by = 'lookup', answered_at = clock_timestamp()
      from answer a join ${s}.operations o on o.id = a.id and o.fence = a.fence and o.owner = a.owner
     where k.operation_id = o.id and k.result is null`;
}

function noteContradiction(s: string): string {
  return `
    insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
    select id, 'contradiction', fence::text, false, reason
      from (select a.id, a.fence, case
                     when a.result = 'confirmed' and k.result = 'not-applied' then
                       format('The call under fence %s took effect as %s, after a %s had concluded that it did not.',
                              a.fence, a.effect_id, k.answered_by)
                     when a.result = 'confirmed' and k.result is null and o.state = 'terminal-failure' then
                       format('The call under fence %s took effect as %s, after it was abandoned.', a.fence, a.effect_id)
                     when a.result = 'confirmed' and other.effect_id is not null then
                       format('The call under fence %s took effect as %s, but %s is on record too.',
                              a.fence, a.effect_id, other.effect_id)
                     when a.result = 'not-applied' and k.result = 'confirmed' and not exists (
                            select from ${s}.calls where operation_id = a.id and fence <> a.fence and result = 'confirmed') then
                       format('The call under fence %s had no effect, after a %s had concluded that it did.',
                              a.fence, k.answered_by)
                   end as reason
              from answer a
              join ${s}.operations o on o.id = a.id
              join ${s}.calls k on k.operation_id = a.id and k.owner = a.owner
              left join ${s}.calls other on other.operation_id = a.id and other.effect_id <> a.effect_id) judged
     where reason is not null
        on conflict do nothing`;
}

/** The caller's word that the effect exists outranks any conclusion, so that nothing is repeated because of one. */
function answerOwnCall(s: string): string {
  return `
    update ${s}.calls k
       set result = a.result, effect_id = a.effect_id, answered_by = 'attempt', answered_at = clock_timestamp(),
           late = o.owner is distinct from a.owner
      from answer a join ${s}.operations o on o.id = a.id
     where k.operation_id = a.id and k.owner = a.owner
       and (k.result is null or (a.result = 'confirmed' and k.answered_by <> 'attempt'))`;
}

/** Late evidence can end the doubt of an operation that nobody is working on, whose message waits in custody. */
function endReview(s: string): string[] {
  const settled = `o.id = (select id from answer) and o.state = 'received' and not ${inDoubt(s)}`;
  return [
    `select ${interventionLock(s)} from ${s}.operations o where ${settled}`,
    `, freed as (update ${s}.operations o set review_since = null, retry_at = null where ${settled} returning o.id)
     ${wakeMessages(s, '(select id from freed)')}`,
  ];
}
