import { randomUUID } from 'node:crypto';
import { SQS, SQSClient } from '@aws-sdk/client-sqs';
import { type Delivery, type Subscription, systemRuntime } from '@quittance/core';
import { type SqsSourceOptions, sqsSource } from 'quittance/sqs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { contentHash } from '../../packages/postgres/src/database/stored-message.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { server } from '../servers/index.ts';

const never = new AbortController().signal;
const account = { region: 'us-east-1', credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
const textOf = ({ body }: Delivery) => Buffer.from(body ?? []).toString();
const statuses = (results: Array<{ status: string }>) => results.map(({ status }) => status);

async function ack(subscription: Subscription, ...deliveries: Delivery[]) {
  return statuses(await subscription.settle(deliveries.map((delivery) => ({ action: 'ack', delivery }))));
}

async function take(subscription: Subscription, count: number) {
  const deliveries: Delivery[] = [];
  while (deliveries.length < count) deliveries.push(...(await subscription.receive(count - deliveries.length, never)));
  return deliveries;
}

async function setUp(emulator: string, Attributes: Record<string, string> = {}) {
  const address = await server(emulator);
  const admin = new SQS({ ...account, endpoint: address.url });
  onTestFinished(() => admin.destroy());
  const QueueName = randomUUID() + (Attributes.FifoQueue ? '.fifo' : '');
  const { QueueUrl = '' } = await admin.createQueue({ QueueName, Attributes });
  const source = (options: Partial<SqsSourceOptions> = {}) =>
    sqsSource({
      queueUrl: QueueUrl,
      waitTimeSeconds: 1,
      ...(options.client ? {} : { ...account, endpoint: address.url }),
      ...options,
    });
  async function open(options: Partial<SqsSourceOptions> = {}, leaseMs = 60_000) {
    const subscription = await source(options).open(never, { leaseMs });
    onTestFinished(() => subscription.close());
    return subscription;
  }
  const send = (MessageBody: string, fields = {}) => admin.sendMessage({ QueueUrl, MessageBody, ...fields });
  const backlog = async () => (await source().describe()).backlog;
  return { address, admin, queueUrl: QueueUrl, source, open, send, backlog };
}

const fifo = { FifoQueue: 'true', ContentBasedDeduplication: 'true' };

describe.each(['fauxqs', 'moto'])('on %s', (emulator) => {
  test('a message arrives with its bytes, id, count, time and attributes of every type', async () => {
    const { open, send } = await setUp(emulator);
    const subscription = await open();
    expect(await subscription.receive(10, never)).toEqual([]);
    const { MessageId } = await send('größe €', {
      MessageAttributes: {
        type: { DataType: 'String', StringValue: 'order' },
        amount: { DataType: 'Number', StringValue: '9007199254740993' },
        mark: { DataType: 'Binary', BinaryValue: Uint8Array.of(0, 255) },
      },
    });
    const [delivery] = await take(subscription, 1);
    expect(textOf(delivery)).toBe('größe €');
    expect(delivery).toMatchObject({ id: MessageId, receiveCount: 1, enqueuedAt: expect.any(Date) });
    expect(Object.fromEntries(delivery.headers)).toMatchObject({
      'sqs:DataType:amount': 'Number',
      'sqs:SentTimestamp': String(delivery.enqueuedAt?.getTime()),
      type: 'order',
      amount: '9007199254740993',
      mark: Uint8Array.of(0, 255),
    });
    const asReleased = delivery.headers.filter(([name]) => ['type', 'amount', 'mark'].includes(name));
    expect(contentHash(delivery)).toEqual(contentHash({ id: MessageId, body: delivery.body, headers: asReleased }));
  });

  test('more than one batch is renewed and deleted, with a result for each', async () => {
    const { open, send, backlog } = await setUp(emulator);
    for (let n = 0; n < 23; n++) await send(String(n));
    const subscription = await open();
    const deliveries = await take(subscription, 23);
    expect(await backlog()).toBe(23);
    expect(statuses(await subscription.extend(deliveries, 60_000))).toEqual(Array(23).fill('extended'));
    expect(await ack(subscription, ...deliveries)).toEqual(Array(23).fill('accepted'));
    expect(await backlog()).toBe(0);
  });

  test('a renewed message stays hidden while its neighbour comes back, whose old handle proves nothing', async () => {
    const { open, send } = await setUp(emulator);
    await send('a');
    await send('b');
    const subscription = await open({}, 2000);
    const [kept, dropped] = await take(subscription, 2);
    await subscription.extend([kept], 60_000);
    expect(await take(subscription, 1)).toMatchObject([{ id: dropped.id, receiveCount: 2 }]);
    expect(statuses(await subscription.extend([dropped], 60_000))).toEqual(['lost']);
    expect(statuses(await subscription.settle([{ action: 'release', delivery: dropped, delayMs: 0 }]))).toEqual([
      'refused',
    ]);
    expect(await ack(subscription, kept, dropped)).toEqual(['accepted', 'refused']);
  });

  test('a release brings a message back, after its delay if it has one', async () => {
    const { open, send } = await setUp(emulator);
    await send('a');
    await send('b');
    const subscription = await open();
    const [later, now] = await take(subscription, 2);
    const results = await subscription.settle([
      { action: 'release', delivery: later, delayMs: 600_000 },
      { action: 'reject', delivery: now, reason: 'bad' },
      { action: 'release', delivery: now, delayMs: 0 },
    ]);
    expect(statuses(results)).toEqual(['accepted', 'refused', 'accepted']);
    expect(await subscription.receive(10, never)).toMatchObject([{ id: now.id, receiveCount: 2 }]);
  });

  test('a handle that the server disowns fails alone', async () => {
    const { open, send } = await setUp(emulator);
    await send('a');
    const subscription = await open({ '~runtime': { ...systemRuntime, now: () => 0 } }, 1000);
    const [stale] = await take(subscription, 1);
    await ack(subscription, ...(await take(subscription, 1)));
    await send('b');
    const [live] = await take(subscription, 1);
    expect(statuses(await subscription.extend([stale, live], 60_000))).toEqual(['lost', 'extended']);
  });

  test('a FIFO group is an ordering key, and gives nothing later while one is held', async () => {
    const { open, send } = await setUp(emulator, fifo);
    for (const body of ['1', '2']) await send(body, { MessageGroupId: 'g' });
    const subscription = await open();
    expect(subscription.scope).toMatchObject({ mode: 'fifo', ordered: true });
    const [head] = await take(subscription, 1);
    expect([textOf(head), head.orderingKey]).toEqual(['1', 'g']);
    expect(await subscription.receive(10, never)).toEqual([]);
    await ack(subscription, head);
    expect((await take(subscription, 1)).map(textOf)).toEqual(['2']);
  });

  test.each([7, '7'])('the label and the facts give the retention and a delivery limit of %j', async (limit) => {
    const { settings } = await (await setUp(emulator)).source().describe();
    const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: settings.QueueArn, maxReceiveCount: limit });
    const { open, source } = await setUp(emulator, { RedrivePolicy, MessageRetentionPeriod: '3600' });
    expect((await open()).scope).toMatchObject({
      mode: 'standard',
      region: 'us-east-1',
      client: expect.stringMatching(/^@aws-sdk\/client-sqs 3\.\d+\.\d+$/),
      ackProves: 'accepted',
      deliveryLimit: 7,
      redeliveryHorizonMs: 3_600_000,
      maxReceive: 10,
    });
    expect(await source().describe()).toMatchObject({ deadLetterTarget: settings.QueueArn, unknown: [] });
  });

  test('a queue that does not exist fails to open, naming queueUrl', async () => {
    const { open, queueUrl } = await setUp(emulator);
    await expect(open({ queueUrl: `${queueUrl}-typo` })).rejects.toMatchObject({
      code: 'SOURCE_NOT_FOUND',
      message: expect.stringMatching(/^queueUrl \(.*-typo\)/),
    });
  });
});

