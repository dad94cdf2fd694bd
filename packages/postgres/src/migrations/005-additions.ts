import { dollarQuoted } from '../database/schema.ts';
import { ACTIVITY } from './005-activity.ts';
import { custodyChanges, errorIdFunction, PREVIEWS } from './005-failures.ts';
import { format5Functions } from './005-functions.ts';
import { SEARCH } from './005-search.ts';
import { shardTables } from './005-shards.ts';
import { grantLikeOperations } from './grants.ts';

/**
 * One step that leaves the last release working. It locks at most one table that workers use, so it cannot be part of a
 * deadlock with them, and it rewrites none.
 */
export type Addition = { readonly name: string; readonly sql: (s: string) => string } | IndexAddition;

export interface IndexAddition {
  readonly name: string;
  /** What follows `create index <name>`. */
  readonly index: (s: string) => string;
  readonly unique?: boolean;
}

const TIMES = 'add lease_start timestamptz, add lease_end timestamptz, add attempted_at timestamptz';

/** What format version 5 adds to version 4. */
export const FORMAT_5: readonly Addition[] = [
  { name: 'operations_times', sql: (s) => `alter table ${s}.operations ${TIMES};` },
  {
    name: 'operations_origin',
    sql: (s) => `
-- Set only for a later step of a list and for a retry, so that most messages pay for no index entry.
alter table ${s}.operations add content_hash bytea, add earlier_steps bigint[];`,
  },
  { name: 'operations_by_message', index: (s) => `on ${s}.operations (content_hash) where content_hash is not null` },
  { name: 'further_deliveries_times', sql: (s) => `alter table ${s}.further_deliveries ${TIMES};` },
  {
    name: 'calls_origin',
    sql: (s) => `
-- Who made the call, for which message, and whether it ended by itself. loss_id marks a call that is only presumed.
alter table ${s}.calls add owner uuid, add contract text collate "C", add consumer text collate "C",
  add content_hash bytea, add earlier_steps bigint[], add ended boolean, add loss_id bigint;`,
  },
  { name: 'calls_by_message', index: (s) => `on ${s}.calls (content_hash) where content_hash is not null` },
  { name: 'anomalies_dismissed', sql: (s) => `alter table ${s}.anomalies add dismissed_at timestamptz;` },
  {
    name: 'anomalies_undismissed',
    index: (s) => `on ${s}.anomalies (id) where kind <> 'redelivery-after-ack' and dismissed_at is null`,
  },
  { name: 'conflicts_separate_key', sql: (s) => `alter table ${s}.conflicts add separate_key text collate "C";` },
  { name: 'custody_done_in', sql: (s) => `alter table ${s}.custody add done_in text[] not null default '{}';` },
  {
    name: 'contracts_first_seen',
    sql: (s) => `alter table ${s}.contracts add first_seen_at timestamptz not null default now();`,
  },
  { name: 'format_5_tables', sql: newTables },
  { name: 'first_lineage', sql: firstLineage },
  { name: 'custody_marks', sql: custodyMarks },
  {
    name: 'custody_scheduled',
    index: (s) =>
      `on ${s}.custody (consumer, due_at, id) where due_at is not null and marked_as is distinct from 'follower'`,
  },
  {
    name: 'custody_lines',
    index: (s) =>
      `on ${s}.custody (ordering_hash, consumer, id) where ordering_hash is not null and (due_at is not null or holds_followers)`,
  },
  {
    name: 'custody_crashes',
    sql: (s) =>
      `alter table ${s}.custody add lapses integer not null default 0, add lone_readings integer not null default 0;`,
  },
  { name: 'outbox_blocked', index: (s) => `on ${s}.outbox (position) where state = 'blocked'` },
  {
    name: 'calls_answers',
    sql: (s) => `
-- A pending call has no result yet. final and retry_at are what a refusal said of the next call.
alter table ${s}.calls add pending_id text, add pending_until timestamptz, add reason text, add final boolean,
  add retry_at timestamptz, add new_key boolean, add data bytea, add data_encrypted boolean, add data_dropped text;`,
  },
  {
    name: 'operations_endings',
    sql: (s) => `
-- failure is set while onFailure is due, and after it has run. handled makes a failed operation a compensated one.
alter table ${s}.operations add deferred_since timestamptz, add releases_key boolean, add skips_rest boolean,
  add failure jsonb, add on_failure_at timestamptz, add handled text;`,
  },
  { name: 'tombstones_endings', sql: (s) => `alter table ${s}.tombstones add ended_list boolean;` },
  { name: 'format_5_functions', sql: format5Functions },
  {
    name: 'tombstones_kind',
    sql: (s) => `
-- 'imported', 'erased' or 'failed', and null for what else was pruned or moved. The last release takes any for a retention gap.
alter table ${s}.tombstones add kind text;`,
  },
  { name: 'custody_gap_for', sql: (s) => `alter table ${s}.custody add gap_for uuid[];` },
  { name: 'operations_rebuilt', sql: (s) => `alter table ${s}.operations add rebuilt boolean;` },
  { name: 'operations_ahead', sql: (s) => `alter table ${s}.operations add ahead boolean;` },
  { name: 'rebuilds', sql: rebuildsTable },
  { name: 'actions_imports', index: (s) => `on ${s}.actions (at) where action = 'import'` },
  { name: 'custody_changes', sql: custodyChanges },
  { name: 'error_id', sql: errorIdFunction },
  { name: 'custody_errors', index: (s) => `on ${s}.custody (${s}.error_id(cause, reason), id) where due_at is null` },
  ...PREVIEWS,
  ...ACTIVITY,
  {
    name: 'custody_drafts',
    sql: (s) => `
-- A person's correction, until a worker has read it. See rules/drafts.ts.
alter table ${s}.custody add draft jsonb, add draft_at timestamptz, add draft_hash bytea, add draft_envelope bytea,
  add draft_body bytea, add draft_encrypted boolean;`,
  },
  { name: 'transitions_fingerprints', sql: (s) => `alter table ${s}.transitions add fingerprints jsonb;` },
  {
    name: 'shards',
    sql: (s) => `${shardTables(s)}\n\n${grantLikeOperations(s, ['shard', 'placements', 'announced_calls'])}`,
  },
  {
    name: 'custody_of_shards',
    index: (s) => `on ${s}.custody (cause, id) where cause in ('shard-down', 'wrong-shard')`,
  },
  ...SEARCH,
  { name: 'custody_waits_for', sql: (s) => `alter table ${s}.custody add waits_for text;` },
  {
    name: 'losses_tenant',
    sql: (s) => `
-- Set for a loss that one tenant has brought from another shard. See rules/suspicion.ts.
alter table ${s}.losses add tenant uuid;`,
  },
  {
    name: 'tombstones_left_by',
    sql: (s) => `
-- The operation that was moved away from this name, until another's trace is added to it.
alter table ${s}.tombstones add left_by bigint;`,
  },
];

