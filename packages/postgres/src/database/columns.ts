import type { Identity } from '@quittance/core';

type Reader<Item> = (item: Item) => unknown;

/** The readers of the columns `workflow`, `key` and `tenant`, in that order. */
export const IDENTITY: ReadonlyArray<Reader<{ readonly identity: Identity }>> = [
  ({ identity }): string => identity.workflow,
  ({ identity }): string => identity.key,
  ({ identity }): string => identity.tenant,
];

/** Turns a list into one array per column. Nulls at the end are left out, since `unnest` and subscripts supply them. */
export function columns<Item>(items: readonly Item[], ...readers: Reader<Item>[]): unknown[][] {
  return readers.map((read) => {
    const column = items.map((item) => read(item) ?? null);
    column.length = column.findLastIndex((value) => value !== null) + 1;
    return column;
  });
}

/**
 * For columns that are never null and seldom differ, such as a batch's workflow. Where all values are alike, only
 * the first is sent. Read it back with `orFirst`.
 */
export function steadyColumns<Item>(items: readonly Item[], ...readers: Reader<Item>[]): unknown[][] {
  return readers.map((read) => {
    const first = read(items[0] as Item);
    return items.every((item) => read(item) === first) ? [first] : items.map(read);
  });
}

/** SQL for a steady column of an `unnest`, given the parameter that it came from. */
export function orFirst(column: string, parameter: string): string {
  return `coalesce(${column}, (${parameter})[1]) as ${column}`;
}

/** Orders ids as Postgres does, so that `width_bucket` can find a row's place in a list by halving it. */
export function compareIds(a: string, b: string): number {
  return a.length - b.length || Number(a > b) - Number(a < b);
}
