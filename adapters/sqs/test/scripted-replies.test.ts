// The emulators check no credentials, never throttle or damage a reply, and take expired handles. These replies are
// scripted from the SQS API reference and from errors that others have recorded.
import { inspect } from 'node:util';
import { systemRuntime } from '@quittance/core';
import { type SqsSourceOptions, sqsSource } from 'quittance/sqs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { failure, message, type Script, scriptedSqs, succeed } from './scripted-sqs.ts';

const never = new AbortController().signal;
const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
const EXPIRED = 'Value c0nfidential for parameter ReceiptHandle is invalid. Reason: The receipt handle has expired.';

async function setUp(script: Script, { name = 'q', ...options }: Partial<SqsSourceOptions> & { name?: string } = {}) {
  const sqs = await scriptedSqs(script);
  const clock = { now: 0 };
  // Every pause is over at once.
  const after = (ms: number, callback: () => void) => {
    clock.now += ms;
    queueMicrotask(callback);
    return () => {};
  };
  const source = sqsSource({
    queueUrl: `http://sqs.eu-north-1.localhost/123456789012/${name}`,
    endpoint: sqs.endpoint,
    credentials,
    '~runtime': { ...systemRuntime, now: () => clock.now, after },
    ...options,
  });
  async function open() {
    const subscription = await source.open(never, { leaseMs: 30_000 });
    onTestFinished(() => subscription.close());
    return subscription;
  }
  async function holding() {
    const subscription = await open();
    const [delivery] = await subscription.receive(10, never);
    return { subscription, delivery };
  }
  return { ...sqs, clock, source, open, holding };
}

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

describe('opening', () => {
  test('signs for the region in the URL', async () => {
    const { open, callsTo } = await setUp({});
    expect((await open()).scope.region).toBe('eu-north-1');
    expect(callsTo('GetQueueAttributes')[0].authorization).toContain('/eu-north-1/sqs/');
  });

  test.each(['AccessDeniedException', 'QueueDoesNotExist'])(
    'goes on when only the attributes give %s',
    async (code) => {
      const { source, holding } = await setUp({
        GetQueueAttributes: () => failure(code, 403),
        ChangeMessageVisibilityBatch: () => ({
          Failed: [{ Id: '0', Code: 'ReceiptHandleIsInvalid', SenderFault: true }],
        }),
      });
      const { subscription, delivery } = await holding();
      expect(delivery.id).toBe('id-a');
      expect(subscription.scope).toMatchObject({ deliveryLimit: undefined, redeliveryHorizonMs: undefined });
      expect((await source.describe()).unknown).toContainEqual(expect.stringMatching(/^retentionMs: .* was denied/));
    },
  );

  test.each([
    ['InvalidClientTokenId', 'SOURCE_DENIED', /Check credentials/],
    ['UnrecognizedClientException', 'SOURCE_DENIED', /Check credentials/],
    ['InvalidSignatureException', 'SOURCE_DENIED', /Check credentials/],
    ['AccessDenied', 'SOURCE_DENIED', /sqs:ChangeMessageVisibility on queueUrl/],
    ['AWS.SimpleQueueService.NonExistentQueue', 'SOURCE_NOT_FOUND', /^queueUrl/],
  ])('fails on %s, naming the setting', async (awsCode, code, text) => {
    const refuse = () => failure(awsCode, 403);
    const { open } = await setUp({ GetQueueAttributes: refuse, ChangeMessageVisibilityBatch: refuse });
    const error = await open().catch((thrown) => thrown);
    expect(error).toMatchObject({ code, message: expect.stringMatching(text) });
    expect(inspect(error)).not.toContain('c0nfidential');
  });

  test.each([
    ['ServiceUnavailable', 503],
    ['RequestThrottled', 403],
    ['OverLimit', 403],
  ])('rides out %s, even with a client that repeats nothing', async (code, status) => {
    const replies = [...Array(4).fill(failure(code, status)), { Attributes: { MessageRetentionPeriod: '60' } }];
    const { open } = await setUp({ GetQueueAttributes: () => replies.shift() }, { maxAttempts: 1 });
    expect((await open()).scope.redeliveryHorizonMs).toBe(60_000);
  });

  test('fails on a server that is not SQS', async () => {
    const { open } = await setUp({ GetQueueAttributes: () => ({}) });
    await expect(open()).rejects.toThrow(/queueUrl.*not that of a queue/);
  });

  test('gives up on a credential provider that never answers', async () => {
    const { open, clock } = await setUp({}, { credentials: () => new Promise(() => {}) });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const opening = open().catch((error) => error);
    await vi.advanceTimersByTimeAsync(1);
    clock.now += 10_000;
    await vi.advanceTimersByTimeAsync(10_000);
    expect(await opening).toMatchObject({ code: 'SOURCE_UNREACHABLE', message: expect.stringMatching(/no answer/) });
  });

  test('reports a redrive policy that cannot be read as unknown', async () => {
    const { source } = await setUp({ GetQueueAttributes: () => ({ Attributes: { RedrivePolicy: '{' } }) });
    expect((await source.describe()).unknown).toContainEqual(expect.stringMatching(/^deliveryLimit/));
  });
});

