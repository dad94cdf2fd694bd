import type { Growth } from './growth.ts';
import type { Action } from './operator.ts';
import type { FaultKind } from './schedule.ts';

export interface SoakOptions {
  readonly broker: string;
  readonly minutes: number;
  readonly seed: number;
  /** New orders a second. */
  readonly rate: number;
  /** `lease.duration` in seconds. */
  readonly lease: number;
}

/** What `--json` prints. TESTING.md defines the fields that fail a run. */
export interface Result extends SoakOptions {
  readonly server: string;
  readonly brokerRestarts: boolean;
  readonly orders: number;
  /** Sends that the broker confirmed, duplicates included. */
  readonly messages: number;
  /** From the first send until the broker and custody were empty. It is the rate offered, not a limit. */
  readonly messagesPerSecond: number;
  /** How much of that time came after `--minutes`. */
  readonly drainSeconds: number;
  readonly faults: number;
  readonly lost: number;
  readonly doubled: number;
  readonly outOfOrder: number;
  readonly unheld: number;
  readonly unsettled: number;
  readonly incidents: readonly string[];
  readonly growth: Growth | null;
  /** Rows committed under a fence above 1. */
  readonly takeovers: number;
  readonly lookups: number;
  /** Calls under a key that the provider had charged already. */
  readonly suppressed: number;
  readonly actions: Readonly<Record<Action, number>>;
  readonly faultsByKind: Partial<Record<FaultKind, number>>;
}

export function passed({ lost, doubled, outOfOrder, unheld, unsettled, incidents, growth }: Result): boolean {
  return lost + doubled + outOfOrder + unheld + unsettled + incidents.length + (growth?.grown.length ?? 0) === 0;
}

export function inWords(result: Result): string {
  const rows: Array<[string, string | number]> = [
    ['messages', `${result.messages} (${result.orders} orders)`],
    ['a second', `${result.messagesPerSecond}, counting the ${result.drainSeconds}s that the last ones took`],
    ['faults', `${result.faults}${result.brokerRestarts ? '' : ' (no restart of the broker)'}`],
    ['takeovers', result.takeovers],
    [
      'operator',
      Object.entries(result.actions)
        .map(([action, count]) => `${action} ${count}`)
        .join(', '),
    ],
    ['lost', result.lost],
    ['doubled', result.doubled],
    ['out of order', result.outOfOrder],
    ['no holder', result.unheld],
    ['unsettled', result.unsettled],
    ['heap (MiB)', trendOf('heapMb', result.growth)],
    ['timers', trendOf('timers', result.growth)],
    ['connections', trendOf('connections', result.growth)],
    ...result.incidents.map((incident): [string, string] => ['incident', incident]),
  ];
  return [
    `${passed(result) ? 'Passed' : 'FAILED'}: ${result.server}, seed ${result.seed}`,
    ...rows.map(([name, value]) => `  ${name.padEnd(14)}${value}`),
  ].join('\n');
}

function trendOf(resource: Growth['grown'][number], growth: Growth | null): string {
  if (!growth) return 'not judged: the run was too short';
  const { early, late, atRest } = growth[resource];
  return `${early} early, ${late} late, ${atRest} at rest: ${growth.grown.includes(resource) ? 'GREW' : 'no clear growth'}`;
}
