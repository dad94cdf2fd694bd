import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { loadWorkerToRun } from '../load-worker.ts';
import { count, type Printing } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addRun(program: Command, terminal: Terminal): void {
  program
    .command('run')
    .description('run a worker until SIGTERM or SIGINT, then drain it')
    .argument('<file>', 'a TypeScript or JavaScript module whose default export is a worker')
    .option('--json', 'end with one line of JSON that says what was left over')
    .action(async (file: string, { json }: Printing): Promise<void> => {
      const worker = await loadWorkerToRun(file);
      const { aborted, unsettled, inCustody } = await worker.run();
      if (json) terminal.out(`${JSON.stringify({ aborted, unsettled, inCustody })}\n`);
      if (inCustody) {
        terminal.err(
          `Custody still holds ${count(inCustody, 'message')} that the broker no longer has. They wait for a worker ` +
            'or a person. If no worker will run again, use: quittance return\n',
        );
      }
      if (aborted > 0 || unsettled > 0) {
        throw new CommandError(
          EXIT.unfinished,
          `Stopped with work left over (aborted: ${aborted}, unsettled: ${unsettled}). It will be delivered again.`,
        );
      }
    });
}
