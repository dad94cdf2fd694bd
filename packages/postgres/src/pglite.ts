import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { invalidOption, type Runtime } from '@quittance/core';
import type { Encryption } from './database/bodies.ts';
import { schemaNamed } from './database/schema.ts';
import { PgliteDatabase } from './drivers/pglite-database.ts';
import { embeddedLedger, type PgliteLedger } from './embedded-ledger.ts';

export type { PgliteLedger };

/** Where an embedded ledger lives. */
export interface PgliteLedgerOptions {
  /** The folder for its files, which only one process may use at a time. Without it, all is lost at exit. */
  readonly dataDir?: string | undefined;
  /** The schema that holds the ledger's tables. Default: `quittance`. */
  readonly schema?: string | undefined;
  /** Encrypts the messages that wait in custody and in the outbox. */
  readonly encryption?: Encryption | undefined;
  /** @internal Postgres's clock, for simulations. */
  readonly '~runtime'?: Runtime | undefined;
}

/**
 * The ledger on Postgres inside this process, for development and tests. It starts at its first use. It has one
 * connection, so handlers' transactions run one at a time, and no lease is renewed while one is open.
 */
export function pgliteLedger(options: PgliteLedgerOptions = {}): PgliteLedger {
  const { dataDir, schema, encryption } = options;
  if (dataDir !== undefined && (typeof dataDir !== 'string' || dataDir === '')) {
    throw invalidOption(
      `pgliteLedger: dataDir (${JSON.stringify(dataDir)}) must be the path of a folder. Leave it out to use memory.`,
    );
  }
  const database = new PgliteDatabase(() => start(dataDir && resolve(dataDir)), options['~runtime']);
  return embeddedLedger(database, schemaNamed(schema), encryption);
}

async function start(dataDir: string | undefined): Promise<PGlite> {
  if (dataDir !== undefined) await mkdir(dataDir, { recursive: true });
  const { PGlite } = await import('@electric-sql/pglite');
  return PGlite.create({ dataDir });
}
