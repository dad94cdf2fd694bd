import { shardsNamed } from '@quittance/core';
import { migrationSql } from '@quittance/postgres/migrations';
import type { Command } from 'commander';
import { addLedgerOptions, type LedgerOptions, withWholeLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Options = LedgerOptions & { readonly print?: boolean; readonly finalize?: boolean };

export function addMigrate(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('migrate'))
    .description("bring the ledger's schema up to date")
    .option('--finalize', 'also end the upgrade, once every worker has this release; the last release then cannot run')
    .option('--print', 'print the SQL for your own migration tool, and connect to nothing')
    .action(async (options: Options): Promise<void> => {
      const { finalize = false } = options;
      if (options.print) {
        const sql = migrationSql(options.schema, { finalize });
        print(terminal, options, { sql }, () => [sql.trimEnd()]);
        return;
      }
      await withWholeLedger({ ...options, create: true }, async (ledger, otherShards): Promise<void> => {
        await ledger.migrate({ finalize });
        if (otherShards.length > 0)
          terminal.err(`This is one shard. Migrate ${shardsNamed(otherShards)} too, or all at once with --worker.\n`);
      });
      print(terminal, options, { upToDate: true, ...(finalize && { finalized: true }) }, () => [
        `The ledger's schema is up to date${finalize ? ' and finalized. Earlier releases can no longer use it' : ''}.`,
      ]);
    });
}
