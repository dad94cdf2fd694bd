import { messageOf, printable, QuittanceError } from '@quittance/core';
import { Command, CommanderError } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { inCommandWords } from './command-words.ts';
import { addActivity } from './commands/activity.ts';
import { addConsole } from './commands/console.ts';
import { addEdit, addReplace } from './commands/correct.ts';
import { addDiscard, addRedrive } from './commands/dead-letters.ts';
import { addDeclareLoss } from './commands/declare-loss.ts';
import { addDev } from './commands/dev.ts';
import { addDismiss } from './commands/dismiss.ts';
import { addDoctor } from './commands/doctor.ts';
import { addErase } from './commands/erase.ts';
import { addExplain } from './commands/explain.ts';
import { addFailures } from './commands/failures.ts';
import { addImport } from './commands/import.ts';
import { addList } from './commands/list.ts';
import { addMigrate } from './commands/migrate.ts';
import { addMove } from './commands/move.ts';
import { addPauseAndResume } from './commands/pause.ts';
import { addPrune } from './commands/prune.ts';
import { addRebuild } from './commands/rebuild.ts';
import { addResolve } from './commands/resolve.ts';
import { addReturn } from './commands/return.ts';
import { addRun } from './commands/run.ts';
import { addSearch } from './commands/search.ts';
import { addSend } from './commands/send.ts';
import { addPlace, addRetire } from './commands/shards.ts';
import { addExport, addShow } from './commands/show.ts';
import { addStatus } from './commands/status.ts';
import { CommandError, EXIT, EXIT_HELP, type ExitCode } from './exit.ts';
import { isNotFound, LeftOut } from './left-out.ts';
import type { Terminal } from './terminal.ts';

const COMMANDS = [
  addRun,
  addDev,
  addSend,
  addMigrate,
  addDoctor,
  addStatus,
  addList,
  addFailures,
  addActivity,
  addSearch,
  addExplain,
  addResolve,
  addRedrive,
  addDiscard,
  addShow,
  addExport,
  addEdit,
  addReplace,
  addDismiss,
  addDeclareLoss,
  addMove,
  addImport,
  addReturn,
  addRebuild,
  addErase,
  addPrune,
  addPauseAndResume,
  addPlace,
  addRetire,
  addConsole,
];

/** Runs one command line to its end. Never rejects: a failure is one line on `terminal.err` and the exit code. */
export async function main(args: readonly string[], terminal: Terminal): Promise<ExitCode> {
  const program = new Command('quittance')
    .description(manifest.description)
    .version(manifest.version)
    .addHelpText('afterAll', EXIT_HELP)
    .configureOutput({ writeOut: terminal.out, writeErr: terminal.err })
    .exitOverride();

  for (const add of COMMANDS) add(program, terminal);
  const leftOut = new LeftOut();
  program.hook('preAction', (_, command): void => {
    const { reason, dryRun } = command.setOptionValue('leftOut', leftOut).opts();
    leftOut.isChange = reason !== undefined && !dryRun;
  });

  try {
    await leftOut.after(program.parseAsync(args, { from: 'user' }));
    return EXIT.ok;
  } catch (error) {
    // Commander has already printed its own.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    terminal.err(`quittance: ${failureLine(error)}\n`);
    if (error instanceof CommandError) return error.exitCode;
    return isNotFound(error) ? EXIT.notFound : EXIT.failed;
  }
}

function failureLine(error: unknown): string {
  const line = printable(
    messageOf(error)
      .trim()
      .replace(/\s*\n\s*/g, ' '),
  );
  return error instanceof QuittanceError ? `${inCommandWords(line)} [${error.code}]` : line;
}
