import { type Columns, CSV_COLUMNS, csvOf, everyPage } from '@quittance/console';
import {
  type ActionRecord,
  ATTENTION_CAUSES,
  ago,
  CUSTODY_CAUSES,
  type CustodyEntry,
  INCIDENT_CAUSES,
  type Incident,
  type Ledger,
  nameOf,
  OPERATION_STATES,
  type OperationState,
  type OperationSummary,
  type OutboxEntry,
  type Page,
  pageAfter,
} from '@quittance/core';
import { Argument, type Command, Option } from 'commander';
import { addFilters, FILTERS, type FilterOptions, filterOf, wholeNumber } from '../arguments.ts';
import { adviceLines } from '../causes.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { csvOption, print, printAll, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { activityLines } from './activity.ts';

type ListOptions = LedgerOptions &
  FilterOptions &
  Page & {
    readonly limit: number;
    readonly workflow?: string;
    readonly key?: string;
    readonly state?: OperationState;
    readonly compensated?: true;
    readonly destination?: string;
    readonly csv?: boolean;
  };

interface Listing<Item> {
  readonly items: readonly Item[];
  readonly lines: string[];
}

interface List<Item> {
  readonly filters: readonly string[];
  readonly columns: Columns<Item>;
  read(ledger: Ledger, options: ListOptions): Promise<Listing<Item>>;
  /** What to give as `--after` for the page that follows an item. Absent for a list that has no pages. */
  cursorOf?(item: Item): string;
}

const MOST_ITEMS = 10_000;
const HELD = ['workflow', 'key', ...FILTERS];

const LISTS = {
  operations: commandOf({
    read: operations,
    filters: ['workflow', 'key', 'tenant', 'state', 'compensated'],
    columns: CSV_COLUMNS.operations,
    cursorOf: pageAfter,
  }),
  waiting: commandOf(heldList(true)),
  custody: commandOf(heldList(undefined)),
  outbox: commandOf({ read: outbox, filters: ['destination'], columns: CSV_COLUMNS.outbox, cursorOf: pageAfter }),
  incidents: commandOf({ read: incidents, filters: ['cause'], columns: CSV_COLUMNS.incidents }),
  actions: commandOf({ read: actions, filters: [], columns: CSV_COLUMNS.actions, cursorOf: pageAfter }),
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
    .option('--compensated', 'only operations whose onFailure has handled their failure')
    .option('--destination <name>', 'only outbox entries for this destination');
  addLedgerOptions(addFilters(command, [...CUSTODY_CAUSES, ...ATTENTION_CAUSES, ...INCIDENT_CAUSES]))
    .option('--limit <number>', 'the most to list', wholeNumber(1, MOST_ITEMS), 50)
    .option('--after <cursor>', 'go on from an earlier page')
    .addOption(csvOption())
    .action(async (what: keyof typeof LISTS, options: ListOptions): Promise<void> => {
      const { run, filters } = LISTS[what];
      const stray = [...HELD, 'state', 'compensated', 'destination'].find(
        (name) => name in options && !filters.includes(name),
      );
      const flag = command.options.find((option) => option.attributeName() === stray)?.long;
      if (flag) throw new CommandError(EXIT.usage, `list ${what} does not take ${flag}.`);

      await withLedger(options, (ledger) => run(ledger, terminal, options));
    });
}

function commandOf<Item>(list: List<Item>): {
  readonly filters: readonly string[];
  run(ledger: Ledger, terminal: Terminal, options: ListOptions): Promise<void>;
} {
  const { filters, columns, read, cursorOf } = list;
  return {
    filters,
    async run(ledger, terminal, options): Promise<void> {
      if (options.csv) {
        const itemsOf = async (page: Page): Promise<readonly Item[]> =>
          (await read(ledger, { ...options, ...page, limit: page.limit ?? MOST_ITEMS })).items;
        if (cursorOf) return printAll(terminal, csvOf(columns, await everyPage(itemsOf, cursorOf, options.after)));
        const items = await itemsOf({});
        if (items.length === MOST_ITEMS) terminal.err('These are the oldest. There may be more.\n');
        return printAll(terminal, csvOf(columns, [items]));
      }
      const { items, lines } = await read(ledger, options);
      const last = items[options.limit - 1];
      const next = last && cursorOf?.(last);
      print(terminal, options, { items, next }, () => (items.length === 0 ? ['There are none.'] : lines));
      if (next && !options.json) terminal.err(`There may be more. Add: --after ${next}\n`);
    },
  };
}

function heldList(needsPerson: true | undefined): List<CustodyEntry> {
  return {
    read: (ledger, options) => held(ledger, options, needsPerson),
    filters: HELD,
    columns: CSV_COLUMNS.custody,
    cursorOf: pageAfter,
  };
}

async function operations(
  ledger: Ledger,
  { workflow, tenant, key, state, compensated, after, limit }: ListOptions,
): Promise<Listing<OperationSummary>> {
  const items = await ledger.list({ workflow, tenant, keyPrefix: key, state, compensated, after, limit });
  const rows = items.map((item) => [
    item.since.toISOString(),
    nameOf(item),
    item.compensated ? `${item.state}, compensated` : item.state,
    item.attempts,
    item.reason,
  ]);
  return {
    items,
    lines: table(['arrived', 'operation', 'state', 'attempts', 'reason'], rows),
  };
}

async function held(
  ledger: Ledger,
  options: ListOptions,
  needsPerson: true | undefined,
): Promise<Listing<CustodyEntry>> {
  const { workflow, key, after, limit } = options;
  const items = await ledger.custody({ ...filterOf(options), workflow, key, needsPerson, after, limit });
  const rows = items.map(
    ({ custodyId, storedAt, failedAt, cause, attention, consumer, operation, owner, dueAt, reason, redriven }) => [
      custodyId,
      storedAt.toISOString(),
      failedAt?.toISOString(),
      attention ? `${cause}, ${attention}` : cause,
      consumer,
      operation && nameOf(operation),
      dueAt && !attention ? 'a worker' : (owner ?? 'a person'),
      redriven && !dueAt ? `Again, after a redrive by ${redriven.by}: ${reason}` : reason,
    ],
  );
  const advice = adviceLines(items.flatMap(({ cause, attention, dueAt }) => attention ?? (dueAt ? [] : cause)));
  const lines = table(['id', 'held since', 'failed', 'cause', 'consumer', 'operation', 'waits for', 'reason'], rows);
  return { items, lines: [...lines, ...advice] };
}

async function outbox(ledger: Ledger, { destination, after, limit }: ListOptions): Promise<Listing<OutboxEntry>> {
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
    lines: table(['entry', 'destination', 'state', 'age', 'sends', 'behind it', 'reason'], rows),
  };
}

/** It has no pages, since an incident leaves the list once it is dismissed. */
async function incidents(ledger: Ledger, { cause, after, limit }: ListOptions): Promise<Listing<Incident>> {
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
  return { items, lines: [...lines, ...more, ...adviceLines(items.map((item) => item.cause))] };
}

async function actions(ledger: Ledger, { after, limit }: ListOptions): Promise<Listing<ActionRecord>> {
  const items = await ledger.actions({ after, limit });
  return { items, lines: activityLines(items) };
}
