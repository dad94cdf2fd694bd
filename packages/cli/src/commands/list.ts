import { ADVICE, ago, type Ledger, nameOf, OPERATION_STATES, type OperationState, type Page } from '@quittance/core';
import { Argument, type Command, Option } from 'commander';
import { addFilters, type FilterOptions, filterOf, wholeNumber } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print, table } from '../output.ts';
import type { Terminal } from '../terminal.ts';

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
  actions: { read: actions, filters: [] as string[] },
};

export function addList(program: Command, terminal: Terminal): void {
  const command = program
    .command('list')
    .description('list operations, messages that wait for a person, all custody, the outbox, or what people have done')
    .addArgument(new Argument('[what]').choices(Object.keys(LISTS)).default('operations'))
    .option('--workflow <name>', "only this workflow's")
    .option('--key <key>', 'only this key; for operations, every key that starts with it')
    .addOption(new Option('--state <state>', 'only operations in this state').choices(OPERATION_STATES))
    .option('--destination <name>', 'only outbox entries for this destination');
  addLedgerOptions(addFilters(command))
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
  const rows = items.map((item) => [item.since.toISOString(), nameOf(item), item.state, item.attempts, item.reason]);
  return {
    items,
    last: items.at(-1)?.cursor,
    lines: table(['arrived', 'operation', 'state', 'attempts', 'reason'], rows),
  };
}

async function held(ledger: Ledger, options: ListOptions, needsPerson: true | undefined): Promise<Listing> {
  const { workflow, key, after, limit } = options;
  const items = await ledger.custody({ ...filterOf(options), workflow, key, needsPerson, after, limit });
  const rows = items.map(({ custodyId, storedAt, cause, operation, owner, dueAt, reason }) => [
    custodyId,
    storedAt.toISOString(),
    cause,
    operation && nameOf(operation),
    dueAt ? 'a worker' : (owner ?? 'a person'),
    reason,
  ]);
  const causes = new Set(items.flatMap(({ cause, dueAt }) => (dueAt ? [] : [cause])));
  const advice = [...causes].map((cause) => `${cause}: ${ADVICE[cause] ?? 'Redrive it or discard it.'}`);
  const lines = table(['id', 'held since', 'cause', 'operation', 'waits for', 'reason'], rows);
  return { items, last: items.at(-1)?.custodyId, lines: advice.length > 0 ? [...lines, '', ...advice] : lines };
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
    item.reason,
  ]);
  return {
    items,
    last: items.at(-1)?.id,
    lines: table(['entry', 'destination', 'state', 'age', 'sends', 'behind it', 'reason'], rows),
  };
}

async function actions(ledger: Ledger, { after, limit }: ListOptions): Promise<Listing> {
  const items = await ledger.actions({ after, limit });
  const rows = items.map((item) => [
    item.at.toISOString(),
    item.action,
    item.by,
    item.done ?? 'unfinished',
    JSON.stringify(item.terms),
    item.reason,
  ]);
  return { items, last: items.at(-1)?.id, lines: table(['at', 'action', 'by', 'done', 'terms', 'reason'], rows) };
}
