import { type Findings, MATCHED_BY, nameOf, OPERATION_STATES, readFindings, type SearchOptions } from '@quittance/core';
import { type Command, Option } from 'commander';
import { wholeNumber } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export function addSearch(program: Command, terminal: Terminal): void {
  const command = program
    .command('search')
    .description('find an operation by whatever you have, and say whether it is done')
    .argument('<text>', "a key, its start or its end, an effect's id, a provider key or a message id, in any case")
    .option('--workflow <name>', "only this workflow's")
    .option('--tenant <tenant>', "only this tenant's")
    .addOption(new Option('--state <state>', 'only operations in this state').choices(OPERATION_STATES))
    .option('--limit <number>', 'the most to list', wholeNumber(1, 10_000), 20)
    .option('--thorough', 'read every operation, where a search would stop at its bound');
  addLedgerOptions(command).action(async (text: string, options: LedgerOptions & SearchOptions): Promise<void> => {
    if (text.trim() === '') throw new CommandError(EXIT.usage, 'Give the key or the id to search for.');
    const { workflow, tenant, state, limit, thorough } = options;
    const findings = await withLedger(options, (ledger) =>
      readFindings(ledger, text, { workflow, tenant, state, limit, thorough }),
    );
    print(terminal, options, findings, () => linesOf(findings));
    const { operations, messages, traces, incomplete } = findings;
    if (incomplete && !options.json) terminal.err('For a thorough search, add: --thorough\n');
    if (operations.length + messages.length + traces.length === 0)
      throw new CommandError(EXIT.notFound, 'The search found no record.');
  });
}

function linesOf({ operations, messages, warnings, notes }: Findings): string[] {
  const answers = operations.map(({ answer, matched, ...name }) =>
    answer
      ? [
          answer.headline,
          `  ${nameOf(name)}, found by ${MATCHED_BY[matched]}`,
          ...answer.cautions.map((line) => `  ${line}`),
        ]
      : [],
  );
  const others = operations
    .filter(({ answer }) => !answer)
    .map((hit) => [
      nameOf(hit),
      hit.compensated ? `${hit.state}, compensated` : hit.state,
      hit.since.toISOString(),
      MATCHED_BY[hit.matched],
    ]);
  const held = messages.map(({ custodyId, consumer, cause, reason }) => [custodyId, consumer, cause, reason]);
  return [
    warnings,
    ...answers,
    held.length > 0 ? table(['in custody as', 'consumer', 'cause', 'reason'], held) : [],
    others.length > 0 ? table(['operation', 'state', 'arrived', 'found by'], others) : [],
    notes,
  ]
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}
