/** What pruning leaves behind, and the indexes by which it finds its work. */
export function retentionTables(s: string): string {
  return `
-- The hash is the first half of a SHA-256 of the identity. A collision holds a message for a person, and no worse.
create table ${s}.tombstones (
  hash      uuid primary key,
  pruned_at timestamptz not null default now()
);

-- The latest message time among the operations that were pruned without a tombstone.
create table ${s}.watermarks (
  workflow    text collate "C" not null,
  tenant      text collate "C" not null,
  occurred_at timestamptz not null,
  primary key (workflow, tenant)
) with (fillfactor = 70);

-- Not partial: with the state in its predicate, no change of state could stay on its page.
create index on ${s}.operations (retained_until);

-- The workflow in which a message has met a gap, and those in which a person has let it run all the same.
alter table ${s}.custody add gap_in text, add waived_in text[] not null default '{}';

-- The operations that a message finished before it stopped. It passes through them again, so they must not be pruned.
alter table ${s}.custody add earlier_steps bigint[];
create index on ${s}.custody using gin (earlier_steps) with (fastupdate = off) where earlier_steps is not null;`;
}
