import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { asTyped, fromTyped } from '../src/bodies.ts';
import { differenceOf } from '../src/difference.ts';
import { shopAfter } from './troubles.ts';
import { DECISION, visit } from './visitor.ts';

const MESSAGE = '/message?id=1';
const bytes = (text: string) => Buffer.from(text);

describe('a text field', () => {
  it.each(['{\n\t"id": "é"\n}\n', '\r\n{\r\n}', ''])(
    'gives %j back as it was, whatever line ends a browser sends',
    (text) => {
      const typed = asTyped(bytes(text));
      expect(fromTyped({ ...typed, text: typed.text.replace(/\r?\n/g, '\r\n') })).toEqual(bytes(text));
    },
  );

  it.each([
    bytes('a\r\nb\n'),
    bytes('a\rb'),
    bytes('a\0'),
    bytes('\ufeff{}'),
    gzipSync('{}'),
    Buffer.alloc(300_000, 'a'),
  ])('is not offered for what it would change or hide (%#)', (body) => expect(asTyped(body)).toBeUndefined());
});

it.each([
  ['{"b":1,"a":1}', gzipSync('{"a":1,"b":2}'), ['-  "b": 1', '+  "b": 2']],
  ['[1.000000000000000001]', bytes('[1.000000000000000002]'), ['-[1.000000000000000001]', '+[1.000000000000000002]']],
  ['ab', Buffer.from([0x61, 0xff, 0]), ['-2 bytes', '+3 bytes']],
])('the difference from %s shows only what changed', (first, second, changed) => {
  expect(differenceOf(bytes(first), second).filter((line) => !line.startsWith(' '))).toEqual(changed);
});

it('bodies cannot be reached without the switch', async () => {
  const shop = await shopAfter({ id: 'a', fault: 'secret' }, { id: 'a' });
  const { open, submit } = await visit(shop.ledger);
  expect((await open(MESSAGE)).buttons).not.toContain('Edit');
  expect((await open('/message?id=2')).html).not.toContain('secret');
  expect((await open('/export?id=1')).status).toBe(403);
  expect((await submit('/edit?id=1', { body: '{"id":"a"}' })).status).toBe(403);
  expect(await shop.ledger.actions()).toEqual([]);
});

it('an edit that is refused keeps what was typed, and runs once it is mended', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  const { open, submit } = await visit(shop.ledger, { showBodies: true });
  const form = (await open(MESSAGE)).form('Edit');
  const noReason = await submit(form, { body: '{"id":"typed"}', reason: '' });
  expect([noReason.status, noReason.text]).toEqual([400, expect.stringContaining('{"id":"typed"}')]);

  await submit(form, { body: '{"id":"typed"}' });
  await expect
    .poll(async () => (await open(MESSAGE)).text)
    .toMatch(/was refused.*no longer leads.*Body {"id":"typed"}/);
  expect((await open(`${MESSAGE}&decision=1`)).text).toMatch(/^Offered a correction by ann.*That was refused/);
  await submit((await open(MESSAGE)).form('Edit'), { body: '{"id":"a"}' });
  await expect.poll(shop.rows).toEqual(['a']);
});

it('a second edit is done already only if it has the same body', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  const { open, submit } = await visit(shop.ledger, { showBodies: true });
  const page = await open(MESSAGE);
  const send = (body: string) => submit(page.form('Edit'), { body, seen: '0' });
  await send('{"id":"a"}');
  await expect.poll(shop.causes).toEqual([]);
  expect((await send('{"id":"a"}')).text).toContain('Already done by ann');
  expect(await send('{"id":"a","n":2}')).toMatchObject({ status: 409, text: expect.stringContaining('"n":2') });
});

it('a correction that is sent twice at once is done already, and not refused', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  const store = shop.ledger['~store'];
  const { edit } = store.operating;
  // The other request commits after this one has looked for earlier decisions.
  const operating = { ...store.operating, edit: (row, change) => edit(row, change).then(() => edit(row, change)) };
  const { open, submit } = await visit({ ...shop.ledger, '~store': { ...store, operating } }, { showBodies: true });
  const answer = await submit((await open(MESSAGE)).form('Edit'), { body: '{"id":"a"}' });
  expect([answer.status, answer.text]).toEqual([200, expect.stringContaining('Already done by ann')]);
});

it('a compressed body is exported and replaced byte for byte', async () => {
  const failing = gzipSync('{"id":"a","fault":true}');
  const shop = await shopAfter(failing);
  const { open, url, cookie, origin } = await visit(shop.ledger, { showBodies: true });
  const page = await open(MESSAGE);
  expect(page.buttons).not.toContain('Edit');
  const exported = await fetch(new URL(page.link('Export the body'), url), { headers: { cookie } });
  expect(Buffer.from(await exported.arrayBuffer())).toEqual(failing);

  const body = new FormData();
  for (const [name, value] of Object.entries(DECISION)) body.set(name, value);
  body.set('body', new Blob([gzipSync('{"id":"a"}')]), 'order.gz');
  await fetch(new URL(page.form('Edit by file'), url), { method: 'POST', body, headers: { cookie, origin } });
  await expect.poll(shop.rows).toEqual(['a']);
});

it('a conflict shows what differs from a held failure and can replace it, and otherwise says where the first came from', async () => {
  const shop = await shopAfter({ id: 'a', fault: true }, { id: 'a' }, { id: 'b' }, { id: 'b', n: 2 });
  const { open, submit } = await visit(shop.ledger, { showBodies: true });
  const ofSuccess = await open('/message?id=3');
  expect(ofSuccess.text).toMatch(
    /first payload came in message ".+", which "memory:orders" received from memory at 20/,
  );
  expect(ofSuccess.buttons).not.toContain('Replace the failure');

  const ofFailure = await open('/message?id=2');
  expect(ofFailure.text).toContain('- "fault": true');
  await submit(ofFailure.form('Replace the failure'));
  await expect.poll(shop.rows).toEqual(['b', 'a']);
});