describe('receiving', () => {
  test('a FIFO poll that got no answer is repeated under its id, while its lease lasts and its messages fit', async () => {
    const lost = failure('InternalError', 500);
    const replies = [lost, {}, {}, {}, lost, {}];
    const { open, callsTo, clock } = await setUp({ ReceiveMessage: () => replies.shift() ?? {} }, { name: 'q.fifo' });
    const subscription = await open();
    for (const capacity of [5, 4, 10, 10, 10]) await subscription.receive(capacity, never).catch(() => {});
    clock.now += 35_000;
    await subscription.receive(10, never);
    const requests = callsTo('ReceiveMessage').map(({ request }) => request);
    const ids = requests.map((request) => request.ReceiveRequestAttemptId);
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 0, 3, 4, 5]);
    expect(requests[2].MaxNumberOfMessages).toBe(5);
  });

  test('a reply that is 25 seconds late is still taken', async () => {
    const [asked, answer] = [gate(), gate()];
    const { open } = await setUp({
      async ReceiveMessage() {
        asked.open();
        await answer.opened;
        return { Messages: [message('a')] };
      },
    });
    const subscription = await open();
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const receiving = subscription.receive(1, never);
    await asked.opened;
    await vi.advanceTimersByTimeAsync(25_000);
    answer.open();
    expect(await receiving).toMatchObject([{ id: 'id-a' }]);
  });

  test.each([
    ['OverLimit', 'SOURCE_UNREACHABLE'],
    ['RequestThrottled', 'SOURCE_UNREACHABLE'],
    ['KmsThrottled', 'SOURCE_UNREACHABLE'],
    ['KmsAccessDenied', 'SOURCE_DENIED'],
  ])('%s with HTTP 403 is %s, and is not retried', async (awsCode, code) => {
    const { holding, callsTo } = await setUp({ ReceiveMessage: () => failure(awsCode, 403) });
    await expect(holding()).rejects.toMatchObject({ code });
    expect(callsTo('ReceiveMessage')).toHaveLength(1);
  });

  test.each([
    ['q', ['id-a', 'id-c', 'id-d']],
    ['q.fifo', ['id-a', 'id-d']],
  ])('on %s a wrong MD5 holds back only what it must, and is reported', async (name, ids) => {
    const inGroup = (MessageGroupId: string) => ({ Attributes: { MessageGroupId } });
    const Messages = [
      message('a', inGroup('g')),
      message('b', { ...inGroup('g'), MD5OfBody: '0' }),
      message('c', inGroup('g')),
      message('d', inGroup('h')),
    ];
    const subscription = await (await setUp({ ReceiveMessage: () => ({ Messages }) }, { name })).open();
    expect((await subscription.receive(10, never)).map(({ id }) => id)).toEqual(ids);
    await expect(subscription.receive(10, never)).rejects.toThrow(/MD5.*id-b/);
    expect(await subscription.receive(10, never)).toHaveLength(ids.length);
  });

  test('each FIFO poll has its own attempt id, and a lease that allows for the wait', async () => {
    const { open, callsTo } = await setUp({}, { name: 'q.fifo' });
    const subscription = await open();
    await subscription.receive(99, never);
    await subscription.receive(99, never);
    const [first, second] = callsTo('ReceiveMessage').map(({ request }) => request);
    expect(first).toMatchObject({ MaxNumberOfMessages: 10, WaitTimeSeconds: 5, VisibilityTimeout: 35 });
    expect(first.ReceiveRequestAttemptId).not.toBe(second.ReceiveRequestAttemptId);
  });
});

