import { QuittanceError } from '@quittance/core';
import { DEFAULT_SCHEMA, type Schema } from '../database/schema.ts';
import type { Query, Tables } from '../database/tables.ts';
import { migrationStatements, SCHEMA_VERSION } from './index.ts';

const MIGRATION_DEADLINE_MS = 600_000;

export async function migrate(tables: Tables): Promise<void> {
  if ((await installedVersion(tables)) < SCHEMA_VERSION) {
    const statements = migrationStatements(tables.schema).map((text) => ({ text }));
    await tables.transact(statements, { deadlineMs: MIGRATION_DEADLINE_MS });
  }
  await requireCurrentSchema(tables);
}

export async function requireCurrentSchema(tables: Tables): Promise<void> {
  const version = await installedVersion(tables);
  const subject = `The ledger's schema ${JSON.stringify(tables.schema.name)}`;
  if (version < SCHEMA_VERSION) {
    const found = version === 0 ? 'has not been set up' : `is at version ${version}`;
    throw new QuittanceError(
      'SCHEMA_TOO_OLD',
      `${subject} ${found}, and this release needs version ${SCHEMA_VERSION}. ` +
        `Run \`${migrateCommand(tables.schema)}\`, or give the worker \`migrate: true\`.`,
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

async function installedVersion(tables: Tables): Promise<number> {
  const survey: Query<{ encoding: string; installed: boolean }> = {
    text: `
      select current_setting('server_encoding') as encoding,
             exists (select from pg_tables where schemaname = $1 and tablename = 'migrations') as installed`,
    values: [tables.schema.name],
  };
  const [[database]] = await tables.transact([survey]);
  if (database?.encoding !== 'UTF8') {
    throw new QuittanceError(
      'LEDGER_MISCONFIGURED',
      `The database in ${tables.database.setting} has the encoding ${database?.encoding}, which cannot be trusted ` +
        "with every key. Use one created with `encoding 'UTF8'`.",
    );
  }
  if (!database.installed) return 0;
  const latest: Query<{ version: number | null }> = {
    text: `select max(version) as version from ${tables.schema.sql}.migrations`,
  };
  const [[row]] = await tables.transact([latest]);
  return row?.version ?? 0;
}

function migrateCommand({ name }: Schema): string {
  if (name === DEFAULT_SCHEMA) return 'quittance migrate';
  return `quittance migrate --schema ${/^\w+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`}`;
}
