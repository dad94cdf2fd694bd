import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Ledger, Worker } from '@quittance/core';
import { coverageOf, quoted, shardsNamed } from '@quittance/core';
import { type Command, Option } from 'commander';
import { CommandError, EXIT } from './exit.ts';
import { loadWorker } from './load-worker.ts';
import type { Printing } from './output.ts';

export interface LedgerOptions extends Printing {
  readonly worker?: string;
  readonly databaseUrl?: string;
  readonly dataDir?: string;
  readonly schema: string;
}

/** Gives a command the options that say where the ledger is. */
export function addLedgerOptions(command: Command): Command {
  return command
    .option('--database-url <url>', 'the Postgres that holds the ledger (default: $DATABASE_URL)')
    .addOption(new Option('--data-dir <dir>', 'the folder of a PGlite ledger, instead').conflicts('databaseUrl'))
    .addOption(
      new Option('--worker <file>', "the ledger of a worker's file, instead").conflicts([
        'databaseUrl',
        'dataDir',
        'schema',
        'print',
      ]),
    )
    .option('--schema <name>', "the ledger's schema", 'quittance')
    .option('--json', 'print the result as JSON');
}

/** Lends `work` the ledger that the options name. Its lists pass over a shard that is down, and `leftOut` notes that. */
export function withLedger<Result>(
  options: LedgerOptions,
  work: (ledger: Ledger, worker: Worker | undefined) => Promise<Result>,
): Promise<Result> {
  return withWholeLedger(options, (whole, otherShards, worker) => {
    const { leftOut } = options;
    if (leftOut?.isChange && otherShards.length > 0) {
      throw new CommandError(
        EXIT.usage,
        `Nothing was changed: this database is one shard, beside ${shardsNamed(otherShards)}. Use --worker <file>.`,
      );
    }
    if (!leftOut) return work(whole, worker);
    leftOut.coverage = coverageOf(whole, otherShards);
    return work(leftOut.coverage.ledger, worker);
  });
}

/** The same with the ledger as it is, and the shards that it lacks if it is one of them. With `create` it can make a PGlite folder. */
export async function withWholeLedger<Result>(
  options: LedgerOptions & { readonly create?: boolean },
  work: (ledger: Ledger, otherShards: readonly string[], worker: Worker | undefined) => Promise<Result>,
): Promise<Result> {
  const worker = options.worker === undefined ? undefined : await loadWorker(options.worker);
  const ledger = worker?.['~options'].ledger ?? (await ledgerOf(options));
  try {
    return await work(ledger, await ledger['~store'].operating.otherShards(), worker);
  } finally {
    await ledger.close();
  }
}

function ledgerOf(options: LedgerOptions & { readonly create?: boolean }): Promise<Ledger> {
  return options.dataDir === undefined ? onServer(options) : embedded(options.dataDir, options);
}

async function onServer({ databaseUrl, schema }: LedgerOptions): Promise<Ledger> {
  const connectionString = databaseUrl ?? process.env.DATABASE_URL;
  if (!connectionString) {
    throw new CommandError(
      EXIT.usage,
      'No ledger was named. Set DATABASE_URL, or pass --database-url, --data-dir or --worker.',
    );
  }
  const { postgresLedger } = await import('quittance/postgres');
  return postgresLedger({ connectionString, schema });
}

async function embedded(dataDir: string, options: LedgerOptions & { readonly create?: boolean }): Promise<Ledger> {
  if (dataDir === '') throw new CommandError(EXIT.usage, '--data-dir is empty. Give it the path of a folder.');
  if (!options.create && !existsSync(join(dataDir, 'PG_VERSION'))) {
    throw new CommandError(
      EXIT.failed,
      `--data-dir (${quoted(dataDir)}) holds no database. Give it the dataDir of the worker's pgliteLedger.`,
    );
  }
  const { pgliteLedger } = await import('quittance/pglite');
  return pgliteLedger({ dataDir, schema: options.schema });
}
