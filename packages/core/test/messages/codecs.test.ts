import { gzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import { PermanentError } from 'quittance';
import { expect, it } from 'vitest';
import { aborted } from '../worker/shop.ts';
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
