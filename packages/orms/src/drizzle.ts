import type { Driver, Transaction } from '@quittance/core';
import {
  createTableRelationsHelpers,
  DefaultLogger,
  type DrizzleConfig,
  type ExtractTablesWithRelations,
  extractTablesRelationalConfig,
} from 'drizzle-orm';
import { type NodePgClient, NodePgSession, NodePgTransaction } from 'drizzle-orm/node-postgres';
import { PgDialect } from 'drizzle-orm/pg-core';
import { PgClient } from './pg-client.ts';

/** Makes `tx` a Drizzle transaction. It takes the `schema`, `casing` and `logger` that you give to `drizzle()`. */
export function drizzleDriver<Schema extends Record<string, unknown> = Record<string, never>>(
  config: Pick<DrizzleConfig<Schema>, 'schema' | 'casing' | 'logger'> = {},
): Driver<NodePgTransaction<Schema, ExtractTablesWithRelations<Schema>>> {
  const { schema: fullSchema, casing } = config;
  const dialect = new PgDialect({ casing });
  const logger = config.logger === true ? new DefaultLogger() : config.logger || undefined;
  // Once, since `drizzle()` would read the whole schema again for each message.
  const read =
    fullSchema &&
    extractTablesRelationalConfig<ExtractTablesWithRelations<Schema>>(fullSchema, createTableRelationsHelpers);
  const schema = fullSchema && read && { fullSchema, schema: read.tables, tableNamesMap: read.tableNamesMap };
  return {
    name: 'drizzle',
    '~lend'<Result>(
      tx: Transaction,
      work: (own: NodePgTransaction<Schema, ExtractTablesWithRelations<Schema>>) => Promise<Result>,
    ): Promise<Result> {
      const client = new PgClient(tx);
      const session = new NodePgSession(client as unknown as NodePgClient, dialect, schema, { logger });
      return client.during(() => work(new NodePgTransaction(dialect, session, schema))).catch(throwCause);
    },
  };
}

/** Drizzle's error lists the statement's values, which must not reach the evidence, and leaves out what went wrong. */
function throwCause(error: unknown): never {
  const wraps = error instanceof Error && 'params' in error && error.message.startsWith('Failed query');
  throw (wraps && error.cause) || error;
}
