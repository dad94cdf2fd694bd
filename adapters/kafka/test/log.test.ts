// These bytes are built here because the local broker does not write them on demand.

import crc32c from 'crc-32/crc32c.js';
import snappy from 'snappyjs';
import { expect, test } from 'vitest';
import { keyText } from '../src/consume/delivery.ts';
import { readBatches } from '../src/log/batches.ts';
import { decompress } from '../src/log/codecs.ts';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

function batch({ base, span = 1, format = 2, records = [] }) {
  const bytes = Buffer.concat([Buffer.alloc(61), ...records]);
  bytes.writeBigInt64BE(base, 0);
  bytes.writeInt32BE(bytes.length - 12, 8);
  bytes.writeInt8(format, 16);
  bytes.writeInt32BE(span - 1, 23);
  bytes.writeInt32BE(records.length, 57);
  bytes.writeInt32BE(crc32c.buf(bytes.subarray(21)), 17);
  return bytes;
}

/** No key, the value "v", and a header "h" whose value is null. */
const record = hex('14 00 00 00 01 02 76 02 02 68 01');
const read = (...batches) => [...readBatches({ aborted: [], batches: Buffer.concat(batches) }, 0n, 1_000)];

test('a batch that compaction has emptied moves the position past it', () => {
  expect(read(batch({ base: 3n, span: 4 }))).toEqual([{ records: [], next: 7n }]);
});

test('a last batch that was cut short is left for the next fetch, wherever the cut falls', () => {
  const last = batch({ base: 1n, records: [record] });
  for (let length = 0; length < last.length; length++) {
    expect(read(batch({ base: 0n }), last.subarray(0, length)).map(({ next }) => next)).toEqual([1n]);
  }
});

test('offsets past 2^53 keep every digit, and a null header value is empty', () => {
  const base = 2n ** 60n + 1n;

  expect(read(batch({ base, records: [record] }))[0].records).toMatchObject([
    { offset: base, key: null, body: Buffer.from('v'), headers: [['h', Buffer.alloc(0)]] },
  ]);
});

test('a damaged record or an older format is an error, and is never skipped', () => {
  expect(() => read(batch({ base: 0n, records: [record.subarray(0, 5)] }))).toThrow(/ends too soon/);
  expect(() => read(batch({ base: 0n, format: 1 }))).toThrow(/predates/);
});

test('a batch with any bit wrong in its length, format, checksum or content is an error', () => {
  const sound = batch({ base: 0n, records: [record] });
  const isLeaderEpoch = (at) => at >= 12 && at < 16;
  for (let bit = 8 * 8; bit < sound.length * 8; bit++) {
    const damaged = Buffer.from(sound);
    damaged[bit >> 3] ^= 1 << (bit % 8);
    if (!isLeaderEpoch(bit >> 3)) expect(() => read(damaged), `bit ${bit}`).toThrow();
  }
});

test('a base offset, which no checksum covers, is an error where it overlaps the next batch', () => {
  expect(() => read(batch({ base: 8n }), batch({ base: 1n }))).toThrow(/overlap/);
});

test('snappy with no framing is read', () => {
  const content = Buffer.from('abc'.repeat(100));

  expect(decompress(2, snappy.compress(content), 1_000)).toEqual(content);
});

test('an LZ4 frame with a content size, checksums and linked blocks is read', () => {
  const header = '04224d18 58 40 0900000000000000 00';
  const [stored, linked] = ['02000080 6162 00000000', '05000000 02 0200 10 63 00000000'];

  expect(String(decompress(3, hex(`${header} ${stored} ${linked} 00000000`), 1_000))).toBe('ababababc');
  expect(() => decompress(3, hex(`${header} ${linked} 00000000`), 1_000)).toThrow(/outside the data/);
});

test('keys that differ never share an ordering key', () => {
  const keys = [hex('ff'), hex('fe'), hex('00'), hex(''), Buffer.from('base64:/w=='), Buffer.from('\ufffd')];

  expect(new Set(keys.map(keyText)).size).toBe(keys.length);
});
