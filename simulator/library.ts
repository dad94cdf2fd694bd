import * as core from 'quittance';
import { schemaNamed } from '../packages/postgres/src/database/schema.ts';
import type { PgliteDatabase } from '../packages/postgres/src/drivers/pglite-database.ts';
import { embeddedLedger, type PgliteLedger } from '../packages/postgres/src/embedded-ledger.ts';
import { workerIn } from '../packages/testing/src/crash/crashable-worker.ts';
import { FaultyProcess } from '../packages/testing/src/simulation/faulty-process.ts';

/** One version of Quittance, as far as a simulated process uses it. */
export interface Library {
  readonly core: typeof core;
  readonly workerIn: typeof workerIn;
  readonly FaultyProcess: typeof FaultyProcess;
  ledgerOn(database: PgliteDatabase): PgliteLedger;
}

export const THIS_VERSION: Library = {
  core,
  workerIn,
  FaultyProcess,
  ledgerOn: (database) => embeddedLedger(database, schemaNamed(undefined)),
};
