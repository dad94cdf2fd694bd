import { dollarQuoted } from '../database/schema.ts';

/** What varies between two reasons of one error. Each is replaced in turn. */
const VALUES = [
  // In quotes, or as Postgres shows a key. An apostrophe within a word opens no quote.
  String.raw`"(?:[^"\\]|\\.)*(?:"|$)|\Y'[^']*'|${'`[^`]*`'}|“[^”]*”|=\([^)]*\)`,
  // An address, a word that has a digit, and the ids that may have none.
  String.raw`\S+@\S+|(?:[\w-]|\[redacted\])*(?:\d|\[redacted\])(?:[\w-]|\[redacted\])*|\m[a-z]+_[a-z_]*[A-Z]\w*|\m[a-f]{8,}\M`,
  // A list of values, a time or a decimal.
  String.raw`\*(?:[ ,.:/+]*\*)+`,
];

/**
 * The numbers and quoted words that say which error it is: an HTTP status, what Postgres complains of, and the fields of
 * a provider's JSON.
 */
const CAUSES = [
  String.raw`(?i)\m(?:status|statusCode|status code|HTTP|responded with|answered|returned)[ :=]+([45]\d\d)(?![\w-])`,
  String.raw`\m(?:constraint|column|relation) "([a-z_]+)"`,
  ...['code', 'error', 'type', 'reason', 'message'].map((field) => `(?i)${field}["']?: ?["']([a-z_. -]+)["']`),
];

/**
 * A number that is the same for reasons that differ only in their values, under any locale. An index holds its
 * results, and people hold them as ids of groups, so it never changes. A long reason is cut short at a place that
 * depends on its values, so only its start counts.
 */
export function errorIdFunction(s: string): string {
  const reason = 'reason collate "C"';
  const masked = VALUES.reduce(
    (text, pattern) => `regexp_replace(${text}, ${dollarQuoted(pattern)}, '*', 'g')`,
    reason,
  );
  const causes = CAUSES.map((pattern) => `substring(${reason}, ${dollarQuoted(pattern)})`);
  return `
create function ${s}.error_id(cause text, reason text) returns bigint language plpgsql immutable parallel safe cost 100000 as ${dollarQuoted(`
begin
  return ('x' || left(md5(concat_ws(' ', cause, left(${masked}, 200), ${causes.join(', ')})), 12))::bit(48)::bigint;
end
`)};`;
}

/** See rules/failures.ts. A trigger does this, because the last release makes and redrives dead letters too. */
export function custodyChanges(s: string): string {
  return `
alter table ${s}.custody add failed_at timestamptz, add changed_by xid8;
alter table ${s}.custody alter changed_by set default pg_current_xact_id();

create function ${s}.note_change() returns trigger language plpgsql as ${dollarQuoted(`
begin
  new.changed_by = pg_current_xact_id();
  if old.due_at is not null then
    new.failed_at = clock_timestamp();
  end if;
  return new;
end
`)};

create trigger note_change before update of due_at, cause, reason, consumer, content_hash on ${s}.custody for each row
  when (old.due_at is null or new.due_at is null) execute function ${s}.note_change();`;
}

export const PREVIEWS = [
  {
    name: 'actions_active_at',
    sql: (s: string): string => `
-- When a bulk action last said that it goes on.
alter table ${s}.actions add active_at timestamptz;`,
  },
  {
    // A preview starts one action.
    name: 'actions_by_preview',
    unique: true,
    index: (s: string): string => `on ${s}.actions (md5(terms ->> 'preview')) where action in ('redrive', 'discard')`,
  },
];
