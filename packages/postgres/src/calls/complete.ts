import { type Completion, nameOf, QuittanceError, type Statement, storable } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';
import { knownEffect } from '../rules/calls.ts';
import { answeredBy, answerValues, endReview, withAnswer } from './answer.ts';
import { sealData } from './data.ts';

/** The statements of one completion. All locks come before any write, as `rules/custody-due.ts` asks. */
export interface Completing {
  readonly lock: Statement;
  readonly writes: readonly Statement[];
}

export async function complete(db: LedgerDb, completion: Completion): Promise<void> {
  const { lock, writes } = await completing(db, completion);
  const [, found] = await db.transact([lock, findCall(db.schema.sql, completion), ...writes]);
  if (found.length === 0) throw noSuchCall(completion);
}

/** It has a row if the completion is about a call that was made. */
export function findCall(s: string, completion: Completion): Statement {
  return {
    text: `select from ${s}.operations o join ${s}.calls k on k.operation_id = o.id
           where o.workflow = $1 and o.key = $2 and o.tenant = $3 and k.provider_key = coalesce($4, k.provider_key) limit 1`,
    values: namesOf(completion),
  };
}

/** Raises unless the call is still there, as it may not be after a move or a prune. It follows the lock. */
export function requireCall(s: string, completion: Completion): Statement {
  const { text, values = [] } = findCall(s, completion);
  const refusal = 'Nothing was completed: the operation was moved or pruned before the commit.';
  return { text: `select ${s}.raise_unless(exists (${text}), '${refusal}')`, values };
}

export function noSuchCall({ identity, providerKey }: Completion): QuittanceError {
  const call = providerKey === undefined ? 'no call' : 'no call under that idempotencyKey';
  return new QuittanceError(
    'NOT_FOUND',
    storable(
      `Nothing was completed: the ledger has ${call} for ${nameOf(identity)}. Check the workflow, the key and the tenant.`,
    ),
  );
}

export async function completing(db: LedgerDb, completion: Completion): Promise<Completing> {
  const s = db.schema.sql;
  const { result } = completion;
  const names = namesOf(completion);
  const values = [...answerValues(result, await sealData(db, result.data)), ...names];
  const answer = withAnswer(`
    (select id from ${s}.operations where workflow = $12 and key = $13 and tenant = $14) as id, $15::text as provider_key`);
  const hasAnswered = `exists (select from ${s}.calls k where k.operation_id = o.id and k.xmin = pg_current_xact_id()::xid)`;
  const statements = [(result.result === 'confirmed' ? confirm : refuse)(s), ...endReview(s, hasAnswered)];
  return {
    lock: {
      text: `select from ${s}.operations where workflow = $1 and key = $2 and tenant = $3 for no key update`,
      values: names.slice(0, 3),
    },
    writes: statements.map((text) => ({ text: `${answer}, ${namedCalls(s)} ${text}`, values })),
  };
}

/** A name that cannot be stored belongs to no operation, and neither does null. */
function namesOf({ identity: { workflow, key, tenant }, providerKey }: Completion): unknown[] {
  const names = [workflow, key, tenant, providerKey ?? null];
  return names.every((name) => name === null || isStorable(name)) ? names : names.map(() => null);
}

function namedCalls(s: string): string {
  return `named as (
    select k.* from answer a join ${s}.calls k on k.operation_id = a.id and k.provider_key = coalesce(a.provider_key, k.provider_key))`;
}

/** Where no call is open, the latest takes it: an effect that exists must not be made again, whatever was concluded. */
function confirm(s: string): string {
  return `
    , judged as (
      select o.state, coalesce(${knownEffect(s)}, o.effect_id) as known, exists (select from named where result is null) as open
      from answer a join ${s}.operations o on o.id = a.id
      where exists (select from named)
        and not exists (select from ${s}.calls k where k.operation_id = a.id and k.effect_id = a.effect_id)
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', 'completion ' || md5(a.effect_id), false,
             format('A completion says that the call took effect as %s, %s.', a.effect_id, case
               when known is not null then format('but %s is on record too', known)
               when open then 'after it was abandoned' else 'after it was recorded as having had no effect' end)
      from answer a, judged where known is not null or not open or state = 'terminal-failure'
      on conflict do nothing
    )
    update ${s}.calls k set ${answeredBy('completion')} from answer a, judged
    where k.operation_id = a.id and known is null
      and k.fence in (select fence from named where case when open then result is null else fence = (select max(fence) from named) end)`;
}

/**
 * A refusal that an earlier call has had already may be a copy of that, so it answers no later call. If one is open, a
 * person is told.
 */
function refuse(s: string): string {
  return `
    , news as (
      select (select min(effect_id) from named) as effect_id, (select max(fence) from named where result is null) as open,
             exists (select from named where result = 'not-applied'
                       and (reason = a.reason or pending_id is not null and answered_by in ('lookup', 'person'))) as repeats
      from answer a
    ), noted as (
      insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
      select a.id, 'contradiction', concat('completion', case when repeats then open end), false,
             format('A completion says that the call had no effect (%s), but %s.', a.reason, case
               when repeats then 'it may be about an earlier call, and so is not applied to the one that is open'
               else news.effect_id || ' is on record' end)
      from answer a, news where case when repeats then open is not null else news.effect_id is not null end
      on conflict do nothing
    )
    update ${s}.calls k set ${answeredBy('completion')} from answer a, news
    where k.operation_id = a.id and not repeats and news.effect_id is null and k.fence in (select fence from named where result is null)`;
}
