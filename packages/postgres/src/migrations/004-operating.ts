/** What people need to see and steer the workers. */
export function operatingTables(s: string): string {
  return `
create table ${s}.workers (
  id         uuid primary key,
  started_at timestamptz not null default clock_timestamp(),
  seen_at    timestamptz not null default clock_timestamp(),
  expires_at timestamptz not null,
  report     json not null
) with (fillfactor = 50);

create table ${s}.pauses (
  kind   text not null,
  name   text collate "C" not null,
  at     timestamptz not null default clock_timestamp(),
  actor  text not null,
  reason text not null,
  primary key (kind, name)
);

-- Written before an action begins, so that one which is cut short is on record too. It is never pruned.
create table ${s}.actions (
  id     bigint generated always as identity primary key,
  at     timestamptz not null default clock_timestamp(),
  done   bigint,
  action text not null,
  actor  text not null,
  reason text not null,
  terms  json not null
);

-- The workflows in which a person has decided that this conflicting payload is an operation of its own.
alter table ${s}.custody add separate_in text[] not null default '{}';
create index on ${s}.custody (cause, id) where due_at is null;`;
}