/** The step that the last release does not survive. Its workers cannot report once this holds, and so stop intake. */
export function finalize5(s: string): string {
  return `
delete from ${s}.workers where expires_at <= clock_timestamp();
alter table ${s}.workers add constraint this_worker_needs_an_upgrade check ((report ->> 'format') is not null);`;
}

/**
 * See rules/continuity.ts. The row names no database yet, so that a new ledger can be a template for others.
 *
 * Format 4 has no such row, but its first migration made a table and noted that in one transaction. A restore does those
 * in two, or else writes the operations in the same one. That shows for good, so it counts only while the first and the
 * last operation are as one transaction wrote them. The row is then left not to match, for the first worker to find.
 */
function firstLineage(s: string): string {
  const endOperation = (column: string, order: string): string =>
    `(select ${column} from ${s}.operations order by id ${order} limit 1)`;
  return `
declare
  noted text = (select xmin::text from ${s}.migrations where version = 1);
  made text = (select xmin::text from pg_attribute
               where attrelid = ${dollarQuoted(`${s}.operations`)}::regclass and attname = 'workflow');
  oldest text = ${endOperation('xmin::text', 'asc')};
  newest text = ${endOperation('xmin::text', 'desc')};
  restored boolean = (noted <> made or noted = newest) and oldest is not distinct from newest;
begin
  insert into ${s}.lineage (timeline, synchronous, written_by) values (${s}.timeline(), false, '') on conflict do nothing;
  update ${s}.lineage set written_by = xmin::text where written_by = '' and restored is not true;
  insert into ${s}.witnesses (id, seen_at)
  select gen_random_uuid(), created_at from ${endOperation('created_at', 'desc')} survived;
end;`;
}

