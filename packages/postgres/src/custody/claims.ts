import {
  type BoundOperation,
  type ClaimedMessage,
  type CustodyCause,
  type CustodyClaim,
  type CustodyRef,
  type CustodyStore,
  type CustodyTerms,
  messageOf,
  type Removal,
  safeReason,
} from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored } from '../database/stored-message.ts';
import { epochMicros, epochMs, fromNow } from '../database/time.ts';
import { boundIds, boundJson } from '../rules/binding.ts';
import { dueAt, handoverLock } from '../rules/custody-due.ts';
import { makesFollowersWait } from '../rules/custody-order.ts';
import { idsLiteral, isOperation, serialOf, serialsOf } from '../rules/operation-id.ts';
import { linkHandovers, removalColumns } from './handover-evidence.ts';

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
  readonly done_in: string[];
  readonly stamp: string;
  readonly bound: BoundOperation[];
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
        returning c.*
      )
      select id::text as id, encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted,
             cause, ${epochMs('clock_timestamp() - cause_since')} as since_ms, to_json(waived_in) as waived_in,
             to_json(separate_in) as separate_in, to_json(done_in) as done_in, ${epochMicros('stored_at')}::text as stamp,
             ${boundJson(s, boundIds(s))} as bound
      from claimed c order by c.id`,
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
  const held = { custodyId: row.id, stamp: row.stamp, token };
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
      doneIn: row.done_in,
      storedAt: new Date(Number(row.stamp) / 1000),
      bound: row.bound,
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
  const due = dueAt(s, { cause: '$3::text', dueInMs: '$5::float8', operationId: '$7::text' });
  // A conflicting payload is not bound to the operation whose key it shares, under this cause or a later one.
  const newTerms = `, cause = $3, reason = $4, due_at = ${due}, holds_followers = $6, gap_in = $9,
    cause_since = case when cause = $3 then cause_since else clock_timestamp() end,
    operation_id = coalesce(${serialOf(s, '$7')}, case when cause <> 'conflict' then operation_id end),
      earlier_steps = case when $7 is null then coalesce(${serialsOf(s, '$8::text[]')}, earlier_steps)
                           else ${serialsOf(s, '$8::text[]')} end`;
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
          idsLiteral(terms.earlierSteps),
          terms.gapIn ?? null,
        ]
      : ours,
  };
  const reached = terms?.operationId === undefined ? [] : [terms.operationId, ...(terms.earlierSteps ?? [])];
  const link = reached.length > 0 ? linkHandovers(s, [{ ...held, operationIds: reached }]) : [];
  const [, found] = await db.transact([handoverLock(s), lock, update, ...link]);
  return found.length > 0;
}

export async function remove(db: LedgerDb, rows: readonly Removal[]): Promise<boolean[]> {
  if (rows.length === 0) return [];
  const s = db.schema.sql;
  const removal: Query<{ proven: boolean }> = {
    text: `
      with given as (
        select r.*, not exists (
          select from unnest(r.operation_ids::text[]) needed
          where not exists (select from ${s}.operations o where ${isOperation('o', 'needed')} and o.effect_id is not null offset 0)
        ) as proven
        from unnest($1::bigint[], $2::bigint[], $3::text[]) with ordinality as r (id, stamp, operation_ids, n)
      ), removed as (
        delete from ${s}.custody c
        where c.id = any($1::bigint[]) and (c.id, ${epochMicros('c.stored_at')}) in (select id, stamp from given where proven)
      )
      select proven from given order by n`,
    values: removalColumns(rows),
  };
  const [, results] = await db.transact([lockRows(s, rows), removal, ...linkHandovers(s, rows)]);
  return (results as Array<{ proven: boolean }>).map(({ proven }) => proven);
}

function lockRows(s: string, rows: readonly CustodyRef[]): Query {
  return {
    text: `select from ${s}.custody where id = any($1::bigint[]) order by id for no key update`,
    values: [rows.map((row) => row.custodyId)],
  };
}
