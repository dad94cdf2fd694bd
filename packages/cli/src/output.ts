import { type BulkResult, printable, shardsNamed } from '@quittance/core';
import { Option } from 'commander';
import type { LeftOut } from './left-out.ts';
import { printableJson, type Terminal } from './terminal.ts';

const PROGRESS_EVERY_MS = 1_000;

export interface Printing {
  readonly json?: boolean;
  readonly leftOut?: LeftOut;
}

/** Prints a command's result: as JSON if that was asked for, and otherwise in words. */
export function print(terminal: Terminal, options: Printing, result: object, words: () => readonly string[]): void {
  const missingShards = options.leftOut?.shards ?? [];
  const isPartial = missingShards.length > 0;
  const notice = isPartial ? [`This leaves out ${shardsNamed(missingShards.map(({ shard }) => shard))}.`, ''] : [];
  const text = options.json
    ? printableJson(isPartial ? { ...result, missingShards } : result)
    : [...notice, ...words()].join('\n');
  terminal.out(`${text}\n`);
}

export function csvOption(): Option {
  return new Option('--csv', 'print all of the list as CSV').conflicts(['json', 'limit']);
}

export async function printAll(terminal: Terminal, parts: AsyncIterable<string>): Promise<void> {
  for await (const part of parts) terminal.out(part);
}

/** Lines of aligned columns. Every cell is made printable here. */
export function table(
  titles: readonly string[],
  rows: ReadonlyArray<ReadonlyArray<string | number | undefined>>,
): string[] {
  const cells = [
    titles.map((title) => title.toUpperCase()),
    ...rows.map((row) => row.map((cell) => printable(String(cell ?? '-')))),
  ];
  const widths = titles.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, 48)))
      .join('  ')
      .trimEnd(),
  );
}

export function count(amount: number, thing: string): string {
  return `${amount.toLocaleString('en-US')} ${thing}${amount === 1 ? '' : 's'}`;
}

/** Reports on standard error, once a second, so that quick work prints nothing. */
export function progressOn(
  terminal: Terminal,
  lineOf = ({ done, matched }: BulkResult): string => `${done} of ${matched} done`,
): (progress: BulkResult) => void {
  let reportedAt = performance.now();
  return (progress) => {
    if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
    reportedAt = performance.now();
    terminal.err(`${lineOf(progress)}\n`);
  };
}