test('several messages of one FIFO group arrive in order, and again after they are released together', async () => {
  const { open, send } = await setUp('moto', fifo);
  for (const body of ['1', '2', '3']) await send(body, { MessageGroupId: 'g' });
  const subscription = await open();
  const deliveries = await subscription.receive(10, never);
  expect(deliveries.map(textOf)).toEqual(['1', '2', '3']);
  await subscription.settle(deliveries.map((delivery) => ({ action: 'release', delivery, delayMs: 0 })));
  expect((await take(subscription, 3)).map(textOf)).toEqual(['1', '2', '3']);
});

test('a URL on another host than AWS is its own endpoint, with no warning', async () => {
  const { open, address, queueUrl } = await setUp('moto');
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  await open({ queueUrl: address.url + new URL(queueUrl).pathname, endpoint: undefined });
  expect(warn).not.toHaveBeenCalled();
});

test('a stop lets the open poll return what it finds', async () => {
  const { open, send } = await setUp('fauxqs');
  const subscription = await open({ waitTimeSeconds: 20 });
  const stop = new AbortController();
  const polling = subscription.receive(1, stop.signal);
  stop.abort();
  await send('a');
  expect((await polling).map(textOf)).toEqual(['a']);
  expect(await subscription.receive(1, stop.signal)).toEqual([]);
});

test('a delete whose reply is lost is unknown, and its repeat is accepted', async () => {
  const { open, send, address, backlog } = await setUp('fauxqs');
  const proxy = await faultProxy(address);
  await send('a');
  const subscription = await open({ endpoint: proxy.url });
  const [delivery] = await take(subscription, 1);
  void proxy.dropReply((request) => request.includes('DeleteMessageBatch'));
  expect(await ack(subscription, delivery)).toEqual(['unknown']);
  expect(await backlog()).toBe(0);
  expect(await ack(subscription, delivery)).toEqual(['accepted']);
});

test('an outage fails an open, while an open subscription outlives it', async () => {
  const { open, send, address } = await setUp('fauxqs');
  const proxy = await faultProxy(address);
  const subscription = await open({ endpoint: proxy.url });
  await proxy.refuse();
  await expect(open({ endpoint: proxy.url })).rejects.toThrow(/ECONNREFUSED.*endpoint/);
  await expect(subscription.receive(1, never)).rejects.toMatchObject({ code: 'SOURCE_UNREACHABLE' });
  await proxy.heal();
  await send('a');
  expect((await take(subscription, 1)).map(textOf)).toEqual(['a']);
});

test("every call on the user's client ends on a silent network, and the client is never destroyed", async () => {
  const { open, send, address } = await setUp('fauxqs');
  const proxy = await faultProxy(address);
  const client = new SQSClient({ ...account, endpoint: proxy.url });
  const destroy = vi.spyOn(client, 'destroy');
  await send('a');
  await send('b');
  const subscription = await open({ client });
  const [first, second] = await take(subscription, 2);
  proxy.silence();
  const outcomes = await Promise.all([
    subscription.extend([first], 60_000).then(statuses),
    ack(subscription, second),
    subscription.receive(1, never).catch(({ code }) => code),
    open({ client }).catch(({ code }) => code),
  ]);
  expect(outcomes).toEqual([['unknown'], ['unknown'], 'SOURCE_UNREACHABLE', 'SOURCE_UNREACHABLE']);
  await subscription.close();
  expect(destroy).not.toHaveBeenCalled();
  client.destroy();
});
