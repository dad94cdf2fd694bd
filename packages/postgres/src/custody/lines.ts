import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { headOf, isScheduled, makesFollowersWait } from '../rules/custody-order.ts';

// The statements that keep the marks which rules/custody-order.ts describes.

/** How many rows one of them looks at. */
const MOST_ROWS = 1_000;

/** SQL for a FROM clause of the rows `c` that a claim looks at, in the order in which it takes them. */
export function claimable(s: string, consumer: string): string {
  // Unlike clock_timestamp(), this can bound an index scan.
  const now = 'statement_timestamp()';
  return `
    from ${s}.custody c
    where c.consumer = ${consumer} and ${isScheduled('c')} and c.due_at <= ${now}
      and (c.claimed_until > ${now}) is not true
    order by c.due_at, c.id`;
}

/** Brings back the heads of a consumer's lines that have moved. A wake-up stays if its head is locked. */
export function wakeHeads(s: string, consumer: string): Query {
  return {
    text: `
      with moved as materialized (
        select w.id, ${headOf(s, 'w.consumer', 'w.ordering_hash')} as head_id
        from ${s}.custody_wakeups w where w.consumer = $1 order by w.id limit ${MOST_ROWS} for update skip locked
      ), woken as (
        update ${s}.custody set marked_as = 'head'
        where id = any(array(${lockHeads(s, 'moved')})) returning id
      )
      delete from ${s}.custody_wakeups
      where consumer = $1
        and id = any(array(select id from moved where head_id is null or head_id in (select id from woken)))`,
    values: [consumer],
  };
}

/** Marks the followers among the next rows that a claim would look at, and says whether there were any. */
export async function markFollowers(db: LedgerDb, consumer: string): Promise<boolean> {
  const s = db.schema.sql;
  const mark: Query<{ count: number }> = {
    text: `
      with next as materialized (
        select c.id, ${headOf(s, 'c.consumer', 'c.ordering_hash')} as head_id
        ${claimable(s, '$1')} limit ${MOST_ROWS} for no key update skip locked
      ), behind as (
        select * from next where head_id < id
      ), heads as materialized (${lockHeads(s, 'behind')}), marked_heads as (
        update ${s}.custody set marked_as = 'head' where id = any(array(select id from heads))
      ), marked as (
        update ${s}.custody set marked_as = 'follower'
        where id = any(array(select id from behind where head_id in (select id from heads))) returning id
      )
      select count(*)::int as count from marked`,
    values: [consumer],
  };
  const [, [row]] = await db.transact([IN_INDEX_ORDER, mark], { hot: true });
  return (row?.count ?? 0) > 0;
}

/** A query that locks each `head_id` of a CTE, unless another has it or it has left consumer `$1`'s line meanwhile. */
function lockHeads(s: string, cte: string): string {
  return `
    select locked.id from (select distinct head_id from ${cte}) wanted, lateral (
      select * from ${s}.custody where id = wanted.head_id for no key update skip locked offset 0) locked
    where locked.consumer = $1 and ${makesFollowersWait('locked')}`;
}
