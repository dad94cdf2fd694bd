import { readFile } from 'node:fs/promises';
import { ago, nameOf, printable } from '@quittance/core';
import { type Command, Option } from 'commander';
import type { Worker } from 'quittance';
import { duration } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addInput, type InputOptions, readMessages } from '../messages.ts';
import { type Printing, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { serveConsole } from './console.ts';
import { statusLines } from './status.ts';

type Options = InputOptions &
  Printing & { readonly setup?: string; readonly timeout: number; readonly console?: boolean };

export function addDev(program: Command, terminal: Terminal): void {
  addInput(program.command('dev'))
    .description("run a worker's handlers on a ledger and a broker in memory; their outside calls are real")
    .option('--setup <file>', 'SQL that makes your tables')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for retries').argParser(duration).default(60_000, '1m'),
    )
    .option('--console', 'then serve the console, until Ctrl-C')
    .action(async (file: string, options: Options): Promise<void> => {
      const messages = await readMessages(options);
      const setup = options.setup === undefined ? undefined : await readFile(options.setup, 'utf8');
      // Loaded only now, so that no other command pays for the testing tools.
      const { DevRun } = await import('../dev-run.ts');
      const run = await DevRun.of(file, options.consumer);
      const { ledger, worker } = run;
      try {
        if (setup !== undefined) await ledger.query(setup.replace(/^\uFEFF/, ''));
        narrate(worker, (line) => terminal.err(`${printable(line)}\n`));
        const finished = await run.play(messages, options.timeout);
        if (!options.console) await worker.stop();
        const [status, custody] = [await ledger.status(), await ledger.custody({ limit: messages.length })];
        const { workflows, needsPerson } = status;
        print(terminal, options, { finished, workflows, needsPerson, custody }, () =>
          statusLines(status).slice(0, options.console ? undefined : -2),
        );
        if (options.console) await serveConsole(terminal, { ledger, showBodies: true }, {});
        else if (!finished)
          throw new CommandError(
            EXIT.unfinished,
            `Work was still going on after ${ago(options.timeout)}. Raise --timeout.`,
          );
      } finally {
        await run.close();
      }
    });
}

function narrate(worker: Worker, say: (line: string) => void): void {
  worker.on('attempt', (event) => say(`${nameOf(event)}: ${event.outcome}${event.reason ? `: ${event.reason}` : ''}`));
  worker.on('sent', ({ destination, result }) => say(`outbox to ${destination}: ${result}`));
  worker.on(
    'custody',
    ({ messageId, cause, reason, needsPerson }) =>
      needsPerson && say(`${messageId} needs a person (${cause}): ${reason}`),
  );
}
