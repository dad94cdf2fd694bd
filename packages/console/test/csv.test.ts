import { parse } from 'csv-parse/sync';
import { expect, it } from 'vitest';
import { csvOf, everyPage } from '../src/csv.ts';

async function rowsOf(pages) {
  let text = '';
  for await (const part of csvOf({ value: (item) => item, end: () => 'x' }, pages)) text += part;
  expect(text.startsWith('\ufeffvalue,end\r\n')).toBe(true);
  return parse(text, { bom: true, columns: true }).map(({ value }) => value);
}

it('marks text that a spreadsheet would run or change', async () => {
  const texts = ['=1+1', '+1', '-1', '@SUM(A1)', '＝1', ' =1', "'a", '007', '4111111111111111', '1e5', '1.10', '3/4'];
  texts.push('2030-01-31', '10:26', '$5', 'MAR1', '2 December', '1-Sep', 'true', '#N/A');
  expect(await rowsOf([texts])).toEqual(texts.map((text) => `'${text}`));
});

it('leaves other text alone, and keeps each item on one line', async () => {
  const texts = ['order-51', '51', '0', 'e', 'march', 'Declined 2', 'a "b", c', 'Größe 名', ''];
  expect(await rowsOf([texts, [-1, false, undefined, new Date(0), '\t=1', 'a\r\n=1']])).toEqual([
    ...texts,
    ...['-1', 'false', '', '1970-01-01T00:00:00.000Z', '\\u0009=1', 'a\\u000d\\u000a=1'],
  ]);
});

it('keeps a cell whole for a spreadsheet that also splits at semicolons', async () => {
  let text = '';
  for await (const part of csvOf({ value: (item: string) => item }, [['a;=1+1']])) text += part;
  expect(parse(text, { bom: true, from: 2, delimiter: [',', ';'], relax_column_count: true })).toEqual([['a;=1+1']]);
});

it('reads every page of a list once', async () => {
  const all = Array.from({ length: 2_000 }, (_, index) => String(index + 1));
  const read = async ({ after = '0', limit }) => all.slice(Number(after), Number(after) + limit);
  expect(await rowsOf(await everyPage(read, String))).toEqual(all);
});
