import type { Intent, IntentResult, Reservation } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { perSchema } from '../database/schema.ts';
import { contentHash } from '../database/stored-message.ts';
import { endsCalls, hasOpenCall, knownEffect } from '../rules/calls.ts';
import { isOfConsumer } from '../rules/consumer-names.ts';
import type { Continuity } from '../rules/continuity.ts';
import { idsLiteral, serialPart, serialsOf } from '../rules/operation-id.ts';
import { lockOperation, waitsUntil } from '../rules/snapshot.ts';
import { suspectedLosses } from '../rules/suspicion.ts';

/** For how long workers of the earlier code are taken to run beside a new contract. */
const LONGEST_DEPLOY = `interval '1 hour'`;

export async function recordIntent(
  db: LedgerDb,
  continuity: Continuity,
  reservation: Reservation,
  intent: Intent,
): Promise<IntentResult> {
  const s = db.schema.sql;
  const hash = contentHash(intent.message);
  // Two workers that read one message as two operations must not both find that nobody has called for it.
  const lockMessage: Query = {
    text: 'select pg_advisory_xact_lock($1::bigint)',
    values: [String(hash.readBigInt64BE())],
  };
  const [, , [row], found] = await db.transact(
    [
      lockOperation(s, reservation.operationId),
      lockMessage,
      insertCall(s, reservation, intent, hash),
      continuity.check({ thorough: true }),
    ],
    { hot: true },
  );
  // Nothing has been sent yet, so there is time to ask again with the loss on record.
  if (await continuity.lostCommits(found)) return recordIntent(db, continuity, reservation, intent);
  if (row?.result === 'recorded') continuity.saw({ ...reservation, occurredAt: intent.occurredAt });
  return row?.result ?? 'fenced';
}

const SUSPECT = {
  isFirst: '$11::boolean',
  times: '$12::timestamptz, $13::timestamptz',
  storedAt: '$14::timestamptz',
  providerKey: '$4',
};

const insertion = perSchema(
  (s) => `
      with owned as materialized (
        select o.id, o.fence, lost.*, coalesce(${serialsOf(s, '$10::text[]')}, '{}') as others,
               $15::boolean and o.created_at > lost.since and not exists (
                 select from ${s}.contracts where hash = $7 and first_seen_at < lost.since - ${LONGEST_DEPLOY}) as key_unknown
        from ${s}.operations o, lateral ${suspectedLosses(s, SUSPECT)} lost
        where o.id = $1 and o.fence = $2 and o.owner = $3 and ${waitsUntil(s)} > clock_timestamp()
          and ${knownEffect(s)} is null and not ${endsCalls(s)}
          and not ($16::boolean and ${hasOpenCall(s, 'abs(k.fence) <> o.fence')})
      ), judged as materialized (
        select owned.*,
               case when exists (select from ${s}.calls k
                                 where k.content_hash = $9 and ${isOfConsumer(s, '$8', 'k.consumer', 'k.at')}
                                   and k.operation_id <> all(others || owned.id))
                    then 'called-elsewhere'
                    when loss_id is not null
                      or exists (select from ${s}.calls k where k.operation_id = owned.id and k.fence = -owned.fence)
                    then 'presumed' else 'recorded' end as result
        from owned
      ), opened as (
        update ${s}.operations o
        set window_ms = case when (select key_unknown from judged) then null
                             when o.first_intent_at is null or $6::float8 is null or $6 < o.window_ms then $6
                             else o.window_ms end,
            lookups = 0,
            first_intent_at = least(o.first_intent_at, (select since from judged), clock_timestamp())
        where o.id = (select id from judged where result <> 'called-elsewhere')
      ), intended as (
        insert into ${s}.calls (operation_id, fence, owner, at, deadline, loss_id, provider_key, contract, consumer,
                                content_hash, earlier_steps)
        select id, case when loss_id is null then fence else -fence end,
               case when loss_id is null then $3::uuid end, coalesce(since, clock_timestamp()),
               coalesce(until, clock_timestamp()) + $5::float8 * interval '1 millisecond', loss_id, $4,
               case when key_unknown is not true then $7 end, $8, $9,
               nullif(others, '{}')
        from judged where result = 'recorded' or result = 'presumed' and loss_id is not null
        on conflict do nothing
      )
      select result from judged`,
);

/**
 * Unlike a commit, a call cannot be refused afterwards, so an expired lease stops it even if nobody has taken over. A
 * presumed call spans its loss, and has the negative of this fence, by which a repeat of this statement finds it. If
 * earlier code may have made it under another provider key, it gets no contract and no window, and so no repeat.
 */
function insertCall(
  s: string,
  { operationId, fence, owner }: Reservation,
  intent: Intent,
  hash: Buffer,
): Query<{ result: IntentResult }> {
  const { message } = intent;
  return {
    text: insertion(s),
    values: [
      serialPart(operationId),
      fence,
      owner,
      intent.providerKey,
      intent.deadlineMs,
      intent.windowMs ?? null,
      intent.contract,
      intent.consumer,
      hash,
      idsLiteral(intent.otherOperations),
      intent.neverCalled ?? false,
      ...[message.enqueuedAt, intent.occurredAt, intent.storedAt].map((time) => time?.toJSON() ?? null),
      intent.hadOtherKey ?? false,
      intent.isNewKey ?? false,
    ],
  };
}
