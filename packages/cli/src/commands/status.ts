import { ago, type Incident, type Ledger, OPERATION_STATES, quoted, type Status } from '@quittance/core';
import type { Command } from 'commander';
import { duration } from '../arguments.ts';
import { listCommand } from '../causes.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Report = Status & { readonly lostCommits?: readonly Incident[] };

export function addStatus(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('status'))
    .description('count operations by state, and show what waits and which workers are live')
    .option(
      '--max-wait <duration>',
      'exit with 5 if anything has waited for a person longer than this, such as 4h',
      duration,
    )
    .option('--exact', 'read every row, where a large count would stop early and show a +')
    .action(async (options: LedgerOptions & { readonly maxWait?: number; readonly exact?: true }): Promise<void> => {
      const status = await withLedger(options, (ledger) => statusOf(ledger, options.exact));
      print(terminal, options, status, () => statusLines(status));
      const [oldest] = status.needsPerson;
      const waitedMs = oldest ? status.at.getTime() - oldest.since.getTime() : 0;
      if (oldest && waitedMs > (options.maxWait ?? waitedMs)) {
        throw new CommandError(
          EXIT.needsAttention,
          `Something (${oldest.cause}) has waited ${ago(waitedMs)} for a person. Run: ${listCommand(oldest.cause)}`,
        );
      }
    });
}

async function statusOf(ledger: Ledger, exact: boolean | undefined): Promise<Report> {
  const status = await ledger.status({ exact });
  const hasLost = status.needsPerson.some(({ cause }) => cause === 'lost-commits');
  return { ...status, lostCommits: hasLost ? await ledger.incidents({ cause: 'lost-commits' }) : [] };
}

export function statusLines({
  at,
  workflows,
  needsPerson,
  lostCommits = [],
  outbox,
  workers,
  pauses,
  rebuilds = [],
  lag = [],
}: Report): string[] {
  const since = (then: Date): string => ago(at.getTime() - then.getTime());
  const shown = (count: number, atLeast: boolean | undefined): number | string => (atLeast ? `${count}+` : count);
  const states = OPERATION_STATES.filter((state) => workflows.some(({ counts }) => counts[state]));
  const counted = workflows.map(({ workflow, counts, compensated, atLeast, oldestOpen: open }) => [
    workflow,
    ...states.map((state) => {
      const count = shown(counts[state] ?? 0, atLeast);
      return state === 'terminal-failure' && compensated ? `${count} (${compensated} compensated)` : count;
    }),
    open && `${quoted(open.key)}, ${open.state}, ${since(open.since)}`,
  ]);
  const working = workers.flatMap(({ host, pid, seenAt, consumers, relays }) => [
    ...consumers.map(({ name, state, reason, scope }) => [
      `${host}:${pid}`,
      since(seenAt),
      name,
      reason === undefined ? state : `${state}: ${reason}`,
      `${[scope.broker, scope.mode, scope.region, scope.client].filter(Boolean).join(', ')}; acks are ${scope.ackProves}`,
    ]),
    ...relays.map((destination) => [`${host}:${pid}`, since(seenAt), destination, 'relaying', undefined]),
  ]);
  const sections: Array<[titles: string[], rows: Parameters<typeof table>[1], otherwise?: string]> = [
    [['workflow', ...states, 'oldest open'], counted, 'The ledger has no operations.'],
    [
      ['needs a person', 'count', 'oldest', 'next'],
      needsPerson.map((group) => [
        group.cause,
        shown(group.count, group.atLeast),
        since(group.since),
        listCommand(group.cause),
      ]),
      'Nothing needs a person.',
    ],
    [
      ['commits may be lost', 'from', 'to'],
      lostCommits.map((loss) => [loss.id, loss.since.toISOString(), loss.until?.toISOString()]),
    ],
    [
      ['consumer', 'lag', 'measured'],
      lag.map(({ consumer, messages, ageMs }) => [
        consumer,
        messages ?? 'unknown',
        ageMs === undefined ? undefined : `${ago(ageMs)} ago`,
      ]),
    ],
    [
      ['outbox', 'pending', 'blocked', 'lag'],
      outbox.map((to) => [
        to.destination,
        shown(to.pending, to.atLeast),
        to.blocked,
        `${ago(to.lagMs)}${to.unrelayed ? ', unrelayed' : ''}`,
      ]),
    ],
    [
      ['paused', 'by', 'for', 'reason'],
      pauses.flatMap((pause) =>
        [pause, ...(pause.also ?? [])].map((each) => [
          `${pause.kind} ${pause.name}`,
          each.by,
          since(each.since),
          each.reason,
        ]),
      ),
    ],
    [
      ['being rebuilt, and not pruned', 'tenant', 'for', 'end it with'],
      rebuilds.map((each) => [each.workflow, each.tenant, since(each.since), 'quittance rebuild --finish']),
    ],
    [['worker', 'silent for', 'name', 'state', 'scope'], working, 'No worker is live.'],
  ];
  return sections
    .map(([titles, rows, otherwise]) => (rows.length > 0 ? table(titles, rows) : otherwise ? [otherwise] : []))
    .flatMap((lines, index) => (index > 0 && lines.length > 0 ? ['', ...lines] : lines));
}
