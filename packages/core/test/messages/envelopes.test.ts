import fc from 'fast-check';
import { route } from 'quittance';
import { describe, expect, it } from 'vitest';
import { unwrap } from '../../src/decode/envelopes/unwrap.ts';
import { Refusal } from '../../src/decode/refusal.ts';
import { openShop } from '../worker/shop.ts';
import { delivered } from './delivered.ts';
import { opened, read } from './read.ts';

const order = { id: 'a', total: 5 };
const time = '2025-03-01T12:00:00.000Z';
const occurredAt = new Date(time);

const notification = (Message, more = {}) => ({
  Type: 'Notification',
  MessageId: 'n-1',
  Timestamp: time,
  Message,
  ...more,
});
const s3Event = (object) => ({
  Records: [{ eventName: 'ObjectCreated:Put', eventTime: time, s3: { bucket: { name: 'in' }, object } }],
});
const scheduled = { version: '0', id: 'e-1', 'detail-type': 'Scheduled Event', source: 'aws.scheduler', time };
const attributes = { specversion: '1.0', id: 'e-1', source: '/shop', type: 'order.placed', time };

describe('SNS', () => {
  it('gives the payload and the attributes that raw delivery gives, and one effect for two copies', async () => {
    const MessageAttributes = { kind: { Type: 'String', Value: 'placed' }, seal: { Type: 'Binary', Value: '/wA=' } };
    const body = notification(JSON.stringify(order), { MessageAttributes });
    const wrapped = await delivered({ envelope: 'sns' }, [body], [body]);
    const raw = await delivered({}, [order, { kind: 'placed', seal: Buffer.from([255, 0]) }]);

    const [{ payload, headers, rawHeaders }] = raw.seen;
    expect(wrapped.seen).toMatchObject([{ payload, headers, id: 'n-1', occurredAt }]);
    expect(wrapped.seen[0].rawHeaders.slice(-2).map(([, value]) => Buffer.from(value))).toEqual(
      rawHeaders.map(([, value]) => Buffer.from(value)),
    );
    expect((await wrapped.shop.inspect('n-1')).deliveries).toHaveLength(2);
  });

  it('keeps every digit of a large id inside', async () => {
    const { payloads } = await delivered({ envelope: 'sns' }, [notification('{"id":9007199254740993}')]);
    expect(payloads).toEqual([{ id: '9007199254740993' }]);
  });

  it('opens the envelope again after a redrive', async () => {
    let ready = false;
    const key = (_, { id }) => (ready ? id : undefined);
    const { shop, seen } = await delivered({ envelope: 'sns', key }, [notification('5', { Subject: 'placed' })]);
    ready = true;
    await shop.ledger.redriveAll({}, { by: 'ann', reason: 'mended' });
    await expect
      .poll(() => seen)
      .toMatchObject([{ payload: 5, id: 'n-1', occurredAt, headers: { 'sns-Subject': 'placed' } }]);
  });
});

it('reads an EventBridge event', async () => {
  const event = { id: 'e-1', 'detail-type': 'Order Placed', source: 'shop', time, detail: order };
  expect((await delivered({ envelope: 'eventbridge' }, [event])).seen).toMatchObject([
    { payload: order, id: 'e-1', occurredAt, headers: { 'detail-type': 'Order Placed', source: 'shop' } },
  ]);
});

it('gives an S3 event the same id directly and through SNS, and each write of a key its own', async () => {
  const [first, second] = ['0A', '0B'].map((sequencer) => s3Event({ key: 'my+caf%C3%A9%2B.csv', size: 3, sequencer }));
  const direct = await delivered({ envelope: 's3' }, [first], [first], [second]);
  const fanned = await delivered({ envelope: ['sns', 's3'] }, [notification(JSON.stringify(first))]);

  expect(direct.payloads).toMatchObject([{ bucket: 'in', key: 'my café+.csv', size: 3 }, { sequencer: '0B' }]);
  // SHA-256 of ["ObjectCreated:Put","in","my café+.csv",null,"0A"]. Stored keys rest on it.
  const id = '70c2907249c3eb23270005b38f5f421adc633434f76ddcef76551dd3253dfd9f';
  expect([direct.seen[0], fanned.seen[0]]).toMatchObject([
    { id, occurredAt },
    { id, occurredAt },
  ]);
});

