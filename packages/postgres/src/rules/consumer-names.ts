import type { Query } from '../database/ledger-db.ts';

/** SQL for whether what was done as `name` at `time` was done by `consumer`, under this name or one that was moved to it. */
export function isOfConsumer(s: string, consumer: string, name: string, time: string): string {
  return `(${name} = ${consumer} or exists (
    select from ${s}.consumer_renames renamed
    where renamed.consumer = ${consumer} and renamed.former = ${name} and ${time} <= renamed.moved_at offset 0))`;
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
