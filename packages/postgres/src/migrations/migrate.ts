import { setTimeout as sleep } from 'node:timers/promises';
import { QuittanceError } from '@quittance/core';
import { type Connection, type PoolName, ROLLBACK } from '../database/database.ts';
import { withTimeoutToken } from '../database/deadline.ts';
import { explainFailure, isLockTimeout } from '../database/failures.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import type { IndexAddition } from './005-additions.ts';
import { ON_THIS_NODE_ONLY } from './citus.ts';
import {
  additionStatement,
  allStatements,
  baseStatements,
  FORMAT,
  indexStatement,
  migrationLock,
  OLDEST_FORMAT,
  versionStatement,
} from './index.ts';
import { installed, refuseOlderWorkers, requireCurrentSchema } from './version.ts';

const DEADLINE_MS = 600_000;
/** Workers queue behind a step that waits for its table, so it gives way after this long, and tries again. */
const LOCK_TIMEOUT_MS = 250;
const PAUSE_MS = 500;

export async function migrate(
  db: LedgerDb,
  { finalize = false }: { readonly finalize?: boolean | undefined } = {},
): Promise<void> {
  const { schema } = db;
  const { version, missing } = await installed(db);
  if (version < OLDEST_FORMAT || (missing.length > 0 && db.database.embedded)) {
    await db.transact(
      allStatements(schema).map((text) => ({ text })),
      { deadlineMs: DEADLINE_MS },
    );
  } else if (missing.length > 0 && version <= FORMAT) {
    await exclusively(db, () => upgrade(db));
  }
  await requireCurrentSchema(db);
  if (finalize && (await installed(db)).version < FORMAT) await finalizeFormat(db);
}

async function upgrade(db: LedgerDb): Promise<void> {
  await betweenWrites(db, baseStatements(db.schema));
  for (const addition of (await installed(db)).missing) {
    if ('index' in addition) await buildIndex(db, addition);
    await betweenWrites(db, [additionStatement(db.schema, addition)]);
  }
}

async function finalizeFormat(db: LedgerDb): Promise<void> {
  const { schema } = db;
  const refuseOlder = (): Promise<void> => refuseOlderWorkers(db, 'The upgrade was not finalized');
  await refuseOlder();
  const steps = [`select pg_advisory_xact_lock(${migrationLock(schema)})`, versionStatement(schema, FORMAT)];
  // The step's own constraint refuses one that has started meanwhile.
  await betweenWrites(db, steps).catch((error) => refuseOlder().then(() => Promise.reject(error)));
}

/** Runs statements in one transaction, at a moment when it gets its locks without holding workers up. */
function betweenWrites(db: LedgerDb, statements: readonly string[]): Promise<void> {
  const queries = [`set local lock_timeout = ${LOCK_TIMEOUT_MS}`, ON_THIS_NODE_ONLY, ...statements].map((text) => ({
    text,
  }));
  return untilDone('a lock that another transaction holds', () =>
    db.transact(queries).then(
      () => true,
      (error) => (isLockTimeout(error) ? false : Promise.reject(error)),
    ),
  );
}

/** A build that was cut short leaves an index that is not valid. */
async function buildIndex(db: LedgerDb, addition: IndexAddition): Promise<void> {
  const index = `${db.schema.sql}.${addition.name}`;
  const query: Query<{ valid: boolean }> = {
    text: 'select indisvalid as valid from pg_index where indexrelid = to_regclass($1)',
    values: [index],
  };
  const [[found]] = await db.transact([query]);
  if (found?.valid) return;
  await withConnection(db, 'bookkeeping', async (connection) => {
    if (found) await connection.send([{ text: `drop index concurrently ${index}` }]);
    await connection.send([{ text: indexStatement(db.schema.sql, addition, 'concurrently') }]);
  });
}

/**
 * Holds the migration's lock in a transaction of its own, since PgBouncer would not keep a session's. A concurrent build
 * waits for every snapshot, so that transaction keeps none, and nobody waits for the lock inside a statement.
 */
function exclusively(db: LedgerDb, work: () => Promise<void>): Promise<void> {
  return untilDone('another migration', () =>
    withConnection(db, 'renewals', async (connection) => {
      const [, lock] = await connection.send([
        { text: 'begin isolation level read committed' },
        { text: `select pg_try_advisory_xact_lock(${migrationLock(db.schema)}) as taken` },
        { text: 'set local idle_in_transaction_session_timeout = 0' },
      ]);
      const taken = lock?.rows[0]?.taken === true;
      if (taken) await work();
      await connection.send([ROLLBACK]);
      return taken;
    }),
  );
}

async function withConnection<Result>(
  { database }: LedgerDb,
  pool: PoolName,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  let connection: Connection | undefined;
  try {
    connection = await withTimeoutToken('no connection came', (token) => database.connect(pool, token));
    const result = await work(connection);
    connection.release();
    return result;
  } catch (error) {
    connection?.destroy();
    throw explainFailure(error, database.setting);
  }
}

async function untilDone(awaited: string, attempt: () => Promise<boolean>): Promise<void> {
  const endsAt = performance.now() + DEADLINE_MS;
  while (!(await attempt())) {
    if (performance.now() > endsAt) {
      throw new QuittanceError(
        'TIMEOUT',
        `The migration waited ten minutes for ${awaited}. What it has done is kept. Run it again.`,
      );
    }
    await sleep(PAUSE_MS);
  }
}
