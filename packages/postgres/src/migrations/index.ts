import { createHash } from 'node:crypto';
import { dollarQuoted, type Schema, schemaNamed } from '../database/schema.ts';
import { ledgerTables } from './001-ledger.ts';
import { outboxTables } from './002-outbox.ts';
import { retentionTables } from './003-retention.ts';
import { operatingTables } from './004-operating.ts';

/** A migration's version is its place here. Add to the end, and never edit one that has been released. */
const MIGRATIONS: ReadonlyArray<(schema: string) => string> = [
  ledgerTables,
  outboxTables,
  retentionTables,
  operatingTables,
];

export const SCHEMA_VERSION = MIGRATIONS.length;

/** The script that `migrate()` runs, for another migration tool. It is one transaction, and safe to run again. */
export function migrationSql(schema?: string): string {
  const statements = ['begin isolation level read committed', ...migrationStatements(schemaNamed(schema)), 'commit'];
  return `${statements.join(';\n\n')};\n`;
}

/** To be run in one READ COMMITTED transaction, so that each statement sees what the lock's last holder did. */
export function migrationStatements(schema: Schema): string[] {
  const lock = createHash('sha256').update(`quittance migrations ${schema.name}`).digest().readBigInt64BE();
  return [
    `select pg_advisory_xact_lock(${lock})`,
    // IF NOT EXISTS would ask for the CREATE privilege even where there is nothing to create.
    unless(`select from pg_namespace where nspname = ${dollarQuoted(schema.name)}`, `\ncreate schema ${schema.sql};`),
    unless(
      `select from pg_tables where schemaname = ${dollarQuoted(schema.name)} and tablename = 'migrations'`,
      `
create table ${schema.sql}.migrations (
  version    integer primary key,
  applied_at timestamptz not null default clock_timestamp()
);`,
    ),
    ...MIGRATIONS.map((migration, index) =>
      unless(
        `select from ${schema.sql}.migrations where version = ${index + 1}`,
        `${migration(schema.sql)}\n\ninsert into ${schema.sql}.migrations (version) values (${index + 1});`,
      ),
    ),
  ];
}

function unless(found: string, statements: string): string {
  return `do ${dollarQuoted(` begin\nif not exists (${found}) then\n${statements}\n\nend if;\nend `)}`;
}
