import type { Bulk, Intervention } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention, interventionOf } from '../arguments.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { count, print, progressOn } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addPrune(program: Command, terminal: Terminal): void {
  const command = program
    .command('prune')
    .description('remove finished evidence whose retention has passed, as workers do by themselves')
    .argument('[workflow]', "only this workflow's")
    .option('--dry-run', 'count what would be removed, and remove nothing');
  addLedgerOptions(addIntervention(command)).action(
    async (workflow: string | undefined, options: LedgerOptions & Intervention & Bulk): Promise<void> => {
      const { dryRun = false } = options;
      const found = await withLedger(options, (ledger) =>
        ledger.prune({ workflow, dryRun, onProgress: progressOn(terminal), ...interventionOf(options) }),
      );
      print(terminal, options, { matched: found, done: dryRun ? 0 : found, dryRun }, () => [
        `${count(found, 'operation')} ${dryRun ? 'would be pruned. Nothing was changed.' : 'pruned.'}`,
      ]);
    },
  );
}
