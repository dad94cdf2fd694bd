import {
  ACTION_NAMES,
  type ActionFilter,
  type ActionRecord,
  nameOf,
  pageAfter,
  termsOf,
  verbOf,
} from '@quittance/core';
import { type Command, Option } from 'commander';
import { moment, wholeNumber } from '../arguments.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Options = LedgerOptions & ActionFilter & { readonly after?: string; readonly limit: number };

export function addActivity(program: Command, terminal: Terminal): void {
  const command = program
    .command('activity')
    .description('list who decided what, when and why, the newest first')
    .argument('[workflow]', 'only decisions about this workflow')
    .argument('[key]', 'only those about this operation')
    .option('--tenant <tenant>', "only those about this tenant's operations")
    .option('--consumer <name>', 'only those about this consumer')
    .option('--id <custody id>', 'only those about this message')
    .option('--entry <id>', 'only those about this outbox entry')
    .option('--incident <id>', 'only those about this incident')
    .option('--by <name>', "only this person's")
    .addOption(new Option('--action <action>', 'only this kind').choices(ACTION_NAMES))
    .option('--since <time>', 'only from this time on, such as 2030-01-31T03:15 in UTC, or 2h', moment)
    .option('--until <time>', 'only before this time', moment)
    .option('--limit <number>', 'the most to list', wholeNumber(1, 10_000), 50)
    .option('--after <cursor>', 'go on from an earlier page');
  addLedgerOptions(command).action(
    async (workflow: string | undefined, key: string | undefined, options: Options): Promise<void> => {
      const { tenant, consumer, id: custodyId, entry, incident, by, action, since, until, after, limit } = options;
      const filter = { workflow, key, tenant, consumer, custodyId, entry, incident, by, action, since, until };
      const items = await withLedger(options, (ledger) => ledger.actions({ ...filter, after, limit }));
      const next = items.map(pageAfter)[limit - 1];
      print(terminal, options, { items, next }, () =>
        items.length === 0 ? ['There are none.'] : activityLines(items),
      );
      if (next && !options.json) terminal.err(`There may be more. Add: --after ${next}\n`);
    },
  );
}

export function activityLines(records: readonly ActionRecord[]): string[] {
  const rows = records.map((record) => [
    record.at.toISOString(),
    record.by,
    verbOf(record),
    record.done ?? 'unfinished',
    aboutOf(record),
    record.reason,
  ]);
  return table(['at', 'by', 'decision', 'changed', 'about', 'reason'], rows);
}

function aboutOf(record: ActionRecord): string {
  const { operation } = record;
  if (!operation) return termsOf(record, []) || 'everything';
  return [nameOf(operation), termsOf(record, ['workflow', 'key', 'tenant'])].filter(Boolean).join(', ');
}
