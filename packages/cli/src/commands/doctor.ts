import { type Diagnosis, printable } from '@quittance/core';
import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { loadWorker } from '../load-worker.ts';
import { count, type Printing, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addDoctor(program: Command, terminal: Terminal): void {
  program
    .command('doctor')
    .description("read the brokers' and Postgres's settings, and show each weak link in the chain of responsibility")
    .argument('<file>', 'a module whose default export is a worker, which is not started')
    .option('--json', 'print the result as JSON')
    .action(async (file: string, options: Printing): Promise<void> => {
      const worker = await loadWorker(file);
      const diagnosis = await worker.diagnose().finally(() => worker['~options'].ledger.close());
      print(terminal, options, diagnosis, () => linesOf(diagnosis));
      const found = diagnosis.chain.flatMap(({ weakLinks }) => weakLinks).length;
      if (found > 0) throw new CommandError(EXIT.needsAttention, `Found ${count(found, 'weak link')}.`);
    });
}

function linesOf({ chain, sound }: Diagnosis): string[] {
  const lines = chain.flatMap(({ holder, name, duty, weakLinks, unknown }) => [
    `${(weakLinks.length > 0 ? 'WEAK' : unknown.length > 0 ? '?' : 'ok').padEnd(6)}${holder}${name === undefined ? '' : ` of ${name}`}`,
    `      ${duty}`,
    ...weakLinks.flatMap(({ code, problem, fix }) => [`      Weak link (${code}): ${problem}`, `        Fix: ${fix}`]),
    ...unknown.map((what) => `      Unknown: ${what}`),
    '',
  ]);
  const unread = chain.some(({ unknown }) => unknown.length > 0) ? ' in what could be read' : '';
  return [...lines, ...(sound ? [`No weak link was found${unread}.`] : [])].map(printable);
}
