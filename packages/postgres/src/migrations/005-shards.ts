/** Both stay empty in a plain ledger. See `sharded/members.ts` and `sharded/placements.ts`. */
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
);`;
}
