import type { Ledger } from '@quittance/core';
import { migrationSql } from '@quittance/postgres/migrations';
import type { Command } from 'commander';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addMigrate(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('migrate'))
    .description("bring the ledger's schema up to date")
    .option('--print', 'print the SQL for your own migration tool, and connect to nothing')
    .action(async (options: LedgerOptions & { readonly print?: boolean }): Promise<void> => {
      if (options.print) {
        const sql = migrationSql(options.schema);
        print(terminal, options, { sql }, () => [sql.trimEnd()]);
        return;
      }
      await withLedger({ ...options, create: true }, (ledger: Ledger): Promise<void> => ledger.migrate());
      print(terminal, options, { upToDate: true }, () => ["The ledger's schema is up to date."]);
    });
}