it('takes a CloudEvent in any mode and binding for the same operation, and another source for another', async () => {
  const binary = (prefix) => [
    order,
    Object.fromEntries(Object.entries(attributes).map(([name, value]) => [prefix + name, value])),
  ];
  const { seen, refused } = await delivered(
    { envelope: 'cloudevents' },
    [{ ...attributes, data: order }],
    [{ ...attributes, data_base64: btoa(JSON.stringify(order)) }],
    ...['ce-', 'ce_', 'cloudEvents:', 'cloudEvents_'].map(binary),
    [
      { ...attributes, data: order },
      { ...binary('ce_')[1], 'content-type': 'application/cloudevents+json' },
    ],
    [{ ...attributes, source: '/till', data: order }],
  );
  expect(refused).toEqual([]);
  expect(seen).toMatchObject([
    { payload: order, id: '/shop e-1', occurredAt, headers: { 'ce-type': 'order.placed' } },
    { id: '/till e-1' },
  ]);
});

describe('every field of an envelope', () => {
  const inHeaders = (prefix) =>
    Object.fromEntries(Object.entries(attributes).map(([name, value]) => [prefix + name, value]));
  const [record] = s3Event({ key: 'k' }).Records;

  it.each([
    [
      'sns',
      [notification('{}', { Subject: 'placed', TopicArn: 'arn:t', SequenceNumber: '7', Absent: null })],
      { 'sns-Subject': 'placed', 'sns-TopicArn': 'arn:t', 'sns-SequenceNumber': '7', 'sns-MessageId': 'n-1' },
    ],
    [
      'eventbridge',
      [{ ...scheduled, resources: ['arn:a', 'arn:b'], 'replay-name': 'again', detail: {} }],
      { 'eventbridge-resources': '["arn:a","arn:b"]', 'eventbridge-replay-name': 'again', 'eventbridge-version': '0' },
    ],
    [
      's3',
      [{ Records: [{ ...record, userIdentity: { principalId: 'p' }, s3: { ...record.s3, configurationId: 'c' } }] }],
      { 's3-userIdentity': '{"principalId":"p"}', 's3-configurationId': 'c', 's3-bucket': '{"name":"in"}' },
    ],
    ['cloudevents', [{ ...attributes, rank: 7, tags: { a: 1 } }], { 'ce-rank': '7', 'ce-tags': '{"a":1}' }],
    ['cloudevents', [order, { ...inHeaders('ce-'), 'Content-Type': 'a/json' }], { 'ce-datacontenttype': 'a/json' }],
    [
      'cloudevents',
      [order, { ...inHeaders('ce_'), ce_datacontenttype: 'b/json', 'content-type': 'a/json' }],
      { 'ce-datacontenttype': 'b/json' },
    ],
    [
      'cloudevents',
      [order, { ...inHeaders('cloudEvents_'), 'amqp-content-type': 'a/json' }],
      { 'ce-datacontenttype': 'a/json' },
    ],
  ])('of %s is a header (%#)', (envelope, message, headers) => {
    expect(opened({ envelope }, ...message).info.headers).toMatchObject(headers);
  });

  it('leaves alone the headers that a handler read before, and those of an outer envelope', () => {
    const MessageAttributes = { id: { Type: 'String', Value: 'ours' } };
    const body = notification(JSON.stringify({ ...scheduled, detail: {} }), { MessageAttributes });
    const { headers } = opened({ envelope: ['sns', 'eventbridge'] }, body).info;
    expect(headers).toMatchObject({ id: 'ours', 'sns-MessageId': 'n-1', 'eventbridge-id': 'e-1' });
    expect(Object.keys(headers).filter((name) => /^version|Message$|detail$/.test(name))).toEqual([]);
  });

  it('reaches a route, also when a dead letter is sent back', async () => {
    const shop = await openShop();
    const routed = (type) =>
      route({ by: { header: 'sns-Subject' }, to: { [type]: shop.handler() }, otherwise: 'dead-letter' });
    const deadLetter = { publisher: shop.broker.publisher(), destination: 'dead' };
    shop.send(notification(JSON.stringify(order), { Subject: 'placed' }));
    await shop.start(routed('paid'), { envelope: 'sns', deadLetter });
    await shop.drained();
    await shop.start(routed('placed'), { envelope: 'sns', source: shop.broker.source('dead') });
    await expect.poll(shop.rows).toEqual(['a']);
  });
});

