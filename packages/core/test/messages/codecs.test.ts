import { gzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import { PermanentError } from 'quittance';
import { expect, it } from 'vitest';
import { aborted, insert, latch, openShop } from '../worker/shop.ts';
import { delivered } from './delivered.ts';

const key = (order) => order.id;

it('reads text in any encoding that announces itself, and leaves bytes as they are', async () => {
  const bodies = [
    Buffer.from('né 😀'),
    Buffer.from('\ufeffné 😀', 'utf16le'),
    gzipSync('\ufeffné 😀'),
    Buffer.from([0xc3]),
  ];
  const messages = bodies.map((body) => [body]);
  expect(await delivered({ codec: 'text' }, ...messages)).toMatchObject({
    payloads: ['né 😀', 'né 😀', 'né 😀'],
    refused: ['malformed: The body is not valid UTF-8.'],
  });
  expect(await delivered({ codec: 'bytes' }, ...messages)).toMatchObject({ payloads: bodies, refused: [] });
});

it('takes a compressed body for a duplicate of the plain one, and refuses one that would grow past the limit', async () => {
  const order = '{"id":"a"}';
  const bomb = Buffer.concat(Array(4096).fill(gzipSync(Buffer.alloc(1024 * 1024, ' '))));
  const { payloads, refused } = await delivered(
    { key },
    [order],
    [gzipSync(order)],
    [bomb],
    [gzipSync(order).subarray(0, 12)],
  );
  expect(payloads).toEqual([{ id: 'a' }]);
  expect(refused).toEqual([
    'oversized: The body decompresses to more than the limit of 33554432 bytes.',
    'malformed: The body begins like gzip, but cannot be decompressed.',
  ]);
});

it('fingerprints what a Protobuf codec returns, so the order of fields on the wire makes no conflict', async () => {
  const Order = protobuf
    .parse('syntax = "proto3"; message Order { string id = 1; int64 total = 2; }')
    .root.lookupType('Order');
  const encode = (fields) => Buffer.from(Order.encode(fields).finish());
  const decode = (body) => Order.toObject(Order.decode(body), { longs: String });
  const { payloads, refused } = await delivered(
    { key, codec: { decode } },
    [encode({ id: 'a', total: '9007199254740993' })],
    [Buffer.concat([encode({ total: '9007199254740993' }), encode({ id: 'a' })])],
    [encode({ id: 'a', total: '9007199254740992' })],
  );
  expect(payloads).toEqual([{ id: 'a', total: '9007199254740993' }]);
  expect(refused).toEqual([expect.stringMatching(/^conflict/)]);
});

it.each([
  ['rejects', () => Promise.reject(new Error('The bucket is down.'))],
  ['hangs', (signal) => aborted(signal).then(() => ({ id: 'too late' }))],
])('tries again when a codec %s, and spends no attempt', async (_, fail) => {
  let down = true;
  const decode = async (body, { signal }) => (down ? fail(signal) : { id: body.toString() });
  const { shop, refused } = await delivered({ key, codec: { decode, timeout: 100 } }, ['a']);
  expect(refused).toEqual([expect.stringMatching(/^codec-unavailable/)]);
  expect(await shop.ledger.custody({ needsPerson: true })).toEqual([]);

  down = false;
  await expect.poll(() => shop.inspect('a')).toMatchObject({ attempts: 1, effect: expect.anything() });
  await expect.poll(shop.causes).toEqual([]);
});

it('leaves a message to a person once its codec has failed for retryFor', async () => {
  const decode = () => Promise.reject(new Error('The bucket is down.'));
  const { shop } = await delivered({ codec: { decode, retryFor: 1 } }, ['a']);
  await expect.poll(() => shop.ledger.custody({ needsPerson: true })).toMatchObject([{ cause: 'codec-unavailable' }]);
});

it('takes a PermanentError for a malformed body, and keeps the body out of the reason', async () => {
  const decode = (body) => {
    throw new PermanentError(`Cannot read ${body}`);
  };
  const { refused } = await delivered({ codec: { decode } }, ['card 4111111111111111']);
  expect(refused).toEqual(['malformed: The codec failed: Cannot read [redacted]']);
});

it.each(['text', 'bytes'])('keeps the cells of a %s payload out of a reason', async (codec) => {
  const shop = await openShop();
  const run = (line) => Promise.reject(new Error(`No card ${String(line).split(',')[2]} for ann@example.com`));
  await shop.start(shop.handler({ key: () => 'a', retry: { attempts: 1 }, run }), { codec });
  shop.send('o-1,ann@example.com,4111111111111111');
  await shop.drained();
  expect((await shop.inspect('a')).reason).toBe('No card [redacted] for [redacted]');
});

it('counts retryFor from the first failure of the codec, however long the message was in custody', async () => {
  let error = new PermanentError('Unknown schema.');
  const { shop } = await delivered({ codec: { decode: () => Promise.reject(error) } }, ['a']);
  await shop.ledger.query(
    `update ${shop.ledger.schema}.custody set (stored_at, cause_since) = ('2020-01-01', '2020-01-01')`,
  );
  error = new Error('The bucket is down.');
  await shop.ledger.redriveAll({}, { by: 'ann', reason: 'mended' });
  await expect
    .poll(() => shop.ledger.custody())
    .toMatchObject([{ cause: 'codec-unavailable', dueAt: expect.any(Date) }]);
});

it('spends no attempt when the codec fails while a batch is being halved', async () => {
  const shop = await openShop();
  let state = 'first';
  const decode = (body) => (state === 'down' ? Promise.reject(new Error('The bucket is down.')) : { id: String(body) });
  const runBatch = async (orders, { tx }) => {
    if (state === 'first' && orders.length > 1) state = 'down';
    if (state === 'down') throw new Error('One of them is bad.');
    for (const order of orders) await insert(tx, order);
  };
  for (const id of 'abcd') shop.send(id);
  await shop.start(shop.handler({ run: undefined, runBatch, retry: { attempts: 1 } }), { codec: { decode } });
  await shop.drained();
  expect(new Set(await shop.causes())).toEqual(new Set(['codec-unavailable']));
  state = 'up';
  await expect.poll(async () => (await shop.rows()).sort()).toEqual([...'abcd']);
});

it('aborts a codec when the worker stops, and gives the message back', async () => {
  const shop = await openShop();
  const called = latch();
  const decode = (_, { signal }) => new Promise(() => called.open(signal));
  const worker = await shop.start(shop.handler(), { codec: { decode, timeout: '1h' } });
  shop.send('a');
  const signal = await called.opened;
  await worker.stop();
  expect([signal.aborted, shop.queue().ready, await shop.causes()]).toEqual([true, 1, []]);
});

it('counts a compressed body against buffer.bytes at the size that it grows to', async () => {
  const shop = await openShop();
  const held = [];
  const run = (order, { tx }) => {
    held.push(shop.queue().inFlight);
    return insert(tx, order);
  };
  for (const id of 'abcdef') shop.send(gzipSync(JSON.stringify({ id, pad: ' '.repeat(300_000) })));
  await shop.start(shop.handler({ run }), { buffer: { bytes: 100_000 } });
  await shop.drained();
  expect(held).toEqual([1, 1, 1, 1, 1, 1]);
});
