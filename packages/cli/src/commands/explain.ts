import { explain, nameOf, statementOf } from '@quittance/core';
import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface ExplainOptions extends LedgerOptions {
  readonly tenant?: string;
}

export function addExplain(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('explain'))
    .description("print an operation's timeline, what is proven, and who retries the rest")
    .argument('<workflow>', "the handler's workflow")
    .argument('<key>', "what the handler's key returned")
    .option('--tenant <tenant>', "what the handler's tenant returned")
    .action(async (workflow: string, key: string, options: ExplainOptions): Promise<void> => {
      const operation = { workflow, key, tenant: options.tenant };
      const { evidence, incidents } = await withLedger(options, async (ledger) => {
        const evidence = await ledger.inspect(operation);
        return { evidence, incidents: evidence ? await ledger['~store'].operating.incidentsOf(evidence) : [] };
      });
      if (evidence === undefined) {
        throw new CommandError(
          EXIT.notFound,
          `The ledger has no record of ${nameOf(operation)}. Check the workflow, the key and --tenant. ` +
            'A message that is still at the broker, or was refused before it had a key, has no record. ' +
            'To look in every workflow and tenant, as after a move, use: quittance list --key',
        );
      }
      print(terminal, options, { ...evidence, statement: statementOf(evidence, incidents) }, () => [
        explain(evidence, incidents),
      ]);
    });
}
