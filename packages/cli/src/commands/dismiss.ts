import { type Dismissal, quoted } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention, interventionOf } from '../arguments.ts';
import { type Earlier, earlierDecision } from '../earlier.ts';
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
      const earlier = new Map<string, Earlier | undefined>();
      await withLedger(options, async (ledger): Promise<void> => {
        const terms = { nothingLost: options.nothingLost };
        for (const id of new Set(ids)) {
          if (await ledger.dismiss({ id }, { ...interventionOf(options), ...terms })) dismissed.push(id);
          else earlier.set(id, await earlierDecision(ledger, { incident: id }, { action: 'dismiss', terms }));
        }
      });
      const before = [...earlier.values()].flatMap((each) => each?.json ?? []);
      if (dismissed.length > 0 || (options.json && before.length > 0)) {
        const report = { dismissed, ...(before.length > 0 && { earlier: before }) };
        print(terminal, options, report, () => dismissed.map((id) => lineOf(id, options)));
      }
      if (earlier.size > 0) throw new CommandError(EXIT.notFound, refusalOf(earlier));
    },
  );
}

function refusalOf(left: ReadonlyMap<string, Earlier | undefined>): string {
  const explained = [...left].flatMap(([id, earlier]) => (earlier ? `${quoted(id)}: ${earlier.sentence}` : []));
  const others = [...left].flatMap(([id, earlier]) => (earlier ? [] : quoted(id)));
  const why =
    'cannot be dismissed. An operation whose outside effect may exist must be resolved first. See: quittance list incidents';
  return [...explained, ...(others.length > 0 ? [`${others.join(', ')} ${why}`] : [])].join(' ');
}

function lineOf(id: string, { nothingLost }: Dismissal): string {
  if (nothingLost || !/(^|:)loss-\d+$/.test(id)) return `${quoted(id)} is dismissed.`;
  return (
    `${quoted(id)} is dismissed. Messages from before its end, and all that have no time, are still suspected of having ` +
    `made their calls. Once none from before its end can come, run: quittance dismiss ${id} --nothing-lost`
  );
}
