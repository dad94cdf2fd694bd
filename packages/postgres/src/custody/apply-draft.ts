import type { DraftReading } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { boundIds } from '../rules/binding.ts';
import { interventionLock } from '../rules/custody-due.ts';
import { firstThatHolds, hasPendingDraft, whyIrreplaceable } from '../rules/drafts.ts';
import { IS_IMPORTED } from '../rules/tombstones.ts';
import { listAgain } from '../rules/unfinished.ts';

const IS_HELD = `c.id = $1 and c.claim_token = $2 and c.claimed_until is not null and ${hasPendingDraft('c')}`;
/** SQL for the id of the operation whose payload the draft of row `c` is to replace, if it is to replace one. */
const REPLACED = `case when (c.draft ->> 'replaces')::boolean then c.operation_id end`;
const SOURCE = `(c.draft ->> 'from')::bigint`;

const STEPS = `step as (
  select * from jsonb_to_recordset($3::text::jsonb)
    as r (workflow text, key text, tenant text, fingerprints jsonb, "occurredAt" timestamptz, "messageVersion" text))`;
const STEP_IS_OPERATION = '(step.workflow, step.key, step.tenant) = (o.workflow, o.key, o.tenant)';

/** A refusal ends the claim, so the statements after it find nothing to apply. So does a repeat of the whole. */
export async function applyDraft(db: LedgerDb, reading: DraftReading): Promise<void> {
  const s = db.schema.sql;
  const { custodyId, token } = reading.claim;
  const held = [custodyId, token];
  const read = [...held, JSON.stringify('steps' in reading ? reading.steps : [])];
  await db.transact([
    ...locks(s, custodyId),
    { text: refuse(s), values: [...read, 'refusal' in reading ? reading.refusal : null] },
    {
      text: `delete from ${s}.custody where id = (select ${SOURCE} from ${s}.custody c where ${IS_HELD})`,
      values: held,
    },
    { text: replacePayload(s), values: read },
    { text: replaceMessage(s), values: held },
  ]);
}

function locks(s: string, custodyId: string): Query[] {
  const ofRow = (ids: string): string => `array(select unnest(${ids}) from ${s}.custody c where c.id = $1)`;
  const others = `array(select id from ${s}.custody where operation_id = c.operation_id)`;
  const lock = (table: string, ids: string): Query => ({
    text: `select from ${s}.${table} where id = any(${ofRow(ids)}) order by id for no key update`,
    values: [custodyId],
  });
  return [
    lock('operations', `${boundIds(s)} || c.operation_id`),
    interventionLock(s),
    lock('custody', `${others} || array[c.id, ${SOURCE}]`),
  ];
}

function hasPayloadOf(row: string): string {
  return `step.fingerprints @> jsonb_build_array(${fingerprintJson(row)})`;
}

function fingerprintJson(row: string): string {
  return `jsonb_build_object('version', ${row}.fingerprint_version, 'hash', encode(${row}.fingerprint, 'hex'))`;
}

function refuse(s: string): string {
  const ranSeparately = `
    exists (select from step, ${s}.conflicts x
            where ${STEP_IS_OPERATION} and x.operation_id = o.id and x.separate_key is not null and ${hasPayloadOf('x')})
    or exists (select from step, ${s}.operations x
               where ${STEP_IS_OPERATION} and x.key between o.key || '#' and o.key || '#g'
                 and x.workflow = o.workflow and x.tenant = o.tenant and ${hasPayloadOf('x')})`;
  const ofFailure = firstThatHolds(
    [`not exists (select from step where ${STEP_IS_OPERATION})`, 'It no longer leads to the operation that failed.'],
    [ranSeparately, 'That payload has been run separately.'],
  );
  const ofRow = firstThatHolds(
    [
      `${SOURCE} is not null and not exists (
         select from ${s}.custody x where x.id = ${SOURCE} and x.content_hash = c.draft_hash and x.due_at is null
           and x.cause = 'conflict' and x.separate_in = '{}')`,
      'The conflicting message has been dealt with in another way.',
    ],
    [
      `exists (select from ${s}.custody x where x.consumer = c.consumer and x.content_hash = c.draft_hash
                 and x.id <> c.id and x.id is distinct from ${SOURCE})`,
      'Custody already holds that very message.',
    ],
  );
  return `
    with ${STEPS}, judged as materialized (
      select c.id, coalesce($4::text, ${ofRow},
        (select coalesce(${whyIrreplaceable(s)}, ${ofFailure}) from ${s}.operations o where o.id = ${REPLACED}),
        (select format('It changes the payload that %s has already had. Only fields outside that step''s fingerprint can change.', o.workflow)
           from ${s}.operations o, step
          where o.id = any(${boundIds(s)}) and o.id is distinct from ${REPLACED} and ${STEP_IS_OPERATION}
            and ${IS_IMPORTED} is not true and not ${hasPayloadOf('o')} limit 1)) as refusal
      from ${s}.custody c where ${IS_HELD}
    )
    update ${s}.custody c
    set draft = c.draft || jsonb_build_object('refusal', refusal), draft_body = case when ${SOURCE} is null then draft_body end,
        claimed_until = null, lapses = 0,
        -- Its operation may have been redriven meanwhile, and then needs it.
        due_at = (select c.due_at from ${s}.operations o
                  where o.id = ${REPLACED} and c.cause <> 'conflict' and o.state <> 'terminal-failure')
    from judged where c.id = $1 and refusal is not null`;
}

