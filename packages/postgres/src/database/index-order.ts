import type { Query } from './ledger-db.ts';

// Tables of waiting work fill and empty faster than their statistics follow. So a statement that must stop after a few
// rows is written so that only one index can serve it, and the planner is left no other way.

/** Opens a transaction of such statements. A planner that expects few rows would as soon read them all and sort them. */
export const IN_INDEX_ORDER: Query = {
  text: `select ${['seqscan', 'sort', 'incremental_sort', 'hashjoin', 'mergejoin']
    .map((method) => `set_config('enable_${method}', 'off', true)`)
    .join(', ')}`,
};

/**
 * SQL that ends a WHERE clause: the rows `c` with this value, from an index on the column and the id. Given `=`, the
 * primary key would offer the same order, and with one hot value the statistics would say to take it.
 */
export function rangeOf(column: string, value: string, afterId = '0'): string {
  return `(c.${column}, c.id) > (${value}, ${afterId}) and c.${column} <= ${value} order by c.${column}, c.id`;
}

/** SQL for a FROM item of each `value` in the first column of an index, at one step of the index for each. */
export function valuesOf(table: string, column: string, predicate = 'true'): string {
  const next = (condition: string): string =>
    `(select ${column} from ${table} where ${predicate} and ${condition} order by ${column} limit 1)`;
  return `(with recursive found (value) as (
             select ${next('true')} union all select ${next(`${column} > found.value`)} from found where value is not null)
           select value from found where value is not null)`;
}

/**
 * SQL that joins a table's `column` to the item `listed` of a list that was sent as `parameter`. Given a plain join, a
 * planner that takes the table for small would read all of it, and look each row up in the list.
 */
export function joinsList(column: string, parameter: string, listed: string): string {
  return `${column} = any(${parameter}) and greatest(${column}, ${column}) = ${listed}`;
}

/** SQL for a condition that only filters. As it stands, it could lead the planner to read a whole partial index. */
export function onlyFilter(condition: string): string {
  return `coalesce(${condition}, false)`;
}
