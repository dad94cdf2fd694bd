import type { Bulk, EraseResult, Intervention } from '@quittance/core';
import type { Command } from 'commander';
import { addIntervention } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { count, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { bulkOf } from './targets.ts';

interface Options extends LedgerOptions, Intervention, Bulk {
  readonly tenant?: string;
  readonly workflow?: string;
  readonly all?: boolean;
}

const NONE = 'The ledger has no operation by that name. Check the keys and --tenant.';
const TRACES =
  "In case it was pruned or imported, the name is marked as erased, and was taken out of people's reasons.";

export function addErase(program: Command, terminal: Terminal): void {
  const command = program
    .command('erase')
    .description('remove the evidence and dead letters of some keys or of a tenant, and leave only a hash of each key')
    .argument('[key...]', 'the keys, in every workflow')
    .option('--tenant <tenant>', 'the tenant of the keys')
    .option('--all', "all of that tenant's keys")
    .option('--workflow <name>', 'only in this workflow')
    .option('--dry-run', 'count what would be erased, and erase nothing');
  addLedgerOptions(addIntervention(command)).action(async (keys: string[], options: Options): Promise<void> => {
    const { tenant, workflow, all = false, dryRun = false } = options;
    // A key that was left out by mistake must not widen this to a whole tenant.
    if (keys.length > 0 ? all : !all || !tenant)
      throw new CommandError(EXIT.usage, 'Name some keys, or say --tenant with --all for all of its keys.');
    const result = await withLedger(options, (ledger) =>
      ledger.erase({ tenant, workflow, keys: all ? undefined : keys }, bulkOf(terminal, options)),
    );
    if (result.matched + result.messages === 0)
      throw new CommandError(EXIT.notFound, dryRun ? NONE : `${NONE} ${TRACES}`);
    print(terminal, options, { ...result, dryRun }, () => linesOf(result, dryRun));
    if (dryRun || result.done === result.matched) return;
    throw new CommandError(
      EXIT.unfinished,
      `${count(result.matched - result.done, 'operation')} stayed, having been reopened or pruned meanwhile. Try again.`,
    );
  });
}

function linesOf({ matched, done, messages, unattributed }: EraseResult, dryRun: boolean): string[] {
  const what = `${count(dryRun ? matched : done, 'operation')} and ${count(messages, 'dead letter')}`;
  const unknown = `Custody and the outbox also hold ${count(unattributed, 'message')} whose key is not known. See: quittance list`;
  return [
    dryRun ? `${what} would be erased. Nothing was changed.` : `${what} erased.`,
    ...(unattributed > 0 ? [unknown] : []),
  ];
}
