// Every use of Drizzle beyond its documentation is in this file. Its modules are imported whole, so that a release
// that lacks one of these names gets as far as `checkVersion`.

import { type Driver, defineDriver, invalidOption } from '@quittance/core';
import type { DrizzleConfig, ExtractTablesWithRelations } from 'drizzle-orm';
import * as orm from 'drizzle-orm';
import type { NodePgClient, NodePgTransaction } from 'drizzle-orm/node-postgres';
import * as nodePostgres from 'drizzle-orm/node-postgres';
import * as pgCore from 'drizzle-orm/pg-core';
import { npmVersion } from 'drizzle-orm/version';

/** The peer range in package.json. Any release may move the internals, so the tests have run on both of its ends. */
const SUPPORTED = { oldest: '0.40.0', newest: '0.45.4' };

/** Makes `tx` a Drizzle transaction. It takes the `schema`, `casing` and `logger` that you give to `drizzle()`. */
export function drizzleDriver<Schema extends Record<string, unknown> = Record<string, never>>(
  config: Pick<DrizzleConfig<Schema>, 'schema' | 'casing' | 'logger'> = {},
): Driver<NodePgTransaction<Schema, ExtractTablesWithRelations<Schema>>> {
  checkVersion();
  const { schema: fullSchema, casing } = config;
  const dialect = new pgCore.PgDialect({ casing });
  const logger = config.logger === true ? new orm.DefaultLogger() : config.logger || undefined;
  // Once, since `drizzle()` would read the whole schema again for each message.
  const read =
    fullSchema &&
    orm.extractTablesRelationalConfig<ExtractTablesWithRelations<Schema>>(fullSchema, orm.createTableRelationsHelpers);
  const schema = fullSchema && read && { fullSchema, schema: read.tables, tableNamesMap: read.tableNamesMap };
  return defineDriver({
    name: 'drizzle',
    lend(client, work): Promise<unknown> {
      const session = new nodePostgres.NodePgSession(client as unknown as NodePgClient, dialect, schema, { logger });
      return work(new nodePostgres.NodePgTransaction(dialect, session, schema)).catch(throwCause);
    },
  });
}

function checkVersion(): void {
  const { oldest, newest } = SUPPORTED;
  const { compare } = new Intl.Collator('en', { numeric: true });
  if (compare(npmVersion, oldest) >= 0 && compare(npmVersion, newest) <= 0) return;
  throw invalidOption(
    `drizzle-orm ${npmVersion} is installed, but quittance/drizzle uses its internals and supports only ` +
      `>=${oldest} <=${newest}. Run: npm install --save-exact drizzle-orm@${newest}`,
  );
}

/** Drizzle's error lists the statement's values, which must not reach the evidence, and leaves out what went wrong. */
function throwCause(error: unknown): never {
  const wraps = error instanceof Error && 'params' in error && error.message.startsWith('Failed query');
  throw (wraps && error.cause) || error;
}