describe('settling and renewing', () => {
  test.each([
    [{ Code: 'InvalidParameterValue', Message: EXPIRED, SenderFault: true }, 'refused', 'lost'],
    [{ Code: 'InvalidParameterValueException', Message: EXPIRED, SenderFault: true }, 'refused', 'lost'],
    [{ Code: 'AWS.SimpleQueueService.MessageNotInflight', SenderFault: true }, 'refused', 'lost'],
    [{ Code: 'InvalidParameterValue', Message: 'beyond the limit', SenderFault: true }, 'refused', 'unknown'],
    [{ Code: 'InternalError', Message: 'c0nfidential', SenderFault: false }, 'unknown', 'unknown'],
    [{ Id: 'other', Code: 'InternalError', SenderFault: true }, 'unknown', 'unknown'],
  ])('a failed entry inside HTTP 200 is its own result (%#)', async (entry, acked, extended) => {
    const reply = () => ({ Successful: [{ Id: '1' }], Failed: [{ Id: '0', ...entry }] });
    const { open } = await setUp({
      ReceiveMessage: () => ({ Messages: [message('a'), message('a')] }),
      DeleteMessageBatch: reply,
      ChangeMessageVisibilityBatch: reply,
    });
    const subscription = await open();
    const deliveries = await subscription.receive(10, never);
    const renewals = await subscription.extend(deliveries, 30_000);
    const acks = await subscription.settle(deliveries.map((delivery) => ({ action: 'ack', delivery })));
    expect(renewals).toMatchObject([{ status: extended }, { status: 'extended' }]);
    expect(acks).toMatchObject([{ status: acked }, { status: 'accepted' }]);
    expect(inspect([deliveries, renewals, acks], { depth: null })).not.toContain('c0nfidential');
  });

  test.each([
    ['RequestThrottled', 403, 'unknown'],
    ['InternalError', 500, 'unknown'],
    ['ExpiredToken', 403, 'unknown'],
    ['AccessDenied', 403, 'refused'],
  ])('a delete that fails with %s (%i) is %s', async (code, httpStatus, status) => {
    const { holding } = await setUp({ DeleteMessageBatch: () => failure(code, httpStatus) });
    const { subscription, delivery } = await holding();
    expect(await subscription.settle([{ action: 'ack', delivery }])).toMatchObject([{ status }]);
  });

  test('a success that arrives after the lease has ended proves nothing', async () => {
    const late: Script[string] = (request) => {
      clock.now += 35_000;
      return succeed(request);
    };
    const { holding, clock } = await setUp({ DeleteMessageBatch: late, ChangeMessageVisibilityBatch: late });
    const first = await holding();
    expect(await first.subscription.extend([first.delivery], 60_000)).toMatchObject([{ status: 'lost' }]);
    const { subscription, delivery } = await holding();
    expect(await subscription.settle([{ action: 'ack', delivery }])).toMatchObject([{ status: 'refused' }]);
  });

  test('a renewal with no verdict may have shortened the lease', async () => {
    const { holding, clock } = await setUp({ ChangeMessageVisibilityBatch: () => failure('InternalError', 500) });
    const { subscription, delivery } = await holding();
    await subscription.extend([delivery], 10_000);
    clock.now = 10_000;
    expect(await subscription.settle([{ action: 'ack', delivery }])).toMatchObject([{ status: 'refused' }]);
  });

  test('a release waits for a renewal on its way, and none follows it', async () => {
    const renewal = gate();
    const landed: unknown[] = [];
    const { holding } = await setUp({
      async ChangeMessageVisibilityBatch(request) {
        const seconds = request.Entries[0].VisibilityTimeout;
        if (seconds === 30) await renewal.opened;
        landed.push(seconds);
        return succeed(request);
      },
    });
    const { subscription, delivery } = await holding();
    void subscription.extend([delivery], 30_000);
    const released = subscription.settle([{ action: 'release', delivery, delayMs: 1500 }]);
    await subscription.receive(1, never);
    await subscription.receive(1, never);
    renewal.open();
    await released;
    await subscription.extend([delivery], 30_000);
    expect(landed).toEqual([30, 2]);
  });

  test('closing lets a delete on its way finish', async () => {
    const reply = gate();
    const { holding, callsTo } = await setUp({
      DeleteMessageBatch: (request) => reply.opened.then(() => succeed(request)),
    });
    const { subscription, delivery } = await holding();
    const acked = subscription.settle([{ action: 'ack', delivery }]);
    await expect.poll(() => callsTo('DeleteMessageBatch')).toHaveLength(1);
    const closed = subscription.close();
    reply.open();
    await closed;
    expect(await acked).toEqual([{ status: 'accepted' }]);
  });

  test('a delete does not queue behind 60 polls that never end', async () => {
    const { holding, callsTo } = await setUp({
      ReceiveMessage: ({ MaxNumberOfMessages }) =>
        MaxNumberOfMessages === 10 ? { Messages: [message('a')] } : new Promise(() => {}),
    });
    const { subscription, delivery } = await holding();
    const polls = Array.from({ length: 60 }, () => subscription.receive(1, never));
    await expect.poll(() => callsTo('ReceiveMessage').length).toBe(61);
    expect(await subscription.settle([{ action: 'ack', delivery }])).toEqual([{ status: 'accepted' }]);
    await subscription.close();
    expect((await Promise.all(polls)).flat()).toEqual([]);
  });
});
