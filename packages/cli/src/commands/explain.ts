import { answerOf, explain, NO_RECORD, nameOf, readSituation, relatedOf, statementOf, TRACES } from '@quittance/core';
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
    .description('say whether an operation is done, with its timeline, what is proven, and who acts next')
    .argument('<workflow>', "the handler's workflow")
    .argument('<key>', "what the handler's key returned")
    .option('--tenant <tenant>', "what the handler's tenant returned")
    .action(async (workflow: string, key: string, options: ExplainOptions): Promise<void> => {
      const operation = { workflow, key, tenant: options.tenant };
      const { evidence, context } = await withLedger(options, async (ledger) => {
        const situation = await readSituation(ledger, operation);
        if (situation) return situation;
        const trace = await ledger['~store'].operating.traceOf(operation);
        throw new CommandError(
          EXIT.notFound,
          `The ledger has no record of ${nameOf(operation)}. ${trace ? TRACES[trace] : NO_RECORD} ` +
            'To look in every workflow and tenant, use: quittance search',
        );
      });
      const result = {
        ...evidence,
        answer: answerOf(evidence, context),
        related: relatedOf(context),
        statement: statementOf(evidence, context),
      };
      print(terminal, options, result, () => [explain(evidence, context)]);
    });
}
