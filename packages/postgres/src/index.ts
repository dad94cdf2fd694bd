import type { Ledger } from '@quittance/core';
import { LedgerDb } from './database/ledger-db.ts';
import { schemaNamed } from './database/schema.ts';
import { PgDatabase } from './drivers/pg-database.ts';
import { type PostgresLedgerOptions, pgSettings } from './drivers/pg-options.ts';
import { ledgerOn } from './ledger.ts';

export type { Encryption } from './database/bodies.ts';
export { type ShardedLedger, shardedLedger } from './sharded/ledger.ts';
export type { ShardedLedgerOptions } from './sharded/options.ts';
export type { PostgresLedgerOptions };

/**
 * The ledger in your Postgres, in the same database as the tables that your handlers write. It connects at its first
 * use, and opens up to five connections beside the handlers' own.
 */
export function postgresLedger(options: PostgresLedgerOptions): Ledger {
  const schema = schemaNamed(options?.schema);
  return ledgerOn(new LedgerDb(new PgDatabase(pgSettings(options ?? {})), schema, options?.encryption));
}
