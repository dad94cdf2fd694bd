import {
  type BoundOperation,
  type ClaimedMessage,
  type CustodyCause,
  type CustodyClaim,
  type CustodyStore,
  messageOf,
  type Return,
  safeReason,
} from '@quittance/core';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored, type MessageRow } from '../database/stored-message.ts';
import { epochMicros, epochMs, fromNow } from '../database/time.ts';
import { boundIds, boundJson } from '../rules/binding.ts';
import { headOf } from '../rules/custody-order.ts';
import { hasPendingDraft } from '../rules/drafts.ts';
import { giveBack } from './give-back.ts';
import { claimable, markFollowers, wakeHeads } from './lines.ts';

type Request = Parameters<CustodyStore['claim']>[0];

interface ClaimRecord extends MessageRow {
  readonly id: string;
  readonly is_draft: boolean;
  readonly cause: CustodyCause;
  readonly since_ms: number;
  readonly waits_for: string | null;
  readonly waived_in: string[];
  readonly separate_in: string[];
  readonly done_in: string[];
  readonly stamp: string;
  readonly lapses: number;
  readonly lone_readings: number;
  readonly bound: BoundOperation[];
}

/** A claim that takes nothing still has one row, to say whether it met followers. */
type TakeRow = { readonly met_followers: boolean } & (ClaimRecord | { readonly id: null });

/** How long a row that cannot be decrypted is left alone. */
const UNREADABLE_MS = 30_000;
/** How often one claim looks again after it has found only followers. The next goes on from there. */
const MOST_LOOKS = 20;

export async function due(db: LedgerDb, consumers: readonly string[]): Promise<string[]> {
  const s = db.schema.sql;
  const query: Query<{ name: string }> = {
    text: `
      select name from unnest($1::text[]) name
      where (select c.id ${claimable(s, 'name')} limit 1) is not null
         or (select id from ${s}.custody_wakeups where consumer = name order by id limit 1) is not null`,
    values: [consumers],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query], { hot: true });
  return rows.map(({ name }) => name);
}

export async function claim(db: LedgerDb, request: Request): Promise<ClaimedMessage[]> {
  const s = db.schema.sql;
  const { consumer, token } = request;
  for (let looks = 0; looks < MOST_LOOKS; looks++) {
    const [, , rows] = await db.transact([IN_INDEX_ORDER, wakeHeads(s, consumer), take(s, request)], { hot: true });
    const taken = rows.filter((row) => row.id !== null);
    const marking = rows[0]?.met_followers ? markFollowers(db, consumer) : undefined;
    if (taken.length > 0) {
      // The rows are ours whatever becomes of this, and a failure that lasts shows in a claim that takes none.
      await marking?.catch(() => {});
      return readRows(db, taken, token);
    }
    if (!(await marking)) break;
  }
  return [];
}

function take(s: string, { consumer, token, limit, maxBytes, leaseMs }: Request): Query<TakeRow> {
  const read = (column: string): string =>
    `case when ${hasPendingDraft('c')} then c.draft_${column} else c.${column} end`;
  return {
    text: `
      with next as materialized (
        select c.id, octet_length(c.envelope) + coalesce(octet_length(${read('body')}), 0) as bytes,
               c.ordering_hash is null or c.id = ${headOf(s, 'c.consumer', 'c.ordering_hash')} as leads
        ${claimable(s, '$1')} limit $3 for no key update skip locked
      ), claimed as (
        update ${s}.custody c set claim_token = $2, claimed_until = ${fromNow('$5')},
                                  lapses = c.lapses + (c.claimed_until is not null)::int
        where c.id = any(array(
          select id from (select id, row_number() over so_far = 1 or sum(bytes) over so_far <= $4::float8 as fits
                          from next where leads window so_far as (rows unbounded preceding)) sized
          where fits))
        returning c.*
      )
      select met_followers, id::text as id, encode(${read('envelope')}, 'base64') as envelope,
             encode(${read('body')}, 'base64') as body, ${read('encrypted')} as encrypted, ${hasPendingDraft('c')} as is_draft,
             cause, ${epochMs('clock_timestamp() - cause_since')} as since_ms, to_json(waived_in) as waived_in,
             to_json(separate_in) as separate_in, to_json(done_in) as done_in, ${epochMicros('stored_at')}::text as stamp,
             waits_for, lapses, lone_readings, ${boundJson(s, boundIds(s))} as bound
      from (select exists (select from next where not leads) as met_followers) looked left join claimed c on true
      order by c.id`,
    values: [consumer, token, limit, maxBytes, leaseMs],
  };
}

/** A row that cannot be read is put off with the reason, so that it holds up only its own key. */
async function readRows(db: LedgerDb, rows: readonly ClaimRecord[], token: string): Promise<ClaimedMessage[]> {
  const unreadable: Array<Return & { readonly error: unknown }> = [];
  const read = await Promise.all(
    rows.map((row) => {
      const held = { custodyId: row.id, stamp: row.stamp, token };
      return readRow(db, row, held).catch((error): [] => {
        const reason = safeReason(messageOf(error), {});
        const terms = { cause: 'unreadable', reason, dueInMs: UNREADABLE_MS, holdsFollowers: true } as const;
        unreadable.push({ claim: held, terms, error });
        return [];
      });
    }),
  );
  // If this fails they come again when their lease ends, which is no reason to hold up the others.
  await giveBack(db, unreadable).catch(() => {});
  if (unreadable.length === rows.length) throw unreadable[0]?.error;
  return read.flat();
}

async function readRow(db: LedgerDb, row: ClaimRecord, held: CustodyClaim): Promise<ClaimedMessage> {
  return {
    claim: held,
    message: await fromStored(db.bodies, row),
    waivedIn: row.waived_in,
    separateIn: row.separate_in,
    waited: { cause: row.cause, ms: row.since_ms },
    doneIn: row.done_in,
    storedAt: new Date(Number(row.stamp) / 1000),
    crashes: { lapses: row.lapses, loneReadings: row.lone_readings },
    bound: row.bound,
    ...(row.waits_for !== null && { waitsFor: row.waits_for }),
    ...(row.is_draft && { isDraft: true }),
  };
}
