import type { CallResult, CallStore, Finding, RecordedResult, Reservation, StoredData } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted, perSchema } from '../database/schema.ts';
import { fromNow } from '../database/time.ts';
import { effectData, knownEffect } from '../rules/calls.ts';
import { serialOf } from '../rules/operation-id.ts';
import { lockOperation } from '../rules/snapshot.ts';
import { answeredBy, answerValues, endReview, withAnswer } from './answer.ts';
import { type Sealed, sealData } from './data.ts';

/**
 * The usual case, in one statement: the owner answers its own open call, and no effect is on record. That can contradict
 * nothing, and ends no review.
 */
const answerInTime = perSchema(
  (s) => `
    ${withAnswer(`${serialOf(s, '$12')} as id, $13::uuid as owner`)}
    update ${s}.calls k set ${answeredBy('attempt')}
      from answer a
     where k.operation_id = (select id from answer) and k.owner = a.owner and k.result is null
       and exists (select from ${s}.operations o where o.id = a.id and o.owner = a.owner and ${knownEffect(s)} is null offset 0)
    returning k.fence`,
);

export async function recordResult(db: LedgerDb, reservation: Reservation, finding: Finding): Promise<RecordedResult> {
  const s = db.schema.sql;
  const sealed = await sealData(db, 'data' in finding ? finding.data : undefined);
  if (finding.from === 'attempt' && finding.result !== 'pending') {
    const values = [...answerValues(finding, sealed), reservation.operationId, reservation.owner];
    const queries = [lockOperation(s, reservation.operationId), { text: answerInTime(s), values }] as const;
    const [, answered] = await db.transact(queries, { hot: true });
    if (answered.length > 0)
      return { stored: true, contradiction: undefined, data: sealed.data, dataDropped: sealed.dropped };
  }
  const ownCall = `exists (select from ${s}.calls k where k.operation_id = o.id and k.owner = a.owner)`;
  const stored = finding.from === 'attempt' ? ownCall : `${knownEffect(s)} is not null`;
  return write(db, reservation, finding, sealed, { statements: statementsFor(s, finding), stored });
}

