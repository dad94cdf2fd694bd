import { type Intervention, type PauseTarget, quoted } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention, interventionOf } from '../arguments.ts';
import { earlierDecision } from '../earlier.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

const WORDS = {
  pause: {
    about: 'stop intake on every worker, until it is resumed',
    changed: 'is paused. Workers hear of it within five seconds, and finish what they hold or have asked for.',
    unchanged: 'was paused already. Your name and reason are kept too, and one resume ends the pause for all.',
  },
  resume: { about: 'end a pause', changed: 'is no longer paused.', unchanged: 'was not paused.' },
};

export function addPauseAndResume(program: Command, terminal: Terminal): void {
  for (const action of ['pause', 'resume'] as const) {
    const command = program
      .command(action)
      .description(WORDS[action].about)
      .argument('[workflow]', 'every consumer that runs this workflow')
      .option('--consumer <name>', 'one consumer, instead');
    addLedgerOptions(addIntervention(command)).action(
      async (
        workflow: string | undefined,
        options: LedgerOptions & Intervention & { readonly consumer?: string },
      ): Promise<void> => {
        const target = targetOf(workflow, options.consumer);
        const { changed, earlier } = await withLedger(options, async (ledger) => {
          const changed = await ledger[action](target, interventionOf(options));
          return { changed, earlier: changed ? undefined : await earlierDecision(ledger, target, { action }) };
        });
        const repeated = earlier?.json.alreadyDone ? earlier : undefined;
        const isOwn = repeated?.json.decided.by === options.by && repeated.json.decided.reason === options.reason;
        print(terminal, options, { changed, ...(!isOwn && repeated?.json) }, () => [
          `${quoted(workflow ?? options.consumer ?? '')} ${WORDS[action][changed ? 'changed' : 'unchanged']}`,
          ...(repeated ? [repeated.sentence] : []),
        ]);
      },
    );
  }
}

function targetOf(workflow: string | undefined, consumer: string | undefined): PauseTarget {
  if (workflow !== undefined && consumer === undefined) return { workflow };
  if (consumer !== undefined && workflow === undefined) return { consumer };
  throw new CommandError(EXIT.usage, 'Name either a workflow or a --consumer.');
}
