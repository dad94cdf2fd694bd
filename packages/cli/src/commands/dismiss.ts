import { type Dismissal, quoted } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addDismiss(program: Command, terminal: Terminal): void {
  const command = program
    .command('dismiss')
    .description('say that incidents have been dealt with; an operation with no message then fails for good')
    .argument('<incident...>', 'ids from `list incidents`')
    .option(
      '--nothing-lost',
      'for lost commits: suspect no more messages, since the copy was complete or none of that time is left',
    );
  addLedgerOptions(addIntervention(command)).action(
    async (ids: readonly string[], options: LedgerOptions & Dismissal): Promise<void> => {
      const dismissed: string[] = [];
      await withLedger(options, async (ledger): Promise<void> => {
        const decision = { ...interventionOf(options), nothingLost: options.nothingLost };
        for (const id of ids) if (await ledger.dismiss({ id }, decision)) dismissed.push(id);
      });
      if (dismissed.length > 0)
        print(terminal, options, { dismissed }, () => dismissed.map((id) => lineOf(id, options)));
      const left = ids.filter((id) => !dismissed.includes(id));
      if (left.length === 0) return;
      throw new CommandError(
        EXIT.notFound,
        `${left.map(quoted).join(', ')} cannot be dismissed. An operation whose outside effect may exist must be ` +
          'resolved first. See: quittance list incidents',
      );
    },
  );
}

function lineOf(id: string, { nothingLost }: Dismissal): string {
  if (nothingLost || !id.startsWith('loss-')) return `${quoted(id)} is dismissed.`;
  return (
    `${quoted(id)} is dismissed. Messages from before its end, and all that have no time, are still suspected of having ` +
    `made their calls. Once none from before its end can come, run: quittance dismiss ${id} --nothing-lost`
  );
}
