import { CSV_COLUMNS, csvOf } from '@quittance/console';
import { type FailureGroup, type Failures, formatDuration } from '@quittance/core';
import { type Command, Option } from 'commander';
import { addFilters, duration, type FilterOptions, filterOf, wholeNumber } from '../arguments.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { count, csvOption, print, printAll, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Options = LedgerOptions &
  FilterOptions & {
    readonly workflow?: string;
    readonly trend: number;
    readonly limit: number;
    readonly exact?: boolean;
    readonly csv?: boolean;
  };

const BARS = '▁▂▃▄▅▆▇█';

export function addFailures(program: Command, terminal: Terminal): void {
  const command = program
    .command('failures')
    .description('group dead letters by workflow and error, with counts, times and a trend')
    .option('--workflow <name>', "only this workflow's");
  addLedgerOptions(addFilters(command))
    .addOption(new Option('--trend <duration>', 'what a trend covers').argParser(duration).default(86_400_000, '24h'))
    .option('--limit <number>', 'the most groups in the table', wholeNumber(1, 10_000), 50)
    .option('--exact', 'read every dead letter, however many there are')
    .addOption(csvOption())
    .action(async (options: Options): Promise<void> => {
      const { workflow, trend: trendOver, exact } = options;
      const found = await withLedger(options, (ledger) =>
        ledger.failures({ ...filterOf(options), workflow }, { trendOver, exact }),
      );
      if (options.csv) await printAll(terminal, csvOf(CSV_COLUMNS.failures, [found.groups]));
      else print(terminal, options, found, () => linesOf(found, options));
      if (found.atLeast && !options.json)
        terminal.err('A group with a + counts only its newest, and other groups may be missing. Add: --exact\n');
    });
}

function linesOf({ groups }: Failures, { limit, trend }: Options): string[] {
  if (groups.length === 0) return ['There are none.'];
  return [
    ...groupTable(groups, limit, { [`last ${formatDuration(trend)}`]: (group) => barsOf(group.trend) }),
    '',
    'To list a group: quittance list waiting --group <group>',
    'To redrive or discard one, begin with: quittance redrive --group <group> --dry-run',
  ];
}

/** The largest groups, and a line for the rest. */
export function groupTable<Group extends FailureGroup & { readonly atLeast?: boolean | undefined }>(
  groups: readonly Group[],
  limit: number,
  more: Readonly<Record<string, (group: Group) => string>> = {},
): string[] {
  const rows = groups
    .slice(0, limit)
    .map((group) => [
      group.id,
      `${group.count}${group.atLeast ? '+' : ''}`,
      group.workflow ?? group.consumer,
      group.cause,
      ...[group.firstAt, group.lastAt].map((at) => `${at.toISOString().slice(0, 19)}Z`),
      ...Object.values(more).map((read) => read(group)),
      group.reason,
    ]);
  const rest = groups.slice(limit);
  const others = rest.reduce((sum, group) => sum + group.count, 0);
  return [
    ...table(['group', 'count', 'of', 'cause', 'first', 'last', ...Object.keys(more), 'latest reason'], rows),
    ...(others > 0 ? [`And ${count(others, 'message')} in ${count(rest.length, 'smaller group')}.`] : []),
  ];
}

function barsOf(trend: readonly number[]): string {
  const most = Math.max(...trend);
  return trend.map((amount) => (amount === 0 ? '·' : BARS[Math.ceil((BARS.length * amount) / most) - 1])).join('');
}
