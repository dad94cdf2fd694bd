import { expect, it } from 'vitest';
import { openShop } from '../../core/test/worker/shop.ts';
import { keysInFile } from '../src/key-file.ts';
import { commandsOn, fileOf, WHY } from './terminal.ts';

async function keysIn(content, columns = {}) {
  const keys = [];
  for await (const key of keysInFile(fileOf('keys.csv', content), columns)) keys.push(key);
  return keys;
}

const KEYS = ['a|1', 'größe', '007'];
const BY_ID = { column: 'id' };

it.each([
  ['lines', 'a|1\ngröße\n007', {}],
  ['a byte order mark, CRLF, spaces and empty rows', '\ufeffa|1 \r\n\r\n größe\r\n"007",,\r\n,,\r\n', {}],
  ['UTF-16, as PowerShell writes', Buffer.from('\ufeffa|1\r\ngröße\r\n007\r\n', 'utf16le'), {}],
  ['CSV', 'at,id\n1,a|1\n"2,5", "größe"\n3,007\n', BY_ID],
  ['semicolons under a title', 'sep=;\nInbox, March\n\nTotal;ID\r1,5;a|1\r2,5;größe\r3;007\r', BY_ID],
  ['tabs, with an empty first cell', 'at\tid\n\ta|1\n2\tgröße\n3\t007\n', BY_ID],
  ["psql's table", '  id  \n-------\n a|1\n größe\n 007\n(3 rows)\n\n', BY_ID],
])('reads the keys in a file of %s', async (_, content, columns) => {
  expect(await keysIn(content, columns)).toEqual(KEYS);
});

it.each([
  ['id,at\na,1\n', {}, 'Line 1 .* more columns than one'],
  [' id | at\n----+----\n a  | 1\n', {}, 'Line 2 .* more columns than one'],
  ['id,at\na,b,1\n', BY_ID, 'Line 2 .* more columns than its header'],
  ['id,at\n,1\n', BY_ID, 'Line 2 .* empty key'],
  ['key\na\n', BY_ID, 'No header'],
  ['id,ID\na,b\n', BY_ID, 'Exactly one column'],
  ['a\n1.23457E+11\n', {}, 'Line 2 .* spreadsheet has rounded'],
  [Buffer.from('größe\n', 'latin1'), {}, 'not text in UTF-8'],
  ['{"id":"a"}\n', {}, 'looks like JSON'],
  ['id\n1001.0\n', BY_ID, 'decimal point'],
  ['+------+\n| my-1 |\n', {}, "client's layout"],
  ['1) "red-1"\n', {}, "client's layout"],
  ['"a\nb\n', {}, 'cannot be read as CSV'],
])('refuses %j, which would give wrong keys', async (content, columns, words) => {
  await expect(keysIn(content, columns)).rejects.toThrow(new RegExp(words));
});

it('imports from a file or a query, all or nothing, and only for a handler that the worker has', async () => {
  const shop = await openShop();
  const { run } = commandsOn(shop);
  await shop.ledger.query(
    "create table inbox (id bigint, at date); insert into inbox values (9007199254740993, 'today')",
  );
  const file = (content) => ['--file', fileOf('keys.txt', content), ...WHY];

  expect(await run('import', 'record', ...file(`${'x\n'.repeat(3_000)}1E+9`))).toMatchObject({ code: 1 });
  expect(await run('import', 'recrod', ...file('x'))).toMatchObject({
    code: 3,
    err: expect.stringContaining('It has: "record"'),
  });
  expect(await run('import', 'record', '--tenant', 'acme', ...file('x'))).toMatchObject({ code: 2 });
  expect((await run('import', 'record', '--query', 'select * from inbox', ...WHY)).err).toContain('--column');
  expect((await run('import', 'record', '--query', 'select id from absent', ...WHY)).err).toContain('The query failed');
  expect((await run('import', 'record', '--query', "select 'a'::char(3)", ...WHY)).err).toContain('rtrim()');
  expect(await run('import', 'record', '--file', fileOf('first.txt', 'a'), ...file('b\n'))).toMatchObject({
    code: 0,
    out: '2 keys imported for "record", of 2 read.\n',
  });
  expect(await run('import', 'record', '--query', 'select * from inbox;', '--column', 'id', ...WHY)).toMatchObject({
    code: 0,
  });
  expect((await run('explain', 'record', 'a')).err).toContain('Its key was imported');

  for (const id of ['a', '9007199254740993', 'x']) shop.send({ id });
  await shop.start();
  await shop.drained();
  expect(await shop.rows()).toEqual(['x']);
  expect((await run('explain', 'record', 'a')).out).toContain('Only an import of its key says');
});

it('warns at the start of an import that no handler will meet', async () => {
  const shop = await openShop();
  await shop.ledger.import({ workflow: 'recrod', keys: ['a'] }, { by: 'ada', reason: 'moving over' });
  await shop.start();
  expect(shop.logged).toContainEqual(
    expect.objectContaining({ level: 'warn', problem: expect.stringContaining('"recrod"') }),
  );
});

it('rebuilds and erases', async () => {
  const shop = await openShop();
  const { run } = commandsOn(shop);
  async function replay() {
    for (const id of 'ab') shop.send({ id });
    const worker = await shop.start();
    await shop.drained();
    await worker.stop();
  }
  await replay();
  expect(await run('rebuild', 'record', ...WHY)).toMatchObject({ code: 2 });
  expect(await run('rebuild', 'record', '--reset', 'truncate orders', ...WHY)).toMatchObject({ code: 0 });
  expect([await shop.rows(), (await run('status')).out]).toEqual([[], expect.stringContaining('rebuild --finish')]);
  await replay();
  expect((await shop.rows()).sort()).toEqual(['a', 'b']);
  expect(await run('rebuild', 'record', '--finish', ...WHY)).toMatchObject({ code: 0 });
  expect(await run('rebuild', 'record', '--finish', ...WHY)).toMatchObject({ code: 3 });

  expect(await run('erase', '--tenant', 'acme', ...WHY)).toMatchObject({ code: 2 });
  expect(await run('erase', 'a', ...WHY)).toMatchObject({ code: 0, out: '1 operation and 0 dead letters erased.\n' });
  expect(await run('erase', 'a', ...WHY)).toMatchObject({ code: 3 });
  expect((await run('explain', 'record', 'a')).err).toContain('It was erased');
});
