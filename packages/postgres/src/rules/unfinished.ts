import type { Query } from '../database/ledger-db.ts';
import { addLateTerms } from './search-terms.ts';

// An index on the state would cost every message two index writes. Instead a cursor follows the new operations a minute
// behind, and lists those that are still open. Whatever reopens an operation lists it again.

export const IS_OPEN = `o.state in ('received', 'reserved')`;

/** Longer than any transaction of ours, so no operation can appear behind the cursor. */
const SETTLED_BEFORE = `now() - interval '1 minute'`;
const MOST_ADDED = 50_000;
const MOST_CHECKED = 2_000;

/** SQL for a FROM item `o` of every open operation. It reads no finished one that is over a minute old. */
export function openOperations(s: string): string {
  return `
    (select * from ${s}.operations o where o.id = any(array(select operation_id from ${s}.unfinished)) and ${IS_OPEN}
       and o.id <= ${cursor(s)}
     union all
     select * from ${s}.operations o where o.id > ${cursor(s)} and ${IS_OPEN}) o`;
}

/** SQL for a FROM item `o` of the open operations that have these ids. */
export function openAmong(s: string, ids: string): string {
  return `(select * from ${s}.operations o where o.id = any(${ids}) and ${IS_OPEN} offset 0) o`;
}

/** A query for the ids of the first `most` listed operations, and of as many open ones that are too new for the list. */
function firstOpenIds(s: string, most: number): string {
  return `
    (select operation_id from ${s}.unfinished order by operation_id limit ${most})
    union all
    (select id from (select id, state from ${s}.operations where id > ${cursor(s)} order by id
                     limit ${Math.max(most, MOST_ADDED)}) o
     where ${IS_OPEN} limit ${most})`;
}

/** SQL for a FROM item `o` of the oldest open operations, about `most` of them. */
export function oldestOpen(s: string, most: number): string {
  return openAmong(s, `array(${firstOpenIds(s, most)})`);
}

/** The same, with those further down a long list that had no message when they were last checked. */
export function likelyWithoutMessage(s: string, most: number): string {
  const marked = `select operation_id from ${s}.unfinished where no_message order by no_message, operation_id limit ${most}`;
  return openAmong(s, `array(${firstOpenIds(s, Math.max(most, MOST_CHECKED))} union all (${marked}))`);
}

/** SQL for whether a delivery has created an operation that is still open. */
export function hasOpenOperation(s: string, deliveryId: string): string {
  const listed = `array(select operation_id from ${s}.unfinished where delivery_id = ${deliveryId})`;
  return `(exists (select from ${openAmong(s, listed)})
           or ${deliveryId} = any(array(select o.delivery_id from ${s}.operations o where o.id > ${cursor(s)} and ${IS_OPEN})))`;
}

function cursor(s: string): string {
  return `(select coalesce(max(added_to), 0) from ${s}.unfinished_cursor)`;
}

/** A statement that lists the operations whose `id` is in `reopened`. */
export function listAgain(s: string, reopened: string): string {
  return `insert into ${s}.unfinished (operation_id, delivery_id)
          select id, (select delivery_id from ${s}.operations where id = ${reopened}.id) from ${reopened}
          on conflict (operation_id) do update set added_at = excluded.added_at`;
}

/**
 * Moves the cursor on, and takes a share of the list's finished operations off it. Only one worker does so at a time.
 * Where the list is longer than one share, it returns the share's ids.
 */
export function followUnfinished(s: string): [Query, Query<{ share: string | null }>] {
  const start = `insert into ${s}.unfinished_cursor select where not exists (select from ${s}.unfinished_cursor)
                 on conflict do nothing`;
  const follow = `
    with at as (select * from ${s}.unfinished_cursor for update skip locked),
    passed as (
      select o.id, o.delivery_id, ${IS_OPEN} as open, bool_and(o.created_at < ${SETTLED_BEFORE}) over (order by o.id) as settled
      from (select id, delivery_id, state, created_at from ${s}.operations
            where id > (select added_to from at) order by id limit ${MOST_ADDED}) o
    ), added as (
      insert into ${s}.unfinished (operation_id, delivery_id) select id, delivery_id from passed where settled and open
      on conflict do nothing
    ), checked as (
      select operation_id from ${s}.unfinished
      where operation_id > (select checked_to from at) order by operation_id limit ${MOST_CHECKED}
    ), removed as (
      delete from ${s}.unfinished u
      where u.operation_id = any(array(select operation_id from checked)) and u.added_at < ${SETTLED_BEFORE}
        and not exists (select from ${s}.operations o where o.id = u.operation_id and ${IS_OPEN} offset 0)
      returning u.operation_id
    ), late as (${addLateTerms(s, 'removed', '(select indexed_to from at)')})
    update ${s}.unfinished_cursor
    set added_to = coalesce((select max(id) from passed where settled), added_to),
        checked_to = (select case when count(*) = ${MOST_CHECKED} then max(operation_id) else 0 end from checked)
    where exists (select from at)
    returning (select array_agg(operation_id)::text from checked where (select checked_to from at) > 0) as share`;
  return [
    { text: start, values: [] },
    { text: follow, values: [] },
  ];
}
