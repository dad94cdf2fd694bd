/** They stay empty in a plain ledger. See `members.ts`, `placements.ts` and `announcements.ts` in `sharded/`. */
export function shardTables(s: string): string {
  return `
create table ${s}.shard (
  single   boolean primary key default true check (single),
  id       uuid not null default gen_random_uuid(),
  name     text,
  members  jsonb not null default '[]',
  version  integer not null default 0,
  ready    boolean not null default false,
  surveyed boolean not null default false
);

-- A tenant is a hash of its name.
create table ${s}.placements (
  tenant  uuid primary key,
  shard   text,
  version integer not null
);

-- The hash is of a message, and of the other shard that may make its outside call.
create table ${s}.announced_calls (
  hash           uuid primary key,
  retained_until timestamptz not null
);
create index announced_calls_expiry on ${s}.announced_calls (retained_until);`;
}
