import type { Intervention } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import type { MessageRow } from '../database/stored-message.ts';
import { epochMicros, fromNow } from '../database/time.ts';
import { boundIds, lockBound } from '../rules/binding.ts';
import { lockRows } from '../rules/custody-due.ts';
import { headOf, makesFollowersWait } from '../rules/custody-order.ts';
import { keptBecause } from '../rules/returnable.ts';
import { isRunning } from '../rules/state.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { recordLetters } from './actions.ts';

/** Twice what a publisher may take. */
const CLAIM_MS = 60_000;
const UNCONFIRMED =
  'It was being returned to its broker, which may have it. Return it again, or discard it if it has arrived.';

/** A row that a return has claimed, with the terms that it had before. */
export interface TakenRow extends MessageRow {
  readonly id: string;
  readonly stamp: string;
  readonly due_micros: string | null;
  readonly holds_followers: boolean;
  readonly reason: string;
}

/**
 * Claims those of the rows that may still go, as a worker would. It also leaves them waiting for a person, so that if
 * the return is cut short, no worker runs a message that the broker may have as well.
 */
export async function takeRows(
  db: LedgerDb,
  ids: readonly string[],
  { consumer, token, allowRepeats }: { consumer: string; token: string; allowRepeats: boolean },
): Promise<TakenRow[]> {
  const s = db.schema.sql;
  const take: Query<TakenRow> = {
    text: `
      with free as (
        select c.id, c.due_at, c.holds_followers, c.reason from ${s}.custody c
        where c.id = any($1::bigint[]) and c.consumer = $2 and ${keptBecause(s, allowRepeats)} is null
          and (${headOf(s, 'c.consumer', 'c.ordering_hash')} < c.id) is not true
      ), taken as (
        update ${s}.custody c
        set claim_token = $3, claimed_until = ${fromNow(String(CLAIM_MS))}, reason = $4, due_at = null,
            holds_followers = ${makesFollowersWait('c')}
        from free where c.id = free.id
        returning free.*, c.stored_at, c.envelope, c.body, c.encrypted
      )
      select id::text as id, ${epochMicros('stored_at')}::text as stamp, encode(envelope, 'base64') as envelope,
             encode(body, 'base64') as body, encrypted, ${epochMicros('due_at')}::text as due_micros, holds_followers, reason
      from taken order by taken.id`,
    values: [ids, consumer, token, UNCONFIRMED],
  };
  const [, , rows] = await db.transact([lockBound(s, ids), lockRows(s, ids), take]);
  return rows;
}

/** The rows of one claim, by what is known of their copies. */
export interface Outcomes {
  readonly confirmed: readonly TakenRow[];
  readonly unsent: readonly TakenRow[];
  readonly unknown: readonly TakenRow[];
}

/** Ends a claim, and resolves to the ids that have left custody. Their open operations are then the broker's to bring. */
export async function settleRows(
  db: LedgerDb,
  { confirmed, unsent, unknown }: Outcomes,
  { token, by, reason, actionId }: Intervention & { token: string; actionId: string },
): Promise<string[]> {
  const s = db.schema.sql;
  const idsOf = (rows: readonly TakenRow[]): string[] => rows.map(({ id }) => id);
  const remove: Query<{ id: string }> = {
    text: `
      with letter as (
        delete from ${s}.custody c where c.id = any($4::bigint[]) and c.claim_token = $5
        returning c.id, c.operation_id, c.consumer, c.message_id, c.cause, ${boundIds(s)} as bound
      ), ${recordLetters(s, 'return')}, freed as (
        update ${s}.operations o set state = 'received', owner = null, fence = o.fence + 1, retry_at = null
        where o.id = any(array(select unnest(bound) from letter)) and ${IS_OPEN} and not ${isRunning(s)}
      ), noted as (
        insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
        select o.id, letter.id, o.fence, 'returned', $1, $2
        from letter left join ${s}.operations o on o.id = any(letter.bound)
      )
      select id::text as id from letter`,
    values: [by, reason, actionId, idsOf(confirmed), token],
  };
  // A redrive that came meanwhile has set a time of its own.
  const restore: Query = {
    text: `
      update ${s}.custody c
      set reason = was.reason, holds_followers = was.holds_followers,
          due_at = coalesce(c.due_at, 'epoch'::timestamptz + was.due_micros * interval '1 microsecond')
      from unnest($1::bigint[], $2::bigint[], $3::boolean[], $4::text[]) as was (id, due_micros, holds_followers, reason)
      where c.id = was.id and c.claim_token = $5`,
    values: [
      ...columns(
        unsent,
        ({ id }) => id,
        (row) => row.due_micros,
        (row) => row.holds_followers,
        (row) => row.reason,
      ),
      token,
    ],
  };
  const all = idsOf([...confirmed, ...unsent, ...unknown]);
  const release: Query = {
    text: `update ${s}.custody set claimed_until = null where id = any($1::bigint[]) and claim_token = $2`,
    values: [all, token],
  };
  const [, , removed] = await db.transact([lockBound(s, all), lockRows(s, all), remove, restore, release]);
  return removed.map(({ id }) => id);
}
