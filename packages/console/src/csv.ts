import { type Page, printable } from '@quittance/core';
import { stringify } from 'csv-stringify/sync';

/** Each column's title, and how to read it from an item. */
export type Columns<Item> = Readonly<Record<string, (item: Item) => string | number | boolean | Date | undefined>>;

const PAGE = 1_000;

/** The text that a spreadsheet would not keep as it is, beside the formulas that the library knows. */
const NOT_KEPT = [
  // A number, an amount, a date or a time. A short whole number comes back with the same digits.
  /^(?![1-9]\d{0,10}$|0$)(?=.*\d)[\d\s\p{Sc}.,:/()%+e-]+(?:[ap]m)?$/iu,
  /^(?=.*\d)[\d\s/-]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)ber)?[\d\s,/-]*$/i,
  /^(?:true|false|#\S+)$/i,
  // Some trim a cell before they look for a formula, and some take a first apostrophe for their own mark.
  /^[\s']/,
];

const OPTIONS = {
  escape_formulas: true,
  // Some spreadsheets split at a semicolon too, and would run what follows it.
  quoted_match: ';',
  record_delimiter: 'windows',
  cast: { string: asText, date: (at: Date): string => at.toISOString(), boolean: String },
} as const;

/** CSV has no way to say that a cell is text, so an apostrophe goes before one that would pass for something else. */
function asText(given: string): string {
  const text = printable(given);
  return NOT_KEPT.some((pattern) => pattern.test(text)) ? `'${text}` : text;
}

/** The titles and then each page, as CSV. It opens with a byte order mark, without which Excel does not read UTF-8. */
export async function* csvOf<Item>(
  columns: Columns<Item>,
  pages: Iterable<readonly Item[]> | AsyncIterable<readonly Item[]>,
): AsyncIterable<string> {
  const readers = Object.values(columns);
  yield stringify([Object.keys(columns)], { ...OPTIONS, bom: true });
  for await (const items of pages) {
    const rows = items.map((item) => readers.map((read) => read(item)));
    yield stringify(rows, OPTIONS);
  }
}

/** Every page of a list. The first is read at once, so that a bad filter is refused before anything is written. */
export async function everyPage<Item>(
  read: (page: Page) => Promise<readonly Item[]>,
  cursorOf: (item: Item) => string,
  after?: string,
): Promise<AsyncIterable<readonly Item[]>> {
  async function* from(items: readonly Item[]): AsyncIterable<readonly Item[]> {
    yield items;
    for (let last = items[PAGE - 1]; last !== undefined; ) {
      const next = await read({ after: cursorOf(last), limit: PAGE });
      yield next;
      last = next[PAGE - 1];
    }
  }
  return from(await read({ after, limit: PAGE }));
}
