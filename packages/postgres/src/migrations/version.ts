import { QuittanceError } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { DEFAULT_SCHEMA, type Schema } from '../database/schema.ts';
import { migrationStatements, SCHEMA_VERSION } from './index.ts';

const MIGRATION_DEADLINE_MS = 600_000;

export async function migrate(db: LedgerDb): Promise<void> {
  if ((await installedVersion(db)) < SCHEMA_VERSION) {
    const statements = migrationStatements(db.schema).map((text) => ({ text }));
    await db.transact(statements, { deadlineMs: MIGRATION_DEADLINE_MS });
  }
  await requireCurrentSchema(db);
}

export async function requireCurrentSchema(db: LedgerDb): Promise<void> {
  const version = await installedVersion(db);
  const subject = `The ledger's schema ${JSON.stringify(db.schema.name)}`;
  if (version < SCHEMA_VERSION) {
    const found = version === 0 ? 'has not been set up' : `is at version ${version}`;
    throw new QuittanceError(
      'SCHEMA_TOO_OLD',
      `${subject} ${found}, and this release needs version ${SCHEMA_VERSION}. ` +
        `Run \`${migrateCommand(db.schema)}\`, or give the worker \`migrate: true\`.`,
    );
  }
  if (version > SCHEMA_VERSION) {
    throw new QuittanceError(
      'SCHEMA_TOO_NEW',
      `${subject} is at version ${version}, and this release knows only up to version ${SCHEMA_VERSION}. ` +
        'Upgrade the package: `npm install quittance@latest`.',
    );
  }
}

async function installedVersion(db: LedgerDb): Promise<number> {
  const survey: Query<{ encoding: string; installed: boolean }> = {
    text: `
      select current_setting('server_encoding') as encoding,
             exists (select from pg_tables where schemaname = $1 and tablename = 'migrations') as installed`,
    values: [db.schema.name],
  };
  const [[database]] = await db.transact([survey]);
  if (database?.encoding !== 'UTF8') {
    throw new QuittanceError(
      'LEDGER_MISCONFIGURED',
      `The database in ${db.database.setting} has the encoding ${database?.encoding}, which cannot be trusted ` +
        "with every key. Use one created with `encoding 'UTF8'`.",
    );
  }
  if (!database.installed) return 0;
  const latest: Query<{ version: number | null }> = {
    text: `select max(version) as version from ${db.schema.sql}.migrations`,
  };
  const [[row]] = await db.transact([latest]);
  return row?.version ?? 0;
}

function migrateCommand({ name }: Schema): string {
  if (name === DEFAULT_SCHEMA) return 'quittance migrate';
  return `quittance migrate --schema ${/^\w+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`}`;
}
