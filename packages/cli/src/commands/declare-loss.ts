import type { LossDeclaration } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention, interventionOf, utcTime } from '../arguments.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addDeclareLoss(program: Command, terminal: Terminal): void {
  const command = program
    .command('declare-loss')
    .description('say that the ledger has lost commits, so that no message sent until now repeats an outside call')
    .requiredOption('--since <time>', 'when the copy was taken, or earlier, such as 2030-01-31T03:15:00Z', utcTime)
    .option('--shard <name>', 'the shard that has lost them (default: every shard)');
  addLedgerOptions(addIntervention(command)).action(async (options: LedgerOptions & LossDeclaration): Promise<void> => {
    const declaration = {
      ...interventionOf(options),
      since: options.since,
      ...(options.shard !== undefined && { shard: options.shard }),
    };
    const loss = await withLedger(options, (ledger) => ledger.declareLoss(declaration));
    print(terminal, options, loss, () => [
      `${loss.id} is on record, from ${loss.since.toISOString()} to ${loss.until?.toISOString()}.`,
      ...(loss.id.includes(':') && options.shard === undefined
        ? ['So is one on each other shard. See: quittance list incidents']
        : []),
      'Each message from before its end is presumed to have made its outside calls. One that is sent later is not.',
    ]);
  });
}
