import { hash } from 'node:crypto';
import { dollarQuoted, type Schema, schemaNamed } from '../database/schema.ts';
import { ledgerTables } from './001-ledger.ts';
import { outboxTables } from './002-outbox.ts';
import { retentionTables } from './003-retention.ts';
import { operatingTables } from './004-operating.ts';
import { type Addition, FORMAT_5, finalize5, type IndexAddition } from './005-additions.ts';
import { CITUS_ADDITIONS, dropCopiedFunctions, HAS_CITUS, ON_THIS_NODE_ONLY } from './citus.ts';

/**
 * A step's version is its place here. A release refuses a ledger whose version it does not know, so each of these ends
 * rollback, and what the last release can live with goes in `ADDITIONS`. Never edit one that has been released.
 */
const VERSIONS: ReadonlyArray<(schema: string) => string> = [
  ledgerTables,
  outboxTables,
  retentionTables,
  operatingTables,
  finalize5,
];

/** They are recorded by name, in a table that decides nothing for a release that does not know them. */
export const ADDITIONS: readonly Addition[] = [...FORMAT_5, ...CITUS_ADDITIONS];

/** The format that this release writes, and the oldest that it works on once its additions are there. */
export const FORMAT = VERSIONS.length;
export const OLDEST_FORMAT = 4;

/** A user's own tables may share the schema, as where it is `public`. */
export function ledgerTableNames(): string[] {
  return Array.from(migrationSql().matchAll(/create table "\w+"\.(\w+)/g), ([, name]) => String(name));
}

/** The script that does what `migrate()` does, for another migration tool. It is one transaction, and safe to run again. */
export function migrationSql(schema?: string, { finalize = false } = {}): string {
  const named = schemaNamed(schema);
  const statements = [
    'begin isolation level read committed',
    ...allStatements(named),
    ...(finalize ? [versionStatement(named, FORMAT)] : []),
    'commit',
  ];
  return `${statements.join(';\n\n')};\n`;
}

/**
 * To be run in one READ COMMITTED transaction, so that each statement sees what the lock's last holder did. A new
 * ledger has no earlier release to wait for, and gets every version.
 */
export function allStatements(schema: Schema): string[] {
  return [
    `select pg_advisory_xact_lock(${migrationLock(schema)})`,
    ON_THIS_NODE_ONLY,
    dropCopiedFunctions(schema),
    ...baseStatements(schema),
    ...ADDITIONS.map((addition) => additionStatement(schema, addition)),
    versionStatement(schema, FORMAT, `select where current_setting('quittance.new_ledger') <> 'true'`),
  ];
}

/** Everything that comes before the additions. */
export function baseStatements(schema: Schema): string[] {
  const table = (name: string, key: string): string =>
    unless(
      `select from pg_tables where schemaname = ${dollarQuoted(schema.name)} and tablename = '${name}'`,
      `
create table ${schema.sql}.${name} (
  ${key} primary key,
  applied_at timestamptz not null default clock_timestamp()
);`,
    );
  return [
    // IF NOT EXISTS would ask for the CREATE privilege even where there is nothing to create.
    unless(`select from pg_namespace where nspname = ${dollarQuoted(schema.name)}`, `\ncreate schema ${schema.sql};`),
    table('migrations', 'version    integer'),
    table('additions', 'name       text'),
    `select set_config('quittance.new_ledger', (not exists (select from ${schema.sql}.migrations))::text, true)`,
    ...VERSIONS.slice(0, OLDEST_FORMAT).map((_, index) => versionStatement(schema, index + 1)),
  ];
}

export function migrationLock({ name }: Schema): bigint {
  return hash('sha256', `quittance migrations ${name}`, 'buffer').readBigInt64BE();
}

export function versionStatement({ sql: s }: Schema, version: number, orElse = 'select where false'): string {
  return unless(
    `select from ${s}.migrations where version = ${version} union all ${orElse}`,
    `${VERSIONS[version - 1]?.(s)}\n\ninsert into ${s}.migrations (version) values (${version});`,
  );
}

/** An index that has been built concurrently is only recorded. */
export function additionStatement({ sql: s }: Schema, addition: Addition): string {
  const { name } = addition;
  const change = 'sql' in addition ? addition.sql(s) : `${indexStatement(s, addition, 'if not exists')};`;
  const notNeeded = CITUS_ADDITIONS.includes(addition) ? ` union all select where not ${HAS_CITUS}` : '';
  return unless(
    `select from ${s}.additions where name = '${name}'${notNeeded}`,
    `${change}\n\ninsert into ${s}.additions (name) values ('${name}');`,
  );
}

export function indexStatement(
  s: string,
  { name, index, unique }: IndexAddition,
  how: 'concurrently' | 'if not exists',
): string {
  return `create ${unique ? 'unique ' : ''}index ${how} ${name} ${index(s)}`;
}

function unless(found: string, statements: string): string {
  return `do ${dollarQuoted(` begin\nif not exists (${found}) then\n${statements}\n\nend if;\nend `)}`;
}
