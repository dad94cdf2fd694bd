import type { Intervention } from '@quittance/core';
import { type Command, Option } from 'commander';
import { addIntervention, collect, interventionOf } from '../arguments.ts';
import { earlierDecision } from '../earlier.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface Options extends LedgerOptions, Intervention {
  readonly reset?: readonly string[];
  readonly tenant?: string;
  readonly finish?: boolean;
}

export function addRebuild(program: Command, terminal: Terminal): void {
  const command = program
    .command('rebuild')
    .description('empty a projection, and let its finished operations run once more when their messages are replayed')
    .argument('<workflow...>', 'each workflow that writes the projection')
    .option('--reset <sql>', 'a statement that empties the projection; may be repeated', collect)
    .option('--tenant <tenant>', "only this tenant's operations")
    .addOption(new Option('--finish', 'end the rebuild, once the replay is over').conflicts(['reset', 'tenant']));
  addLedgerOptions(addIntervention(command)).action(async (workflows: string[], options: Options): Promise<void> => {
    const { reset, tenant, finish } = options;
    if (finish) {
      await withLedger(options, async (ledger): Promise<void> => {
        if (await ledger.finishRebuild({ workflows }, interventionOf(options))) return;
        const earlier = await earlierDecision(ledger, { rebuilt: String(workflows[0]) }, { action: 'finish-rebuild' });
        throw new CommandError(
          EXIT.notFound,
          `No such rebuild is under way. ${earlier?.sentence ?? 'See: quittance status'}`,
        );
      });
      return print(terminal, options, { finished: true }, () => [
        'The rebuild is finished. No operation runs again from now on.',
      ]);
    }
    if (!reset)
      throw new CommandError(
        EXIT.usage,
        'Give the SQL that empties the projection, as in --reset "truncate balances".',
      );
    await withLedger(options, (ledger) => ledger.rebuild({ workflows, tenant, reset }, interventionOf(options)));
    print(terminal, options, { started: true }, () => [
      'The projection is reset. Now rewind its source, and start or resume the workers.',
      'Once they have caught up, run this command with --finish.',
    ]);
  });
}
