import type { CustodyCause } from '@quittance/core';
import {
  type ClaimedMessage,
  type CustodyClaim,
  type CustodyRef,
  type CustodyStore,
  type CustodyTerms,
  messageOf,
  safeReason,
} from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored } from '../database/stored-message.ts';
import { epochMs, fromNow } from '../database/time.ts';
import { dueAt, handoverLock } from '../rules/custody-due.ts';
import { makesFollowersWait } from '../rules/custody-order.ts';
import { stepsLiteral } from './hand-over.ts';

type Claim = CustodyStore['claim'];

interface ClaimRecord {
  readonly id: string;
  readonly envelope: string;
  readonly body: string | null;
  readonly encrypted: boolean;
  readonly cause: CustodyCause;
  readonly since_ms: number;
  readonly waived_in: string[];
  readonly separate_in: string[];
  readonly unfinished: ClaimedMessage['unfinished'] | null;
}

/** How long a row that cannot be decrypted is left alone. */
const UNREADABLE_MS = 30_000;

export async function claim(db: LedgerDb, request: Parameters<Claim>[0]): ReturnType<Claim> {
  const s = db.schema.sql;
  const { consumer, token, limit, maxBytes, leaseMs } = request;
  const take: Query<ClaimRecord> = {
    text: `
      with due as (
        select c.id, coalesce(octet_length(c.body), 0) as bytes
          from ${s}.custody c
         where c.consumer = $1 and c.due_at <= clock_timestamp()
           and (c.claimed_until is null or c.claimed_until <= clock_timestamp())
           and not exists (
                 select from ${s}.custody earlier
                  where earlier.consumer = c.consumer and earlier.ordering_hash = c.ordering_hash
                    and earlier.id < c.id and ${makesFollowersWait('earlier')})
         order by c.id limit $3
           for no key update skip locked
      ), fitting as (
        select id, row_number() over oldest = 1 or sum(bytes) over oldest <= $4::float8 as fits
          from due window oldest as (order by id)
      ), claimed as (
        update ${s}.custody c set claim_token = $2, claimed_until = ${fromNow('$5')}
          from fitting where c.id = fitting.id and fits
        returning c.id, c.envelope, c.body, c.encrypted, c.cause, c.cause_since, c.waived_in,
                  c.separate_in, c.operation_id
      )
      select id::text as id, encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted,
             cause, ${epochMs('clock_timestamp() - cause_since')} as since_ms, to_json(waived_in) as waived_in,
             to_json(separate_in) as separate_in,
             (select json_build_object('operationId', o.id::text, 'hasCalled', o.first_intent_at is not null)
                from ${s}.operations o
               where o.id = claimed.operation_id and o.state in ('received', 'reserved') and cause <> 'conflict') as unfinished
        from claimed order by claimed.id`,
    values: [consumer, token, limit, maxBytes, leaseMs],
  };
  const [rows] = await db.transact([take]);
  const read = await Promise.allSettled(rows.map((row) => readRow(db, row, token)));
  const claimed = read.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const failure = read.find((result) => result.status === 'rejected');
  if (failure && claimed.length === 0) throw failure.reason;
  return claimed;
}

/** A row that cannot be read is put off with the reason, so that it holds up only its own key. */
async function readRow(db: LedgerDb, row: ClaimRecord, token: string): Promise<ClaimedMessage> {
  const held = { custodyId: row.id, token };
  const stored = {
    envelope: Buffer.from(row.envelope, 'base64'),
    body: row.body === null ? null : Buffer.from(row.body, 'base64'),
  };
  try {
    return {
      claim: held,
      message: await fromStored(db.bodies, stored, row.encrypted),
      waivedIn: row.waived_in,
      separateIn: row.separate_in,
      waited: { cause: row.cause, ms: row.since_ms },
      unfinished: row.unfinished ?? undefined,
    };
  } catch (error) {
    const reason = safeReason(messageOf(error), {});
    await giveBack(db, held, { cause: 'unreadable', reason, dueInMs: UNREADABLE_MS, holdsFollowers: true });
    throw error;
  }
}

export async function extend(db: LedgerDb, claims: readonly CustodyClaim[], leaseMs: number): Promise<boolean[]> {
  if (claims.length === 0) return [];
  const s = db.schema.sql;
  const update: Query<{ id: string; token: string }> = {
    text: `
      update ${s}.custody set claimed_until = ${fromNow('$3')}
       where (id, claim_token) in (select * from unnest($1::bigint[], $2::text[])) and claimed_until is not null
      returning id::text as id, claim_token as token`,
    values: [
      ...columns(
        claims,
        ({ custodyId }) => custodyId,
        ({ token }) => token,
      ),
      leaseMs,
    ],
  };
  const [, rows] = await db.transact([lockRows(s, claims), update], { pool: 'renewals' });
  const tokens = new Map(rows.map(({ id, token }) => [id, token]));
  return claims.map(({ custodyId, token }) => tokens.get(custodyId) === token);
}

/** The token stays on the row, so that a repeat is told `true` and changes nothing. */
export async function giveBack(db: LedgerDb, held: CustodyClaim, terms: CustodyTerms | undefined): Promise<boolean> {
  const s = db.schema.sql;
  const ours = [held.custodyId, held.token];
  const lock: Query = {
    text: `select 1 from ${s}.custody where id = $1 and claim_token = $2 for no key update`,
    values: ours,
  };
  const due = dueAt(s, { cause: '$3::text', dueInMs: '$5::float8', operationId: '$7::bigint' });
  const newTerms = `, cause = $3, reason = $4, due_at = ${due}, holds_followers = $6, gap_in = $9,
    cause_since = case when cause = $3 then cause_since else clock_timestamp() end,
    operation_id = coalesce($7, operation_id), earlier_steps = coalesce($8::bigint[], earlier_steps)`;
  const update: Query = {
    text: `
      update ${s}.custody set claimed_until = null ${terms ? newTerms : ''}
       where id = $1 and claim_token = $2 and claimed_until is not null`,
    values: terms
      ? [
          ...ours,
          terms.cause,
          terms.reason,
          terms.dueInMs ?? null,
          terms.holdsFollowers,
          terms.operationId ?? null,
          stepsLiteral(terms),
          terms.gapIn ?? null,
        ]
      : ours,
  };
  const [, found] = await db.transact([handoverLock(s), lock, update]);
  return found.length > 0;
}

export async function remove(db: LedgerDb, rows: readonly CustodyRef[]): Promise<void> {
  if (rows.length === 0) return;
  const s = db.schema.sql;
  const lock = lockRows(s, rows);
  await db.transact([lock, { text: `delete from ${s}.custody where id = any($1::bigint[])`, values: lock.values }]);
}

function lockRows(s: string, rows: readonly CustodyRef[]): Query {
  return {
    text: `select from ${s}.custody where id = any($1::bigint[]) order by id for no key update`,
    values: [rows.map((row) => row.custodyId)],
  };
}
