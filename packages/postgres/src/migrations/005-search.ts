import { grantLikeOperations } from './grants.ts';

/** An index on the term of some text, as rules/search-terms.ts has it. None is on a table that a plain message enters. */
function byTerm(table: string, text: string, predicate: string, then = ''): (s: string) => string {
  return (s) => `on ${s}.${table} (hashtext(lower(${text} collate "C"))${then}) where ${predicate}`;
}

function searchTables(s: string): string {
  return `
alter table ${s}.unfinished_cursor add indexed_to bigint not null default 0;

create table ${s}.search_segments (
  last_id    bigint primary key,
  first_id   bigint not null,
  rewrite_at timestamptz not null
);
create index on ${s}.search_segments (rewrite_at);

create table ${s}.search_buckets (
  last_id bigint not null,
  bucket  integer not null,
  terms   integer[] not null,
  ids     bigint[] not null,
  primary key (bucket, last_id)
);

create table ${s}.search_late_terms (
  operation_id bigint not null,
  term         integer not null,
  primary key (operation_id, term)
);
create index on ${s}.search_late_terms (term);

${grantLikeOperations(s, ['search_segments', 'search_buckets', 'search_late_terms'])}`;
}

/** What finds an operation by the end of its key, or by an id. */
export const SEARCH = [
  { name: 'search_tables', sql: searchTables },
  ...['provider_key', 'effect_id', 'pending_id'].map((column) => ({
    name: `calls_by_${column}`,
    index: byTerm('calls', column, `${column} is not null`, ', operation_id'),
  })),
  {
    name: 'further_deliveries_by_message',
    index: byTerm('further_deliveries', 'coalesce(message_id, id::text)', 'true'),
  },
  {
    name: 'custody_by_message_id',
    index: byTerm('custody', 'message_id', 'operation_id is null and message_id is not null'),
  },
];
