import type { Query } from '../database/ledger-db.ts';

/** SQL for whether what was done as `name` at `time` was done by `consumer`, under this name or another of its own. */
export function isOfConsumer(s: string, consumer: string, name: string, time: string): string {
  return `(${name} = ${consumer} or exists (
    select from ${s}.consumer_renames renamed
    where renamed.consumer = ${consumer} and renamed.former = ${name} and ${time} <= renamed.moved_at offset 0))`;
}

/** SQL for an array of all the names that `consumer` has or had. */
export function namesOf(s: string, consumer: string): string {
  return `(${consumer} || array(select former from ${s}.consumer_renames where consumer = ${consumer}))`;
}

/**
 * Whatever names read one source are one consumer for good, since its messages go to any of them. The source's own name
 * is among them, as that of a consumer which was given none.
 */
export function linkConsumer(s: string, consumer: string, source: string): Query {
  return {
    text: `
      with names (name) as (
        select $1::text collate "C" union select $2::text
        union select former from ${s}.consumer_renames where consumer = $2 and moved_at = 'infinity'
      )
      insert into ${s}.consumer_renames as known (consumer, former, moved_at)
      select one.name, other.name, 'infinity' from names one, names other where one.name <> other.name order by 1, 2
          on conflict (consumer, former) do update set moved_at = 'infinity' where known.moved_at < 'infinity'`,
    values: [consumer, source],
  };
}

/** The new name inherits the old one's former names too. */
export function renameConsumer(s: string, from: string, to: string): Query {
  return {
    text: `
      insert into ${s}.consumer_renames as known (consumer, former, moved_at)
      select $2, $1, clock_timestamp()
      union all select $2, former, moved_at from ${s}.consumer_renames where consumer = $1 and former <> $2
          on conflict (consumer, former) do update set moved_at = greatest(known.moved_at, excluded.moved_at)`,
    values: [from, to],
  };
}
