import { explain, nameOf, statementOf, type Trace } from '@quittance/core';
import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface ExplainOptions extends LedgerOptions {
  readonly tenant?: string;
}

const TRACES: Readonly<Record<Trace, string>> = {
  imported: 'Its key was imported, so a message for it is acknowledged without running.',
  erased: 'It was erased, so a message for it waits for a person.',
  pruned:
    'It was pruned or moved, so a message for it waits for a person. To look under other names, use: quittance list --key',
};

export function addExplain(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('explain'))
    .description("print an operation's timeline, what is proven, and who retries the rest")
    .argument('<workflow>', "the handler's workflow")
    .argument('<key>', "what the handler's key returned")
    .option('--tenant <tenant>', "what the handler's tenant returned")
    .action(async (workflow: string, key: string, options: ExplainOptions): Promise<void> => {
      const operation = { workflow, key, tenant: options.tenant };
      const { evidence, incidents, trace } = await withLedger(options, async (ledger) => {
        const { operating } = ledger['~store'];
        const evidence = await ledger.inspect(operation);
        if (evidence) return { evidence, incidents: await operating.incidentsOf(evidence) };
        return { trace: await operating.traceOf(operation) };
      });
      if (trace)
        throw new CommandError(EXIT.notFound, `The ledger has no record of ${nameOf(operation)}. ${TRACES[trace]}`);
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