/**
 * Reopens the failure with the new fingerprint, and raises its fence against whoever has read the old one. A provider
 * knows its last key by the old payload, so the next call gets another. The later of the two times guards both after pruning.
 */
function replacePayload(s: string): string {
  return `
    with ${STEPS}, failure as materialized (
      select o.id, c.draft, coalesce(${SOURCE}, c.id) as custody_id, ${fingerprintJson('o')} as before,
             step.fingerprints -> 0 as after, step.fingerprints, "occurredAt" as time, "messageVersion" as version
      from ${s}.custody c, ${s}.operations o, step where ${IS_HELD} and o.id = ${REPLACED} and ${STEP_IS_OPERATION}
    ), reopened as (
      update ${s}.operations o
      set fingerprint_version = (after ->> 'version')::int, fingerprint = decode(after ->> 'hash', 'hex'),
          message_version = failure.version, occurred_at = case when o.occurred_at > time then o.occurred_at when o.occurred_at <= time then time end,
          state = 'received', fence = o.fence + 1, attempts = 0, interruptions = 0, lookups = 0, alone = false,
          retry_at = null, deferred_since = null, failure = null, reason = null, checkpoint = null
      from failure where o.id = (select id from failure)
      returning o.id, o.fence
    ), rekeyed as (
      update ${s}.calls set new_key = true
      where operation_id = (select id from failure)
        and fence = (select fence from ${s}.calls where operation_id = (select id from failure) order by abs(fence) desc limit 1)
    ), reconciled as (
      delete from ${s}.conflicts x using failure step where x.operation_id = (select id from failure) and ${hasPayloadOf('x')}
    ), listed as (${listAgain(s, 'reopened')}), woken as (
      -- Workers judge its other messages again: a copy of the old payload is now a conflict, and one of the new a duplicate.
      -- With the same fingerprint, an old copy could run in the correction's place, so it stays with a person.
      update ${s}.custody set due_at = clock_timestamp(), cause_since = clock_timestamp()
      where operation_id = (select id from failure where not fingerprints @> jsonb_build_array(before)) and id <> $1
    )
    insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason, fingerprints)
    select failure.id, custody_id, fence, 'replaced', draft ->> 'by', draft ->> 'reason',
           jsonb_build_object('before', before, 'after', after)
    from failure, reopened`;
}

/** The row keeps its place in its ordering key. Its stamp changes, so that no worker of the old message can remove it. */
function replaceMessage(s: string): string {
  return `
    with recorded as (
      update ${s}.actions set terms = (terms::jsonb || '{"applied": true}')::json
      where id = (select (draft ->> 'action')::bigint from ${s}.custody c where ${IS_HELD})
    )
    update ${s}.custody c
    set envelope = draft_envelope, body = draft_body, encrypted = draft_encrypted, content_hash = draft_hash,
        message_id = draft ->> 'messageId', stored_at = stored_at + interval '1 microsecond',
        operation_id = case when c.cause <> 'conflict' then c.operation_id else ${REPLACED} end,
        cause = 'retry', reason = 'A person has corrected it.', cause_since = clock_timestamp(),
        claimed_until = null, lapses = 0, waived_in = '{}', done_in = '{}',
        draft = null, draft_at = null, draft_hash = null, draft_envelope = null, draft_body = null, draft_encrypted = null
    where ${IS_HELD}`;
}
