import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { foresee } from '../../src/delivery/foresee.ts';
import { shortHash } from '../../src/identify/fingerprint.ts';
import { systemRuntime } from '../../src/ports/runtime.ts';
import { consumerWith } from './read.ts';

const NUMBERS = '{"a":1.000000000000000001, "b":9007199254740993.0, "c":1e21, "d":1e-999, "e":10.50, "f":-0}';
const time = '2025-03-01T12:00:00Z';
const event = (detail) => `{"id":"e","detail-type":"t","source":"s","time":"${time}","version":"0","detail":${detail}}`;
const cloudEvent = (more) => `{"specversion":"1.0","id":"e","source":"/s","type":"t",${more}}`;
const binary = { 'ce-specversion': '1.0', 'ce-id': 'e', 'ce-source': '/s', 'ce-type': 't' };
const record = {
  eventName: 'Put',
  eventTime: time,
  awsRegion: 'r',
  s3: { bucket: { name: 'b' }, object: { key: 'k' } },
};
const notification = { Type: 'Notification', MessageId: 'n', Timestamp: time, Subject: 's', Message: NUMBERS };
const own = { decode: (body) => String(body) };

// Ledgers hold these. Each was computed by the code from before dialects, so none may be changed to make this pass.
it.each([
  ['numbers that a double rounds', '956bdbca2653', {}, NUMBERS],
  ['gzip', '956bdbca2653', {}, gzipSync(NUMBERS)],
  ['gzip with padding after it', '956bdbca2653', {}, Buffer.concat([gzipSync(NUMBERS), Buffer.alloc(4)])],
  ['gzip under another name', '956bdbca2653', {}, gzipSync(NUMBERS), { 'content-encoding': 'br' }],
  ['UTF-8 said to be compressed', '956bdbca2653', {}, NUMBERS, { 'content-encoding': 'br' }],
  [
    'UTF-16 said to be compressed',
    '956bdbca2653',
    {},
    Buffer.from(`\ufeff${NUMBERS}`, 'utf16le'),
    { compression: 'deflate' },
  ],
  ['JSON inside a string', 'd32ca543a8c4', {}, JSON.stringify(NUMBERS)],
  ['a schema beside a payload', 'ac84968be00e', {}, JSON.stringify({ schema: null, payload: NUMBERS })],
  ['a number that is also base64', '03ac674216f3', {}, '1234'],
  ['text that begins like zlib', '9a4c4dba96a5', { codec: 'text' }, 'x^2'],
  ['text that begins like bzip2', '8c1d8cd0ab5a', { codec: 'text' }, 'BZh91AY&SY'],
  ['compressed bytes', '984a2404c945', { codec: 'bytes' }, Buffer.from('eJyrrgUAAXUA+Q==', 'base64')],
  ['SNS', '956bdbca2653', { envelope: 'sns' }, JSON.stringify(notification)],
  ['EventBridge', '956bdbca2653', { envelope: 'eventbridge' }, event(NUMBERS)],
  ['EventBridge as text', 'be1e3b36794a', { envelope: 'eventbridge', codec: 'text' }, event(NUMBERS)],
  ["EventBridge through a user's codec", 'be1e3b36794a', { envelope: 'eventbridge', codec: own }, event(NUMBERS)],
  ['S3', 'e6668c6021e0', { envelope: 's3' }, JSON.stringify({ Records: [record] })],
  ['a CloudEvent', '956bdbca2653', { envelope: 'cloudevents' }, cloudEvent(`"data":${NUMBERS}`)],
  ['a CloudEvent with a string', '8334c554c727', { envelope: 'cloudevents' }, cloudEvent('"data":"42"')],
  ['a CloudEvent with no data', 'e3b0c44298fc', { envelope: 'cloudevents' }, cloudEvent('"subject":"s"')],
  [
    'JSON called text',
    '73475cb40a56',
    { envelope: 'cloudevents' },
    cloudEvent('"datacontenttype":"text/plain","data":"42"'),
  ],
  [
    'binary JSON called text',
    '956bdbca2653',
    { envelope: 'cloudevents' },
    NUMBERS,
    { ...binary, 'content-type': 'text/plain' },
  ],
])('%s keeps its fingerprint', async (_, pinned, options, body, headers = {}) => {
  const reader = { ...consumerWith(options), formerNamesOf: () => [] };
  const [read] = await foresee({ body: Buffer.from(body), headers: Object.entries(headers) }, reader, systemRuntime);
  expect(read.fingerprint.hash.slice(0, 12)).toBe(pinned);
});

it.each([
  ['b87177257b33c37f', {}],
  ['9744a3a45ae533db', { codec: 'text', envelope: 's3' }],
  ['4bb034bcd41a5d8e', { codec: own }],
])('a consumer keeps its share of the contract (%s)', (pinned, options) => {
  expect(shortHash(consumerWith(options).contract)).toBe(pinned);
});