/** See rules/custody-order.ts. Triggers do this, because the last release deletes and updates rows too. */
function custodyMarks(s: string): string {
  return `
-- A claim steps over the index entries of rows that have left, until they are vacuumed.
alter table ${s}.custody add marked_as text, set (autovacuum_vacuum_scale_factor = 0.02);

create function ${s}.leave_line() returns trigger language plpgsql as ${dollarQuoted(`
begin
  if old.marked_as = 'head' then
    insert into ${s}.custody_wakeups (consumer, ordering_hash) values (old.consumer, old.ordering_hash);
  end if;
  if tg_op = 'DELETE' then
    return old;
  end if;
  new.marked_as = null;
  return new;
end
`)};

create trigger leave_line_by_delete after delete on ${s}.custody for each row
  when (old.marked_as = 'head') execute function ${s}.leave_line();
create trigger leave_line_by_update before update of due_at, holds_followers, consumer, ordering_hash on ${s}.custody for each row
  when (old.marked_as is not null
        and (new.due_at is null and not new.holds_followers or new.consumer <> old.consumer or new.ordering_hash is null))
  execute function ${s}.leave_line();`;
}

function newTables(s: string): string {
  const tables = [
    'additions',
    'lineage',
    'witnesses',
    'losses',
    'unfinished',
    'unfinished_cursor',
    'handovers',
    'action_messages',
    'custody_wakeups',
    'renames',
    'consumer_renames',
  ];
  return `
-- Where the ledger was when a worker last looked. A restore writes the row again, so its xmin no longer is written_by.
create table ${s}.lineage (
  single      boolean primary key default true check (single),
  database    oid,
  timeline    bigint,
  written_by  text not null,
  synchronous boolean not null
);

-- The last heartbeat of each ledger object, which that object also remembers.
create table ${s}.witnesses (
  id      uuid primary key,
  seen_at timestamptz not null
) with (fillfactor = 50);

create table ${s}.losses (
  id           bigint generated always as identity primary key,
  since        timestamptz not null,
  until        timestamptz not null,
  dismissed_at timestamptz,
  nothing_lost boolean not null default false,
  reason       text not null
);

-- The operations that were still open when the cursor passed them. It stands in for an index on the state.
create table ${s}.unfinished (
  operation_id bigint primary key,
  added_at     timestamptz not null default clock_timestamp(),
  delivery_id  uuid,
  no_message   boolean not null default false
);
create index on ${s}.unfinished (delivery_id);
create index on ${s}.unfinished (no_message, operation_id) where no_message;

create table ${s}.unfinished_cursor (
  single     boolean primary key default true check (single),
  added_to   bigint not null default 0,
  checked_to bigint not null default 0
) with (fillfactor = 10);

-- Deliveries that went into custody before they came to an operation. They are copied to those that the row comes to.
create table ${s}.handovers (
  id            uuid primary key,
  custody_id    bigint not null,
  custody_stamp bigint not null,
  received_at   timestamptz not null default now(),
  settled_at    timestamptz,
  lease_start   timestamptz,
  lease_end     timestamptz,
  attempted_at  timestamptz,
  receive_count bigint,
  extensions    integer,
  lease_lost    boolean,
  operation_ids bigint[],
  consumer      text not null,
  message_id    text,
  scope         text collate "C" not null,
  result        text,
  reason        text
) with (fillfactor = 50);
create index on ${s}.handovers (custody_id);

create table ${s}.action_messages (
  action_id  bigint not null,
  custody_id bigint not null,
  consumer   text not null,
  message_id text,
  cause      text not null,
  primary key (action_id, custody_id)
);

-- The ordering keys whose head has left custody's line, until a claim has looked for the next.
create table ${s}.custody_wakeups (
  id            bigint generated always as identity,
  consumer      text collate "C" not null,
  ordering_hash bytea not null,
  primary key (consumer, id)
);

-- Where to look as well for the traces of pruning. A null tenant is any, and a null former one is the same.
create table ${s}.renames (
  workflow        text collate "C" not null,
  tenant          text collate "C",
  former_workflow text collate "C" not null,
  former_tenant   text collate "C"
);
create index on ${s}.renames (workflow);

-- What was done under a former name, up to the move, counts as this consumer's. Names that share a source have no end.
create table ${s}.consumer_renames (
  consumer text collate "C" not null,
  former   text collate "C" not null,
  moved_at timestamptz not null,
  primary key (consumer, former)
);

-- Some hosted servers do not show their log.
create function ${s}.timeline() returns bigint language plpgsql as ${dollarQuoted(`
begin
  return ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint;
exception when others then
  return null;
end
`)};

${grantLikeOperations(s, tables)}`;
}

function rebuildsTable(s: string): string {
  return `
-- A null tenant is every tenant.
create table ${s}.rebuilds (
  workflow text collate "C" primary key,
  tenant   text collate "C",
  since    timestamptz not null default clock_timestamp()
);

${grantLikeOperations(s, ['rebuilds'])}`;
}
