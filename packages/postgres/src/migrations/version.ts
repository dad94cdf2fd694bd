import { QuittanceError } from '@quittance/core';
import { finalizeFirst, hasLastVersion, migrateCommand } from '../database/finalized.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import type { Addition } from './005-additions.ts';
import { CITUS_ADDITIONS, HAS_CITUS } from './citus.ts';
import { ADDITIONS, FORMAT, ledgerTableNames, OLDEST_FORMAT } from './index.ts';

/** What a ledger has. Additions that this release does not know are a later one's, and change nothing for it. */
export async function installed(db: LedgerDb): Promise<{ version: number; missing: readonly Addition[] }> {
  const { tables, citus } = await survey(db);
  db.isOnCitus = citus;
  if (citus) await refuseDistributed(db);
  const needed = ADDITIONS.filter((addition) => citus || !CITUS_ADDITIONS.includes(addition));
  if (!tables.includes('migrations')) return { version: 0, missing: needed };
  const s = db.schema.sql;
  const names = tables.includes('additions') ? `array(select name from ${s}.additions)` : `'{}'::text[]`;
  const latest: Query<{ version: number | null; names: string[] }> = {
    text: `select max(version) as version, to_json(${names}) as names from ${s}.migrations`,
  };
  const [[row]] = await db.transact([latest]);
  return { version: row?.version ?? 0, missing: needed.filter(({ name }) => !row?.names.includes(name)) };
}

export async function requireCurrentSchema(db: LedgerDb): Promise<void> {
  const { version, missing } = await installed(db);
  const subject = `The ledger's schema ${JSON.stringify(db.schema.name)}`;
  if (version > FORMAT) {
    throw new QuittanceError(
      'SCHEMA_TOO_NEW',
      `${subject} is at version ${version}, and this release knows only up to version ${FORMAT}. ` +
        'Upgrade the package: `npm install quittance@latest`.',
    );
  }
  if (version < OLDEST_FORMAT || missing.length > 0) {
    throw new QuittanceError(
      'SCHEMA_TOO_OLD',
      `${subject} ${version === 0 ? 'has not been set up' : 'lacks what this release adds to it'}. ` +
        `Run \`${migrateCommand(db.schema)}\`, or give the worker \`migrate: true\`.`,
    );
  }
}

/** For a feature whose rows a worker of the last release would misread. */
export async function requireFinalized(db: LedgerDb, feature: string): Promise<void> {
  const refusal = await awaitsFinalize(db, feature);
  if (refusal) throw new QuittanceError('SCHEMA_TOO_OLD', refusal);
}

export async function awaitsFinalize(db: LedgerDb, feature: string): Promise<string | undefined> {
  const [found] = await db.transact([{ text: `select where ${hasLastVersion(db.schema.sql)}` }]);
  return found.length > 0 ? undefined : finalizeFirst(db.schema, feature);
}

/** For what a worker of the last release would not survive, or would ignore. `refusal` says what was not done. */
export async function refuseOlderWorkers(db: LedgerDb, refusal: string): Promise<void> {
  const older: Query<{ name: string }> = {
    text: `select concat(report ->> 'host', ':', report ->> 'pid') as name from ${db.schema.sql}.workers
           where expires_at > clock_timestamp() and coalesce((report ->> 'format')::int, ${OLDEST_FORMAT}) < ${FORMAT}`,
  };
  const [alive] = await db.transact([older]);
  if (alive.length === 0) return;
  throw new QuittanceError(
    'WORKER_STATE',
    `${refusal}, because workers of the last release are alive: ` +
      `${alive.map(({ name }) => name).join(', ')}. Upgrade or stop them, and try again.`,
  );
}

/** The fence, the clock and the settings of a transaction all have to be on the node that has the rows. */
async function refuseDistributed(db: LedgerDb): Promise<void> {
  const distributed: Query<{ name: string }> = {
    text: `select relname as name from pg_dist_partition join pg_class c on c.oid = logicalrelid
            where relnamespace = (select oid from pg_namespace where nspname = $1) and relname = any($2::text[]) order by 1`,
    values: [db.schema.name, ledgerTableNames()],
  };
  const [tables] = await db.transact([distributed]);
  if (tables.length === 0) return;
  throw new QuittanceError(
    'LEDGER_MISCONFIGURED',
    `Citus manages tables of the ledger's schema ${JSON.stringify(db.schema.name)} (${tables
      .slice(0, 3)
      .map(({ name }) => name)
      .join(', ')}${tables.length > 3 ? ', …' : ''}), ` +
      'which must be local to one node. On the coordinator, undo that with citus_schema_undistribute or undistribute_table.',
  );
}

async function survey(db: LedgerDb): Promise<{ tables: string[]; citus: boolean }> {
  const query: Query<{ encoding: string; tables: string[]; citus: boolean }> = {
    text: `
      select current_setting('server_encoding') as encoding, ${HAS_CITUS} as citus,
             to_json(array(select tablename from pg_tables
                           where schemaname = $1 and tablename in ('migrations', 'additions'))) as tables`,
    values: [db.schema.name],
  };
  const [[database]] = await db.transact([query]);
  if (database?.encoding !== 'UTF8') {
    throw new QuittanceError(
      'LEDGER_MISCONFIGURED',
      `The database in ${db.database.setting} has the encoding ${database?.encoding}, which cannot be trusted ` +
        "with every key. Use one created with `encoding 'UTF8'`.",
    );
  }
  return database;
}
