import { brotliCompressSync, constants, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { jsonCodec } from 'quittance';
import { describe, expect, it } from 'vitest';
import { opened, read } from './read.ts';

const order = { id: 'a', note: 'né 😀 '.repeat(20) };
const json = JSON.stringify(order);
const brotli = (data) => brotliCompressSync(data, { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } });

describe.each([
  ['gzip, undeclared', gzipSync, {}],
  ["Spring's gzip", gzipSync, { 'amqp-content-encoding': 'gzip, UTF-8' }],
  ["Spring's deflate", (data) => deflateSync(data, { level: 1 }), { 'amqp-content-encoding': 'deflate:UTF-8' }],
  ["Celery's zlib, which it calls gzip", deflateSync, { compression: 'application/x-gzip' }],
  ["Celery's Brotli", brotli, { compression: 'application/x-brotli', 'amqp-content-encoding': 'utf-8' }],
  ['Brotli', brotli, { 'Content-Encoding': Buffer.from('br') }],
  ['raw deflate', deflateRawSync, { 'content-encoding': 'deflate' }],
])('%s', (_, compress, headers) => {
  it('is read as JSON, as text, inside base64 and around an envelope', async () => {
    const event = `{"specversion":"1.0","id":"e","source":"/s","type":"t","data":${json}}`;
    const own = { decode: (body, context) => jsonCodec().decode(body, context) };
    expect(await read({}, compress(json), headers)).toEqual(order);
    expect(await read({ codec: own }, compress(json), headers)).toEqual(order);
    expect(await read({ codec: 'text' }, compress(json), headers)).toBe(json);
    expect(
      await read({ codec: jsonCodec({ encoding: 'base64' }) }, compress(json).toString('base64'), headers),
    ).toEqual(order);
    expect(await read({ envelope: 'cloudevents' }, compress(event), headers)).toEqual(order);
  });

  it('is refused when it is cut short', async () => {
    expect((await read({}, compress(json).subarray(0, -3), headers)).reason).toMatch(/but cannot be decompressed/);
  });

  it('counts for the size that it grows to', () => {
    const body = compress(JSON.stringify(' '.repeat(100_000)));
    expect(opened({}, body, headers).bytes).toBeGreaterThan(100_000);
    expect(
      opened({ codec: jsonCodec({ encoding: 'base64' }) }, body.toString('base64'), headers).bytes,
    ).toBeGreaterThan(100_000);
  });
});

it('refuses a bomb at the limit, and counts it for that much', async () => {
  // Each block is a MiB of spaces and stands alone, so these would grow to 4 GiB. The Brotli is 64 MiB of them.
  const block = deflateRawSync(Buffer.alloc(2 ** 20, ' '), { finishFlush: constants.Z_FULL_FLUSH });
  const blocks = Buffer.concat(Array(4096).fill(block));
  const bombs = [
    [Buffer.concat([Buffer.of(0x78, 0x9c), blocks]), {}],
    [blocks, { 'content-encoding': 'deflate' }],
    [
      Buffer.from('z///fwAkQOKxQHLv//n//w+ABEAcFoDu/T////8BkACIwwLQvf/P//9/ABIAcVgAuvf/', 'base64'),
      { 'content-encoding': 'br' },
    ],
  ];
  for (const [body, headers] of bombs) {
    expect(await read({}, body, headers)).toMatchObject({
      cause: 'oversized',
      reason: expect.stringContaining('33554432'),
    });
    expect(opened({}, body, headers).bytes).toBeGreaterThan(2 ** 25);
  }
});

it('takes off one layer, and says so of a second', async () => {
  expect((await read({}, gzipSync(gzipSync(json)))).reason).toContain('compressed inside another layer');
});

it('refuses a second zlib stream, which Node would drop', async () => {
  expect(await read({}, Buffer.concat([deflateSync(json), deflateSync(json)]))).toMatchObject({ cause: 'malformed' });
});

it.each([
  ['zstd', '28b52ffd0458110000'],
  ['bzip2', '425a6839314159265359a1'],
  ['xz', 'fd377a585a000004e6'],
  ['zip', '504b0304140008080800a1'],
  ['LZ4', '04224d186440a7'],
  ['Snappy', 'ff060000734e61507059'],
  ['Snappy', '80017b', { 'content-encoding': 'snappy' }],
])('names %s, which it cannot read', async (name, start, headers = {}) => {
  expect((await read({}, Buffer.from(start, 'hex'), headers)).reason).toContain(
    `compressed with ${name}, which is not`,
  );
});
