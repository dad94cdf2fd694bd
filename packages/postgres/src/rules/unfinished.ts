import type { Query } from '../database/ledger-db.ts';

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

function cursor(s: string): string {
  return `(select coalesce(max(added_to), 0) from ${s}.unfinished_cursor)`;
}

/** A statement that lists the operations whose `id` is in `reopened`. */
export function listAgain(s: string, reopened: string): string {
  return `insert into ${s}.unfinished (operation_id) select id from ${reopened}
          on conflict (operation_id) do update set added_at = excluded.added_at`;
}

/** Moves the cursor on, and takes a share of the list's finished operations off it. Only one worker does so at a time. */
export function followUnfinished(s: string): Query[] {
  const start = `insert into ${s}.unfinished_cursor select where not exists (select from ${s}.unfinished_cursor)
                 on conflict do nothing`;
  const follow = `
    with at as (select * from ${s}.unfinished_cursor for update skip locked),
    passed as (
      select o.id, ${IS_OPEN} as open, bool_and(o.created_at < ${SETTLED_BEFORE}) over (order by o.id) as settled
      from (select id, state, created_at from ${s}.operations
            where id > (select added_to from at) order by id limit ${MOST_ADDED}) o
    ), added as (
      insert into ${s}.unfinished (operation_id) select id from passed where settled and open on conflict do nothing
    ), checked as (
      select operation_id from ${s}.unfinished
      where operation_id > (select checked_to from at) order by operation_id limit ${MOST_CHECKED}
    ), removed as (
      delete from ${s}.unfinished u
      where u.operation_id = any(array(select operation_id from checked)) and u.added_at < ${SETTLED_BEFORE}
        and not exists (select from ${s}.operations o where o.id = u.operation_id and ${IS_OPEN} offset 0)
    )
    update ${s}.unfinished_cursor
    set added_to = coalesce((select max(id) from passed where settled), added_to),
        checked_to = (select case when count(*) = ${MOST_CHECKED} then max(operation_id) else 0 end from checked)
    where exists (select from at)`;
  return [start, follow].map((text) => ({ text, values: [] }));
}
