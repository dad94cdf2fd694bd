import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { apiBreaks } from './api-breaks.ts';

const released = `index exports
    Options
    Report
    Unused
    start

// CAUSES
const CAUSES: readonly ["conflict", "retry"];

interface Unused { readonly note: string; }
interface Context { readonly fence: number; }
interface Ledger { migrate(): Promise<void>; }
interface Source { open(signal: AbortSignal): Promise<{ readonly id: string; }>; }
interface Options {
    readonly ledger: Ledger;
    readonly source: Source;
    readonly mode?: 'fast' | 'safe' | undefined;
    readonly ssl?: boolean | ConnectionOptions;
    readonly topics: readonly string[];
    readonly run: (context: Context) => unknown;
}
interface Report {
    readonly cause: (typeof CAUSES)[number];
    readonly rows: ReadonlyArray<{ readonly count: number; }>;
    readonly earlier: Report | undefined;
}
function start<Row = unknown>(options: Options, tries?: number): Promise<Report> { }
`;

function breaksAfter(from: string, to: string, snapshot = released) {
  expect(snapshot).toContain(from);
  return apiBreaks(snapshot, snapshot.replaceAll(from, to));
}

it.each([
  ['a new export', '    start\n', '    start\n    stop\n'],
  ['a new optional option', 'readonly ledger: Ledger;', 'readonly ledger: Ledger; readonly name?: string;'],
  ['an option that becomes optional', 'topics:', 'topics?:'],
  ['a new optional parameter', 'tries?: number', 'tries?: number, name?: string'],
  ['a default in place of a question mark', 'tries?: number', 'tries: number = 3'],
  ['a new member of a result', 'readonly count: number;', 'readonly count: number; readonly since: Date;'],
  ['a result where there was none', 'Promise<void>', 'Promise<number>'],
  ["a new member of a callback's argument", 'readonly fence: number;', 'readonly fence: number; readonly log: string;'],
  ["a callback's new argument", '(context: Context)', '(context: Context, error: Error)'],
  ['a new method of a type that only Quittance makes', 'migrate()', 'move(): void; migrate()'],
  ['a wider option', "'fast' | 'safe'", "'fast' | 'safe' | 'slow'"],
  ['a wider result', '"retry"', '"retry", "overdue"'],
  ['a new name for a type that is not exported', 'Context', 'Surroundings'],
  ['a member that moves to a base', 'interface Context {', 'interface Context extends Base {} interface Base {'],
])('allows %s', (_, from, to) => {
  expect(breaksAfter(from, to)).toEqual([]);
});

it.each([
  ['index no longer exports Report.', '    Report\n', ''],
  ['Options.topics was removed.', 'readonly topics: readonly string[];', ''],
  ['Options.mode is now required.', 'mode?:', 'mode:'],
  ['Options.mode no longer includes "safe".', " | 'safe'", ''],
  ['Options.ssl no longer includes true.', 'boolean | ConnectionOptions', 'false | ConnectionOptions'],
  ['Options.topics was readonly string[], and is now string[].', 'readonly string[]', 'string[]'],
  ['Options.name is new and required', 'readonly ledger: Ledger;', 'readonly ledger: Ledger; readonly name: string;'],
  ['Source.close is new and required', 'open(signal', 'close(): void; open(signal'],
  ['Source.open().at is new and required', 'readonly id: string;', 'readonly id: string; readonly at: Date;'],
  ['Unused.note was removed.', 'readonly note: string;', ''],
  ['Context.fence was removed.', 'readonly fence: number;', ''],
  ['Ledger.migrate(options) is a new required parameter.', 'migrate()', 'migrate(options: object)'],
  ['start(tries) is a new required parameter.', 'tries?:', 'tries:'],
  ['start(tries) was removed.', ', tries?: number', ''],
  ['start<Row> is a new required type parameter.', 'Row = unknown', 'Row'],
  ['start<Row> was unknown, and is now object.', 'Row = unknown', 'Row extends object = object'],
  ['Report.cause no longer includes "retry".', ', "retry"', ''],
  ['Report.rows.count was number, and is now string.', 'count: number', 'count: string'],
  ['Report.rows.count may now be undefined.', 'count: number', 'count?: number'],
])('reports: %s', (message, from, to) => {
  expect(breaksAfter(from, to)).toEqual([expect.stringContaining(message)]);
});

it('finds a break deep in the real snapshot, and only that', () => {
  const real = readFileSync(new URL('../api/released.txt', import.meta.url), 'utf8');
  expect(breaksAfter('interface RetryOptions {', 'interface RetryOptions { readonly jitter: number;', real)).toEqual([
    'RetryOptions.jitter is new and required, in a type that users implement or pass in.',
  ]);
});
