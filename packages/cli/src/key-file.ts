import { createReadStream, statSync } from 'node:fs';
import { messageOf, quoted } from '@quittance/core';
import { parse } from 'csv-parse';
import { CommandError, EXIT } from './exit.ts';

/** The columns that hold each key, and its tenant. Without `column`, there must be only one. */
export interface Columns {
  readonly column?: string | undefined;
  readonly tenantColumn?: string | undefined;
}

export type GivenKey = string | { readonly key: string; readonly tenant: string };

interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

/** A bar separates columns only under a header that says so, since many keys have one. */
const SEPARATORS = [',', ';', '\t'];
const LINES_BEFORE_HEADER = 50;
/** What psql or Markdown puts around the rows. */
const DECORATION = /^(```\w*|-{3,}[-+]*|\(\d+ rows?\))$/;

/** A key that was changed on its way into the file matches no message, which would then run again. */
const DAMAGE: ReadonlyArray<readonly [RegExp, string]> = [
  [/[\0\ufffd]/, 'is not text in UTF-8. Save the file as CSV in UTF-8'],
  [/^\d([.,]\d+)?E\+\d+$/i, 'is a number that a spreadsheet has rounded. Export the column as text'],
  [/^\d+\.0$/, 'is a whole number written with a decimal point. Export the column as text'],
  [
    /^\+-{3,}|^\| .* \|$|^\d+\) "/,
    "is in a database client's layout. Use its raw output, or name the key with --column",
  ],
  [/^="/, "is a spreadsheet's formula. Export the column as plain text"],
  [/^[[{]("|\{|$)/, "looks like JSON. Write one key on each line, as jq -r '.[].id' does"],
];

/** Reads a file of one key on each line, or a table with a header, in flat memory. */
export async function* keysInFile(path: string, { column, tenantColumn }: Columns): AsyncGenerator<GivenKey> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw refusal(`--file (${quoted(path)}) is not a file`);
  const header = column === undefined ? undefined : await headerOf(path, column);
  const names = header?.cells ?? [''];
  const places = placesOf(names, { column, tenantColumn });
  for await (const { line, cells } of rowsOf(path, header ? [header.separator] : SEPARATORS)) {
    if (line <= (header?.line ?? 0)) continue;
    const where = `Line ${line} of ${quoted(path)}`;
    const [first = ''] = cells;
    if (cells.length === 1 && DECORATION.test(first) && (header || !first.includes('+'))) continue;
    const picked = places.map((place) => checked(where, cells[place]));
    if (cells.slice(names.length).some(Boolean) || DECORATION.test(first)) {
      const fix = header
        ? 'than its header. Quote a value that has a separator in it'
        : 'than one. Name the key with --column';
      throw refusal(`${where} has more columns ${fix}`);
    }
    yield keyOf(picked);
  }
}

/** The same, from the rows of a query. */
export async function* keysInRows(
  rows: AsyncIterable<ReadonlyArray<readonly [name: string, text: string | null]>>,
  columns: Columns,
): AsyncGenerator<GivenKey> {
  let places: number[] | undefined;
  let count = 0;
  for await (const cells of rows) {
    places ??= placesOf(
      cells.map(([name]) => name),
      columns,
    );
    const where = `Row ${++count} of the query`;
    yield keyOf(places.map((place) => unpadded(where, cells[place]?.[1])));
  }
}

function keyOf([key = '', tenant]: readonly string[]): GivenKey {
  return tenant === undefined ? key : { key, tenant };
}

function placesOf(names: readonly string[], { column, tenantColumn }: Columns): number[] {
  if (column === undefined && names.length === 1 && tenantColumn === undefined) return [0];
  if (column === undefined) throw refusal('There is more than one column. Name the key with --column');
  return [column, tenantColumn ?? []].flat().map((wanted) => {
    const [place, another] = names.flatMap((name, index) => (isNamed(name, wanted) ? index : []));
    if (place !== undefined && another === undefined) return place;
    throw refusal(`Exactly one column must be named ${quoted(wanted)}. There are: ${names.map(quoted).join(', ')}`);
  });
}

function isNamed(name: string, wanted: string): boolean {
  return name.toLowerCase() === wanted.toLowerCase();
}

/** The first row that names the column. Its separator is the one that gives it the most columns. */
async function headerOf(path: string, column: string): Promise<Row & { readonly separator: string }> {
  let header: (Row & { readonly separator: string }) | undefined;
  for (const separator of [...SEPARATORS, '|']) {
    for await (const row of rowsOf(path, [separator], LINES_BEFORE_HEADER)) {
      if (!row.cells.some((cell) => isNamed(cell, column))) continue;
      if (row.cells.length > (header?.cells.length ?? 0)) header = { ...row, separator };
      break;
    }
  }
  if (header) return header;
  throw refusal(
    `No header in ${quoted(path)} names the column ${quoted(column)}. Check --column, and that the file is CSV in UTF-8`,
  );
}

async function* rowsOf(path: string, delimiter: readonly string[], mostLines?: number): AsyncGenerator<Row> {
  const file = createReadStream(path);
  const parser = parse({
    bom: true,
    delimiter: [...delimiter],
    record_delimiter: ['\r\n', '\n', '\r'],
    ltrim: !delimiter.includes('\t'),
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: 32 * 1024 * 1024,
    // While the header is looked for, a wrong separator is no fault of the file's.
    skip_records_with_error: mostLines !== undefined,
    to_line: mostLines,
    info: true,
  });
  file.on('error', (error) => parser.destroy(error)).pipe(parser);
  try {
    for await (const { record, info } of parser) {
      const cells = record.map((cell: string) => cell.trim());
      if (cells.some(Boolean)) yield { line: info.lines, cells };
    }
  } catch (error) {
    throw refusal(`${quoted(path)} cannot be read as CSV: ${messageOf(error)}`);
  } finally {
    file.destroy();
  }
}

function checked(where: string, cell: string | undefined): string {
  const text = present(where, cell);
  const [, flaw] = DAMAGE.find(([pattern]) => pattern.test(text)) ?? [];
  if (flaw) throw refusal(`${where} has a value that ${flaw}`);
  // An unclosed quote would otherwise make one key of many lines.
  if (/[\r\n]/.test(text)) throw refusal(`${where} ends a value of several lines. Check its quotes`);
  return text;
}

function unpadded(where: string, cell: string | null | undefined): string {
  const text = present(where, cell);
  if (!text.endsWith(' ')) return text;
  throw refusal(`${where} has a value that ends in a space, as those of a char(n) column do. Select rtrim() of it`);
}

function present(where: string, text: string | null | undefined): string {
  if (text) return text;
  throw refusal(`${where} has an empty key or tenant. Leave that row out, or mend it`);
}

function refusal(problem: string): CommandError {
  return new CommandError(EXIT.failed, `${problem}.`);
}