it("reads the detail that EventBridge's Scheduler sends as a string", async () => {
  expect(await read({ envelope: 'eventbridge' }, { ...scheduled, detail: '{}' })).toEqual({});
  expect(await read({ envelope: 'eventbridge' }, { ...scheduled, detail: JSON.stringify(order) })).toEqual(order);
});

it('gives the data of a CloudEvent as a string where its type is text, in any mode', async () => {
  const binary = Object.fromEntries(Object.entries(attributes).map(([name, value]) => [`ce-${name}`, value]));
  const consumer = { envelope: 'cloudevents' };
  for (const type of ['text/plain', 'text/csv; charset=utf-8', 'application/xml']) {
    const typed = { ...attributes, datacontenttype: type };
    expect(await read(consumer, { ...typed, data: 'né 1' })).toBe('né 1');
    expect(await read(consumer, { ...typed, data_base64: Buffer.from('né 1').toString('base64') })).toBe('né 1');
    expect(await read(consumer, 'né 1', { ...binary, 'content-type': type })).toBe('né 1');
  }
  expect(await read(consumer, 'né 1', { ...binary, 'content-type': 'text/json' })).toMatchObject({
    cause: 'malformed',
  });
});

it.each([
  ['a list', 's3', (shop) => shop.handler({ key: (_, { id }) => id })],
  [
    'a route',
    ['sns', 's3'],
    (shop) =>
      route({
        by: 'eventName',
        to: { 'ObjectCreated:Put': shop.handler({ key: (_, { id }) => id }) },
        otherwise: 'dead-letter',
      }),
  ],
])("skips S3's test event on record, past %s", async (_, envelope, handlerOf) => {
  const shop = await openShop();
  const test = { Service: 'Amazon S3', Event: 's3:TestEvent', Time: time, Bucket: 'in', RequestId: 'R1', HostId: 'h' };
  for (const body of [test, s3Event({ key: 'k' })])
    shop.send(envelope === 's3' ? body : notification(JSON.stringify(body)));
  await shop.start(handlerOf(shop), { envelope });
  await shop.drained();
  expect([(await shop.rows()).length, await shop.causes()]).toEqual([1, []]);
  expect((await shop.inspect('R1', 's3-test-event')).effect).toMatchObject({
    skipped: expect.stringContaining('test'),
  });
});

it.each([
  ['sns', [order], /With raw message delivery, leave envelope out/],
  ['sns', [notification('{}', { Timestamp: '2025-03-01 12:00' })], /Timestamp is not a time with an offset/],
  ['eventbridge', [order], /not an EventBridge event: it has no detail-type/],
  ['s3', [{ Records: [...s3Event({}).Records, {}] }], /exactly one of Records/],
  ['cloudevents', [[attributes]], /it is a batch/],
  ['cloudevents', [[attributes], { 'content-type': 'application/cloudevents-batch+json' }], /it is a batch/],
  ['eventbridge', [{ ...scheduled, detail: '{' }], /not valid JSON/],
  ['cloudevents', [{ ...attributes, data: 1, data_base64: 'AA==' }], /both data and data_base64/],
  ['cloudevents', [order, { 'ce-id': 'x', ce_id: 'y' }], /one attribute two values/],
])('refuses what is no %s envelope, and says why (%#)', async (envelope, message, reason) => {
  expect(await read({ envelope }, ...message)).toMatchObject({
    cause: 'malformed',
    reason: expect.stringMatching(reason),
  });
});

it('opens or refuses an envelope whatever one of its fields holds', () => {
  const whole = { ...notification('{}'), ...attributes, ...s3Event({ key: 'k' }), 'detail-type': 't', detail: {} };
  const field = fc.constantFrom(...Object.keys(whole), 'MessageAttributes', 'data', 'data_base64', 'datacontenttype');
  const name = fc.constantFrom('sns', 'eventbridge', 's3', 'cloudevents');
  const property = fc.property(name, field, fc.jsonValue(), (envelope, changed, value) => {
    const body = Buffer.from(JSON.stringify({ ...whole, [changed]: value }));
    const { content, info } = unwrap([envelope], body, { id: '', rawHeaders: [] }, {});
    expect(content instanceof Refusal ? content.reason : info.id).not.toMatch(/^$|cannot be read/);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
