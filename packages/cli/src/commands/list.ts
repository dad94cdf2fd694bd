import {
  ATTENTION_CAUSES,
  ago,
  CUSTODY_CAUSES,
  INCIDENT_CAUSES,
  type Incident,
  type Ledger,
  nameOf,
  OPERATION_STATES,
  type OperationState,
  type Page,
} from '@quittance/core';
import { Argument, type Command, Option } from 'commander';
import { addFilters, type FilterOptions, filterOf, wholeNumber } from '../arguments.ts';
import { adviceLines } from '../causes.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { activityLines } from './activity.ts';

type ListOptions = LedgerOptions &
  FilterOptions &
  Page & {
    readonly limit: number;
    readonly workflow?: string;
    readonly key?: string;
    readonly state?: OperationState;
    readonly destination?: string;
  };

interface Listing {
  readonly items: readonly unknown[];
  /** What to give as `--after` for the page that follows. */
  readonly last: string | undefined;
  readonly lines: string[];
}

const HELD = ['workflow', 'key', 'tenant', 'consumer', 'owner', 'cause', 'olderThan'];

/** Each list, with the filters that it takes. */
const LISTS = {
  operations: { read: operations, filters: ['workflow', 'key', 'tenant', 'state'] },
  waiting: {
    read: (ledger: Ledger, options: ListOptions): Promise<Listing> => held(ledger, options, true),
    filters: HELD,
  },
  custody: {
    read: (ledger: Ledger, options: ListOptions): Promise<Listing> => held(ledger, options, undefined),
    filters: HELD,
  },
  outbox: { read: outbox, filters: ['destination'] },
  incidents: { read: incidents, filters: ['cause'] },
  actions: { read: actions, filters: [] as string[] },
};

export function addList(program: Command, terminal: Terminal): void {
  const command = program
    .command('list')
    .description(
      'list operations, messages that wait for a person, all custody, the outbox, incidents, or what people have done',
    )
    .addArgument(new Argument('[what]').choices(Object.keys(LISTS)).default('operations'))
    .option('--workflow <name>', "only this workflow's")
    .option('--key <key>', 'only this key; for operations, every key that starts with it')
    .addOption(new Option('--state <state>', 'only operations in this state').choices(OPERATION_STATES))
    .option('--destination <name>', 'only outbox entries for this destination');
  addLedgerOptions(addFilters(command, [...CUSTODY_CAUSES, ...ATTENTION_CAUSES, ...INCIDENT_CAUSES]))
    .option('--limit <number>', 'the most to list', wholeNumber(1, 10_000), 50)
    .option('--after <cursor>', 'go on from an earlier page')
    .action(async (what: keyof typeof LISTS, options: ListOptions): Promise<void> => {
      const { read, filters } = LISTS[what];
      const stray = [...HELD, 'state', 'destination'].find((name) => name in options && !filters.includes(name));
      const flag = command.options.find((option) => option.attributeName() === stray)?.long;
      if (flag) throw new CommandError(EXIT.usage, `list ${what} does not take ${flag}.`);

      const { items, last, lines } = await withLedger(options, (ledger) => read(ledger, options));
      const next = items.length === options.limit ? last : undefined;
      print(terminal, options, { items, next }, () => (items.length === 0 ? ['There are none.'] : lines));
      if (next && !options.json) terminal.err(`There may be more. Add: --after ${next}\n`);
    });
}

async function operations(
  ledger: Ledger,
  { workflow, tenant, key, state, after, limit }: ListOptions,
): Promise<Listing> {
  const items = await ledger.list({ workflow, tenant, keyPrefix: key, state, after, limit });
  const rows = items.map((item) => [
    item.since.toISOString(),
    nameOf(item),
    item.compensated ? `${item.state}, compensated` : item.state,
    item.attempts,
    item.reason,
  ]);
  return {
    items,
    last: items.at(-1)?.cursor,
    lines: table(['arrived', 'operation', 'state', 'attempts', 'reason'], rows),
  };
}

async function held(ledger: Ledger, options: ListOptions, needsPerson: true | undefined): Promise<Listing> {
  const { workflow, key, after, limit } = options;
  const items = await ledger.custody({ ...filterOf(options), workflow, key, needsPerson, after, limit });
  const rows = items.map(
    ({ custodyId, storedAt, cause, attention, consumer, operation, owner, dueAt, reason, redriven }) => [
      custodyId,
      storedAt.toISOString(),
      attention ? `${cause}, ${attention}` : cause,
      consumer,
      operation && nameOf(operation),
      dueAt && !attention ? 'a worker' : (owner ?? 'a person'),
      redriven && !dueAt ? `Again, after a redrive by ${redriven.by}: ${reason}` : reason,
    ],
  );
  const advice = adviceLines(items.flatMap(({ cause, attention, dueAt }) => attention ?? (dueAt ? [] : cause)));
  const lines = table(['id', 'held since', 'cause', 'consumer', 'operation', 'waits for', 'reason'], rows);
  return { items, last: items.at(-1)?.custodyId, lines: [...lines, ...advice] };
}

async function outbox(ledger: Ledger, { destination, after, limit }: ListOptions): Promise<Listing> {
  const items = await ledger.outbox({ destination, after, limit });
  const rows = items.map((item) => [
    item.id,
    item.destination,
    item.state,
    ago(item.ageMs),
    item.sends,
    item.behind,
    item.deliverAt ? `not before ${item.deliverAt.toISOString()}` : item.reason,
  ]);
  return {
    items,
    last: items.at(-1)?.id,
    lines: table(['entry', 'destination', 'state', 'age', 'sends', 'behind it', 'reason'], rows),
  };
}

/** It has no pages, since an incident leaves the list once it is dismissed. */
async function incidents(ledger: Ledger, { cause, after, limit }: ListOptions): Promise<Listing> {
  if (after !== undefined) throw new CommandError(EXIT.usage, 'list incidents does not take --after. Raise --limit.');
  const items = await ledger.incidents({ cause: cause as Incident['cause'] | undefined, limit });
  const rows = items.map(({ id, cause, since, until, operation, reason }) => [
    id,
    cause,
    [since, until].flatMap((time) => time?.toISOString() ?? []).join(' to '),
    operation && nameOf(operation),
    reason,
  ]);
  const lines = table(['incident', 'cause', 'when', 'operation', 'reason'], rows);
  const more = items.length === limit ? ['There may be more. Raise --limit.'] : [];
  return { items, last: undefined, lines: [...lines, ...more, ...adviceLines(items.map((item) => item.cause))] };
}

async function actions(ledger: Ledger, { after, limit }: ListOptions): Promise<Listing> {
  const items = await ledger.actions({ after, limit });
  return { items, last: items.at(-1)?.id, lines: activityLines(items) };
}
