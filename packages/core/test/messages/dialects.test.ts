import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { jsonCodec, PermanentError, route } from 'quittance';
import { describe, expect, it, vi } from 'vitest';
import { openShop } from '../worker/shop.ts';
import { delivered } from './delivered.ts';
import { consumerWith, opened, read } from './read.ts';

const key = (order) => order.id;
const order = { id: 'b', score: null };
const json = JSON.stringify(order);
const base64 = (data) => Buffer.from(data).toString('base64');
const prefixed = (data, id = 7) => Buffer.concat([Buffer.of(0, 0, 0, 0, id), Buffer.from(data)]);
const time = '2025-03-01T12:00:00Z';
const inSns = (Message) => ({ Type: 'Notification', MessageId: 'n', Timestamp: time, Message });
const inEventBridge = (detail) => `{"id":"e","detail-type":"t","source":"s","time":"${time}","detail":${detail}}`;
const inCloudEvent = (data) => `{"specversion":"1.0","id":"e","source":"/s","type":"t","data":${data}}`;

describe('a dialect', () => {
  it.each([
    ["encoding: 'base64'", { encoding: 'base64' }, base64(json)],
    ["encoding: 'base64'", { encoding: 'base64' }, base64(gzipSync(json))],
    [
      "encoding: 'base64'",
      { encoding: 'base64' },
      `${gzipSync(json).toString('base64url').replace(/.{8}/g, '$&\r\n')}\n`,
    ],
    ["encoding: 'base64'", { encoding: 'base64', schemaRegistry: true }, base64(prefixed(json))],
    ['schemaRegistry: true', { schemaRegistry: true }, prefixed(json)],
    ['schemaRegistry: true', { schemaRegistry: true }, prefixed(json, 200)],
    ["nonFinite: 'null'", { nonFinite: 'null' }, '{"id":"b","score":NaN}'],
    ["nonFinite: 'null'", { nonFinite: 'null' }, '{"score": -Infinity, "id":"b", "score":Infinity}'],
  ])('is read with %s, and without it the reason names that (%#)', async (option, options, body) => {
    expect(await read({ codec: jsonCodec(options) }, body)).toEqual(order);
    expect(jsonCodec(options).decode(body)).toEqual(order);
    expect(await read({}, body)).toMatchObject({
      cause: 'malformed',
      reason: expect.stringContaining(`jsonCodec({ ${option} })`),
    });
  });

  it.each([
    [{ encoding: 'base64' }, json, /is not base64/],
    [{ encoding: 'base64' }, btoa('{}') + btoa('{}'), /is not base64/],
    [{ schemaRegistry: true }, json, /no five-byte prefix/],
    [{}, prefixed('\x02b'), /Avro and Protobuf need a codec of your own/],
    [{}, 'Invalid order', /not valid JSON/],
    [{ nested: true }, '"tea"', /^The string in the body is not valid JSON/],
    [{ nested: true }, JSON.stringify('[NaN]'), /nonFinite/],
    [{ nested: true }, JSON.stringify('['.repeat(300)), /nested deeper/],
    [{ nonFinite: 'null' }, '[1NaN]', /not valid JSON/],
    [{ nonFinite: 'null' }, '{NaN:1}', /not valid JSON/],
    [{ nonFinite: 'null' }, '{"a":NaN,}', /at position 9/],
    [{ decimals: 'exact' }, '{1.000000000000000001:1}', /not valid JSON/],
    [{ decimals: 'exact' }, '01.000000000000000001', /not valid JSON/],
  ])('%j refuses %j', (options, body, reason) => {
    expect(() => jsonCodec(options).decode(body)).toThrow(PermanentError);
    expect(() => jsonCodec(options).decode(body)).toThrow(reason);
  });

  it('leaves strings alone', () => {
    const text = '["NaN","-Infinity","1.000000000000000001"]';
    expect(jsonCodec({ nonFinite: 'null', decimals: 'exact' }).decode(text)).toEqual(JSON.parse(text));
  });

  it.each([
    ['sns', { encoding: 'base64' }, inSns(base64(gzipSync(json)))],
    ['sns', { nested: true }, inSns(JSON.stringify(json))],
    ['eventbridge', { nonFinite: 'null' }, inEventBridge('{"id":"b","score":NaN}')],
    ['eventbridge', { nested: true }, inEventBridge(JSON.stringify({ schema: {}, payload: json }))],
    ['cloudevents', { nested: true }, inCloudEvent(JSON.stringify(json))],
    ['cloudevents', { encoding: 'base64' }, inCloudEvent(`"${base64(json)}"`)],
  ])('applies inside %s: %j', async (envelope, options, body) => {
    expect(await read({ envelope, codec: jsonCodec(options) }, body)).toEqual(order);
  });

  it.each([
    [{ encoding: 'hex' }],
    [{ nested: 'yes' }],
    [{ decimals: true }],
    [{ nonFinite: null }],
    [{ decimal: 'exact' }],
  ])('cannot be %j', (options) =>
    expect(() => jsonCodec(options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' })),
  );

  it("is part of the contract, in which no options are the same as 'json'", () => {
    expect(consumerWith({ codec: jsonCodec({ nested: false }) }).contract).toEqual(consumerWith({}).contract);
    expect(consumerWith({ codec: jsonCodec({ nested: true }) }).contract).toMatchObject({ dialect: { nested: true } });
  });

  it('does not hide the values of a body from the redactor', () => {
    const body = base64(gzipSync(JSON.stringify('{"to":"ann@example.com"}')));
    const { redactor } = opened({ codec: jsonCodec({ encoding: 'base64', nested: true }) }, body);
    expect(redactor.reason('No box for ann@example.com')).toBe('No box for [redacted]');
  });
});

describe("a user's codec", () => {
  const exact = jsonCodec({ decimals: 'exact' });
  const codec = { ...exact, decode: (body) => exact.decode(body.subarray(1)) };

  it('can call the exact reader', async () => {
    expect(await read({ codec }, '![9007199254740993,1.000000000000000001]')).toEqual([
      '9007199254740993',
      '1.000000000000000001',
    ]);
  });

  it('makes a dead letter of what that reader refuses, and not an outage', async () => {
    expect(await read({ codec }, '!{')).toMatchObject({ cause: 'malformed', retryInMs: undefined });
  });
});

describe('JSON inside a string', () => {
  const bodies = [
    JSON.stringify(json),
    { schema: { type: 'string' }, payload: json },
    { schema: null, payload: order },
  ];
  const messages = bodies.map((body) => [body]);

  it('is the same operation as the plain body', async () => {
    const { payloads, refused } = await delivered({ key, codec: jsonCodec({ nested: true }) }, ...messages, [order]);
    expect([payloads, refused]).toEqual([[order], []]);
  });

  it('is refused without the option, by a reason that names it', async () => {
    const { refused } = await delivered({ key }, ...messages);
    expect(refused).toEqual(
      Array(3).fill(expect.stringMatching(/^no-key: .*jsonCodec\({ nested: true }\).*key is missing/)),
    );
  });

  it.each([
    ['a field', 'id', 3],
    ['a function', key, 3],
    ['a function that looks into the wrapper', (body) => body.payload?.absent, 2],
  ])('is not skipped by a route that cannot find its type with %s', async (_, by, kept) => {
    const shop = await openShop();
    for (const body of bodies) shop.send(body);
    await shop.start(route({ by, to: { b: shop.handler() }, otherwise: 'skip' }));
    await shop.drained();
    const held = { cause: 'unrouted', reason: expect.stringContaining('nested: true') };
    expect(await shop.ledger.custody()).toMatchObject(Array(kept).fill(held));
  });

  it('leaves a payload whole that has more than a wrapper has', () => {
    const payload = { schema: {}, payload: '{}', id: 'a' };
    expect(jsonCodec({ nested: true }).decode(JSON.stringify(payload))).toEqual(payload);
  });
});

describe('decimals', () => {
  const amounts = ['1', '2'].map((last) => `{"id":"a","amount":1.00000000000000000${last}}`);

  it('are rounded without the option, with one warning that has no value in it', async () => {
    const { shop, payloads, refused } = await delivered({ key }, ...amounts.map((amount) => [amount]));
    expect([payloads, refused]).toEqual([[{ id: 'a', amount: 1 }], []]);
    expect(shop.logged.filter(({ message }) => message.includes("decimals: 'exact'"))).toMatchObject([
      { level: 'warn' },
    ]);
    expect(JSON.stringify(shop.logged)).not.toContain('1.0000000');
  });

  it.each([
    ['sns', inSns],
    ['eventbridge', inEventBridge],
    ['cloudevents', inCloudEvent],
  ])('inside %s are kept with the option, and warned of without it', async (envelope, wrap) => {
    const readWith = async (codec, body) => {
      const note = vi.fn();
      const { amount } = await read({ envelope, codec }, wrap(body), {}, { note });
      return [amount, note.mock.calls.length];
    };
    expect(await readWith(jsonCodec({ decimals: 'exact' }), amounts[0])).toEqual(['1.000000000000000001', 0]);
    expect(await readWith('json', amounts[0])).toEqual([1, 1]);
    expect(await readWith('json', '{"amount":0.30000000000000004}')).toEqual([0.30000000000000004, 0]);
  });

  it.each([
    ['0.1', 0.1],
    ['10.500000000000000000', 10.5],
    ['0.30000000000000004', 0.30000000000000004],
    ['0.00000000000000000012', 1.2e-19],
    ['1.0E+21', 1e21],
    ['-0.0000000000000000', -0],
    ['9007199254740993.0', '9007199254740993'],
    ['9007199254740993e0', '9007199254740993e0'],
    ['0.10000000000000001', '0.10000000000000001'],
    ['-123456789012345678.90', '-123456789012345678.90'],
    ['1e-999', '1e-999'],
    ['1e999', '1e999'],
  ])('%s is %j', (written, value) => {
    expect(jsonCodec({ decimals: 'exact' }).decode(`[${written}]`)).toEqual([value]);
  });

  it('a double that was printed stays a number, and a digit more makes it a string', () => {
    const { decode } = jsonCodec({ decimals: 'exact' });
    const property = fc.property(fc.double({ min: 1e-300, max: 1e15, noNaN: true }), (value) => {
      const longer = value
        .toExponential()
        .replace(/^(\d)\.?(\d*)/, (_, whole, rest) => `${whole}.${rest.padEnd(18, '0')}1`);
      expect(decode(`[${value},${value.toExponential()},${longer}]`)).toEqual([value, value, longer]);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
