import { rangeOf, valuesOf } from '../database/index-order.ts';
import { isScheduled } from '../rules/custody-order.ts';
import { errorOf } from '../rules/failures.ts';
import { IS_REFUSED, isListed, liveConsumers } from '../rules/holders.ts';

// The ways in which people's questions reach custody rows. Each follows one index, under `IN_INDEX_ORDER`.

/** SQL that follows the custody rows `c` in a FROM clause, and adds the operation `o` of each that has one. */
export function withOperation(s: string): string {
  return `left join lateral (select * from ${s}.operations where id = c.operation_id offset 0) o on true`;
}

/** SQL for a FROM item with each cause that a dead letter has, as `value`. */
export function deadLetterCauses(s: string): string {
  return valuesOf(`${s}.custody`, 'cause', 'due_at is null');
}

/** The same, with each error. */
export function deadLetterErrors(s: string): string {
  return valuesOf(`${s}.custody c`, errorOf(s), 'due_at is null');
}

/** SQL for a FROM item with each consumer that has anything in custody, as `value`. */
export function custodyConsumers(s: string): string {
  return valuesOf(`${s}.custody`, 'consumer');
}

/** The same, of those that a live worker has, or of those that none has. */
export function consumersThatAre(s: string, live: boolean): string {
  return `(select value from ${custodyConsumers(s)} each where (${isListed(liveConsumers(s), 'value')}) = ${live} offset 0)`;
}

/** A query for the dead letters of one cause, the oldest first. */
export function deadLetters(s: string, cause: string, afterId?: string): string {
  return `select * from ${s}.custody c where c.due_at is null and ${rangeOf('cause', cause, afterId)}`;
}

/** A query for the dead letters of one cause, the newest first. */
export function newestDeadLetters(s: string, cause: string): string {
  return `select * from ${s}.custody c where c.due_at is null and c.cause >= ${cause} and c.cause <= ${cause}
          order by c.cause desc, c.id desc`;
}

/**
 * A query for the dead letters of one error, in the order of ids. A range would have the error worked out again for each
 * row. Here it is the function's declared cost that keeps the planner from the primary key.
 */
export function deadLettersOfError(s: string, error: string, afterId: string, order: 'asc' | 'desc' = 'asc'): string {
  return `select * from ${s}.custody c where c.due_at is null and ${errorOf(s)} = ${error} and c.id > ${afterId}
          order by c.id ${order}`;
}

/** A query for a consumer's rows that wait for a worker, the oldest first. */
export function waitingRows(s: string, consumer: string, afterId?: string): string {
  return `select * from ${s}.custody c where c.due_at is not null and ${rangeOf('consumer', consumer, afterId)}`;
}

/**
 * A query for the rows that a consumer's workers come to next. What is overdue, or keeps being put off, is among them.
 * One that a worker has claimed needs nobody, unless it is refused each time.
 */
export function nextDue(s: string, consumer: string, most: number): string {
  return `
    select * from ${s}.custody c
    where c.consumer = ${consumer} and ${isScheduled('c')}
      and ((c.claimed_until > now()) is not true or c.cause = 'unrouted' or ${IS_REFUSED})
    order by c.due_at, c.id limit ${most}`;
}