/** The call gets a fence below all others. Its effect may be on record again already, as by another worker's lookup. */
export function restore(
  db: LedgerDb,
  operationId: string,
  { providerKey, contract, effect }: Parameters<CallStore['restore']>[1],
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
    insert into ${s}.calls (operation_id, fence, late, deadline, answered_at, provider_key, contract, result, answered_by, effect_id,
                            data, data_encrypted)
    select a.id, (select least(min(fence), 1) - 1 from ${s}.calls where operation_id = a.id),
           true, clock_timestamp(), clock_timestamp(), ${dollarQuoted(providerKey)},
           ${dollarQuoted(contract)}, a.result, 'attempt', a.effect_id, a.data, a.data_encrypted
    from answer a, lacking`;
  const result = { result: 'confirmed', effectId: effect.id } as const;
  return write(
    db,
    { operationId },
    result,
    { data: effect.data },
    { statements: [insert, ...endReview(s)], stored: 'true' },
  );
}

interface OutcomeRow {
  readonly stored: boolean;
  readonly contradiction: string | null;
  readonly data: StoredData | null;
}

/** `stored` is SQL for whether the answer `a` is on record for operation `o` afterwards. */
async function write(
  db: LedgerDb,
  { operationId, fence, owner }: Pick<Reservation, 'operationId'> & Partial<Reservation>,
  answer: CallResult | Finding,
  sealed: Sealed,
  { statements, stored }: { readonly statements: readonly string[]; readonly stored: string },
): Promise<RecordedResult> {
  const s = db.schema.sql;
  const named = withAnswer(`${serialOf(s, '$12')} as id, $13::int as fence, $14::uuid as owner`);
  const values = [...answerValues(answer, sealed), operationId, fence ?? null, owner ?? null];
  const outcome = `
    select ${stored} as stored, ${effectData(s, 'a.effect_id')} as data,
           (select min(reason) from ${s}.anomalies
            where operation_id = o.id and kind = 'contradiction' and xmin = pg_current_xact_id()::xid) as contradiction
    from answer a join ${s}.operations o on o.id = a.id`;
  const queries = [...statements, outcome].map((text): Query<OutcomeRow> => ({ text: `${named} ${text}`, values }));
  const [row] = ((await db.transact([lockOperation(s, operationId), ...queries])).at(-1) ?? []) as OutcomeRow[];
  return {
    stored: row?.stored === true,
    contradiction: row?.contradiction ?? undefined,
    data: row?.data ?? sealed.data,
    dataDropped: sealed.dropped,
  };
}

function statementsFor(s: string, { from, result }: Finding): string[] {
  if (result === 'pending') return [notePending(s, from)];
  if (from === 'attempt') return [noteContradiction(s), answerOwnCall(s), ...endReview(s)];
  return result === 'confirmed' ? [confirmEarlierCalls(s), ...endReview(s)] : [acceptAbsence(s)];
}

/** Not fenced: an effect that has been seen exists, whoever owns the operation by now and whatever was concluded. */
function confirmEarlierCalls(s: string): string {
  return `
    , news as (
      select k.fence, k.result, k.effect_id, k.answered_by, o.owner is distinct from a.owner as late
        from answer a
        join ${s}.operations o on o.id = a.id
        join ${s}.calls k on k.operation_id = a.id and k.fence < a.fence
       where (k.result is null or k.answered_by = 'person' and k.result = 'not-applied' and o.owner is distinct from a.owner
              or k.answered_by = 'completion' and k.answered_at >= o.lease_started_at)
         and ${knownEffect(s)} is distinct from a.effect_id
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', news.fence::text, false,
             format('A lookup found the effect as %s, after a %s had concluded that %s.', a.effect_id, news.answered_by,
                    coalesce('it was ' || news.effect_id, 'there was none'))
        from answer a, news where news.result is not null
          on conflict do nothing
    )
    update ${s}.calls k
       set ${answeredBy('lookup')}, late = news.late
      from answer a, news
     where k.operation_id = a.id and k.fence = news.fence`;
}

/** A refusal ends a pending call too. A mere absence does not, if the provider has said meanwhile that it has one. */
function acceptAbsence(s: string): string {
  return `
    update ${s}.calls k
       set ${answeredBy('lookup')}
      from answer a join ${s}.operations o on o.id = a.id and o.fence = a.fence and o.owner = a.owner
     where k.operation_id = o.id and k.result is null and (a.reason is not null or k.pending_id is null)`;
}

/**
 * The first deadline stands. A completion that came early is the later word, and stays. A conclusion that the call had
 * never arrived was wrong, so the call is open again.
 */
function notePending(s: string, from: Finding['from']): string {
  const isMeant = from === 'attempt' ? 'k.owner = a.owner' : 'k.fence < a.fence and k.result is null';
  return `
    , news as (
      select k.fence, k.answered_by, k.result = 'not-applied' and k.reason is null and k.pending_id is null as reopens
        from answer a join ${s}.calls k on k.operation_id = a.id and ${isMeant}
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', news.fence::text, false,
             format('The provider has the call under fence %s as %s, after a %s had concluded that it did not.',
                    news.fence, a.pending_id, news.answered_by)
        from answer a, news where reopens
          on conflict do nothing
    )
    update ${s}.calls k
       set pending_id = coalesce(k.pending_id, a.pending_id),
           pending_until = coalesce(k.pending_until, ${fromNow('a.within_ms')}), ended = ${from === 'attempt' ? 'true' : 'k.ended'},
           result = case when reopens then null else k.result end
      from answer a, news
     where k.operation_id = a.id and k.fence = news.fence`;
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
       set ${answeredBy('attempt')}, late = o.owner is distinct from a.owner
      from answer a join ${s}.operations o on o.id = a.id
     where k.operation_id = a.id and k.owner = a.owner
       and (k.result is null or (a.result = 'confirmed' and k.answered_by <> 'attempt'))`;
}
