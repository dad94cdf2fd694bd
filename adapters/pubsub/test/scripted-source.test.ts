import { systemRuntime } from '@quittance/core';
import { pubsubSource } from 'quittance/pubsub';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failureOf } from '../src/failure.ts';
import { fails, perIdFailure, received, scriptedPubsub, status, subscription } from './scripted-pubsub.ts';

const never = new AbortController().signal;
const ack = (delivery) => ({ action: 'ack', delivery });
const statuses = (results) => results.map((result) => result.status);
const exactlyOnce = { getSubscription: () => ({ enableExactlyOnceDelivery: true, enableMessageOrdering: true }) };
const gives = (...receivedMessages) => ({ pull: () => ({ receivedMessages }) });

async function open(script, options = {}) {
  const server = await scriptedPubsub(script);
  const clock = { now: 0 };
  const source = pubsubSource({ subscription, '~runtime': { ...systemRuntime, now: () => clock.now }, ...options });
  const opened = await source.open(never, { leaseMs: 30_000 });
  onTestFinished(() => opened.close());
  return { ...server, source, opened, clock };
}

describe('with exactly-once delivery', () => {
  test('each id of a failed request gets its own result, and no reason holds an id', async () => {
    const causes = { 'secret-1': 'PERMANENT_FAILURE_INVALID_ACK_ID', 'secret-2': 'TRANSIENT_FAILURE_ACK_ID' };
    const { opened, script } = await open({
      ...exactlyOnce,
      ...gives(received('secret-1'), received('secret-2'), received('secret-3')),
    });
    const deliveries = await opened.receive(3, never);
    script.acknowledge = fails(perIdFailure(status.INVALID_ARGUMENT, causes));
    script.modifyAckDeadline = fails(perIdFailure(status.UNAVAILABLE, causes));
    const results = [...(await opened.extend(deliveries, 1000)), ...(await opened.settle(deliveries.map(ack)))];
    expect(statuses(results)).toEqual(['lost', 'unknown', 'unknown', 'refused', 'unknown', 'unknown']);
    expect(JSON.stringify(results)).not.toContain('secret');
  });

  test.for([
    ['RESOURCE_EXHAUSTED', 'unknown'],
    ['ABORTED', 'unknown'],
    ['INTERNAL', 'unknown'],
    ['UNAVAILABLE', 'unknown'],
    ['PERMISSION_DENIED', 'refused'],
    ['FAILED_PRECONDITION', 'refused'],
    ['INVALID_ARGUMENT', 'refused'],
  ])('an ack that meets %s is %s, after one try', async ([code, expected]) => {
    const { opened, callsOf } = await open({
      ...exactlyOnce,
      ...gives(received('a')),
      acknowledge: fails(status[code]),
    });
    expect(await opened.settle((await opened.receive(1, never)).map(ack))).toEqual([
      { status: expected, reason: code },
    ]);
    expect(callsOf('acknowledge')).toHaveLength(1);
  });

  test('a message that is lost on receipt is left out, and the rest of its key is handed back', async () => {
    const { opened, callsOf } = await open({
      ...exactlyOnce,
      ...gives(received('a1', 'a'), received('b1', 'b'), received('a2', 'a')),
      modifyAckDeadline: fails(perIdFailure(status.INVALID_ARGUMENT, { a1: 'PERMANENT_FAILURE_INVALID_ACK_ID' })),
    });
    expect(await opened.receive(3, never)).toMatchObject([{ id: 'b1' }]);
    expect(callsOf('modifyAckDeadline')).toMatchObject([
      { ackIds: ['a1', 'b1', 'a2'], ackDeadlineSeconds: 30 },
      { ackIds: ['b1', 'a2'], ackDeadlineSeconds: 30 },
      { ackIds: ['a2'], ackDeadlineSeconds: 1 },
    ]);
  });

  test.for([
    ['is turned off', () => ({ enableExactlyOnceDelivery: false })],
    ['can no longer be read', fails(status.PERMISSION_DENIED)],
  ])('acks are no longer confirmed once the setting %s', async ([, getSubscription]) => {
    const { opened, script, clock } = await open({ ...exactlyOnce, ...gives(received('a')) });
    const ackOne = async () => statuses(await opened.settle((await opened.receive(1, never)).map(ack)));
    expect(await ackOne()).toEqual(['confirmed']);
    script.getSubscription = getSubscription;
    clock.now += 60_000;
    expect(await ackOne()).toEqual(['accepted']);
  });

  test('acks above 512 KB go in several requests, in order', async () => {
    const ids = Array.from({ length: 1000 }, (_, index) => String(index).padEnd(1200, '-'));
    const { opened, callsOf } = await open({ ...exactlyOnce, ...gives(...ids.map((id) => received(id))) });
    const results = await opened.settle((await opened.receive(1000, never)).map(ack));
    expect(new Set(statuses(results))).toEqual(new Set(['confirmed']));
    expect(callsOf('acknowledge').flatMap(({ ackIds }) => ackIds)).toEqual(ids);
    for (const { ackIds } of callsOf('acknowledge')) expect(ackIds.join('   ').length).toBeLessThan(510_000);
  });
});

test('without exactly-once delivery, the OK for an expired id proves nothing', async () => {
  const { opened, clock, callsOf } = await open(gives(received('a')));
  const deliveries = await opened.receive(1, never);
  clock.now += 30_000;
  expect(statuses(await opened.extend(deliveries, 1000))).toEqual(['lost']);
  expect(statuses(await opened.settle(deliveries.map(ack)))).toEqual(['refused']);
  expect(callsOf('modifyAckDeadline')).toHaveLength(1);
  expect(callsOf('acknowledge')).toHaveLength(1);
});

test('a message still arrives with its lease when the first request for it gets no verdict', async () => {
  const { opened, script, clock } = await open(gives(received('a')));
  script.modifyAckDeadline = () => {
    script.modifyAckDeadline = undefined;
    return Promise.reject({ code: status.INTERNAL });
  };
  const deliveries = await opened.receive(1, never);
  clock.now += 10_000;
  expect(statuses(await opened.extend(deliveries, 30_000))).toEqual(['extended']);
});

test('leases and delays stay within 600 seconds', async () => {
  const { opened, callsOf } = await open(gives(received('a')));
  const [delivery] = await opened.receive(5000, never);
  await opened.extend([delivery], 3_600_000);
  await opened.settle([{ action: 'release', delivery, delayMs: 1 }]);
  expect(callsOf('pull')).toMatchObject([{ maxMessages: 1000 }]);
  expect(callsOf('modifyAckDeadline').map((call) => call.ackDeadlineSeconds)).toEqual([30, 600, 1]);
});

test('the ordering key is a header too, even where the subscription keeps no order', async () => {
  const { opened } = await open(gives(received('a', 'customer-1')));
  expect(await opened.receive(1, never)).toMatchObject([
    { orderingKey: undefined, headers: [['pubsub:orderingKey', 'customer-1']], varyingHeaders: ['pubsub:orderingKey'] },
  ]);
});

describe('at start', () => {
  /** Every pause is over at once. */
  function hurried() {
    let now = 0;
    const after = (ms, callback) => {
      now += ms;
      return systemRuntime.after(0, callback);
    };
    return { '~runtime': { ...systemRuntime, now: () => now, after } };
  }

  test.for(['UNAVAILABLE', 'DEADLINE_EXCEEDED', 'RESOURCE_EXHAUSTED', 'INTERNAL', 'ABORTED', 'UNKNOWN', 'CANCELLED'])(
    '%s is ridden out, and the settings are read',
    async (code) => {
      const replies = [fails(status[code]), fails(status[code]), exactlyOnce.getSubscription];
      const { opened } = await open({ getSubscription: () => replies.shift()() }, hurried());
      expect(opened.scope).toMatchObject({ ackProves: 'confirmed', ordered: true });
    },
  );

  test('a passing failure of the check that stands in for the settings is ridden out too', async () => {
    const replies = [fails(status.UNAVAILABLE), fails(status.INVALID_ARGUMENT)];
    const script = { getSubscription: fails(status.PERMISSION_DENIED), modifyAckDeadline: () => replies.shift()() };
    expect((await open(script, hurried())).opened.scope.mode).toContain('settings unreadable');
  });

  test('a failure that lasts is reported, and a refusal is not repeated', async () => {
    const { script, callsOf } = await scriptedPubsub({ getSubscription: fails(status.NOT_FOUND) });
    const source = pubsubSource({ subscription, ...hurried() });
    await expect(source.describe()).rejects.toMatchObject({ code: 'SOURCE_NOT_FOUND' });
    expect(callsOf('getSubscription')).toHaveLength(1);
    script.getSubscription = fails(status.UNAVAILABLE);
    await expect(source.describe()).rejects.toMatchObject({ code: 'SOURCE_UNREACHABLE' });
  });

  test.for([
    ['connect ECONNRESET 127.0.0.1:80', false],
    ['Request failed with status code 503', false],
    ['invalid_grant: Invalid JWT Signature.', true],
  ])('a token that could not be had for %s is a refusal: %s', ([cause, refused]) => {
    const details = `Getting metadata from plugin failed with error: ${cause}`;
    expect(failureOf({ code: status.UNKNOWN, details }).refused).toBe(refused);
  });

  test('a deleted topic is a weak link, and takes no message', async () => {
    const { source } = await open({ getSubscription: () => ({ topic: '_deleted-topic_' }) });
    expect((await source.describe()).weakLinks).toContainEqual(expect.objectContaining({ code: 'topic-deleted' }));
    await expect(source.inlet()).rejects.toThrow(/has been deleted/);
  });

  test('a subscriber that may not read the settings consumes, keeps keys in order, and confirms nothing', async () => {
    const { opened, source, script } = await open({
      getSubscription: fails(status.PERMISSION_DENIED),
      modifyAckDeadline: fails(status.INVALID_ARGUMENT),
      ...gives(received('a', 'key')),
    });
    expect((await source.describe()).unknown).toContain('exactly-once delivery: pubsub.subscriptions.get was denied');
    script.modifyAckDeadline = undefined;
    const deliveries = await opened.receive(1, never);
    expect(deliveries).toMatchObject([{ orderingKey: 'key' }]);
    expect(opened.scope).toMatchObject({ ackProves: 'accepted', ordered: false, redeliveryHorizonMs: undefined });
    expect(statuses(await opened.settle(deliveries.map(ack)))).toEqual(['accepted']);
  });

  test.for([
    ['no role', fails(status.PERMISSION_DENIED), 'SOURCE_DENIED', /roles\/pubsub.subscriber/],
    ['refused credentials', fails(status.UNAUTHENTICATED), 'SOURCE_DENIED', /GOOGLE_APPLICATION_CREDENTIALS/],
    ['a detached subscription', () => ({ detached: true }), 'SOURCE_NOT_FOUND', /detached/],
    ['a push subscription', () => ({ pushConfig: { pushEndpoint: 'secret' } }), 'INVALID_OPTION', /is a push sub/],
    ['an export to Bigtable', () => ({ bigtableConfig: { table: 't' } }), 'INVALID_OPTION', /is a Bigtable sub/],
    ['an export', () => ({ bigqueryConfig: { table: 'a.b.c' } }), 'INVALID_OPTION', /is a BigQuery sub/],
  ])('%s gives an error that says what to do', async ([, getSubscription, code, message]) => {
    await expect(open({ getSubscription, modifyAckDeadline: getSubscription })).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });

  test("the horizon is the longer of the subscription's retention and its topic's", async () => {
    const retention = { messageRetentionDuration: { seconds: 600 }, topicMessageRetentionDuration: { seconds: 900 } };
    expect((await open({ getSubscription: () => retention })).opened.scope.redeliveryHorizonMs).toBe(900_000);
  });

  test('the signal ends an opening that gets no answer', async () => {
    const stop = new AbortController();
    await scriptedPubsub({ getSubscription: () => new Promise(() => stop.abort(new Error('stopped'))) });
    await expect(pubsubSource({ subscription }).open(stop.signal, { leaseMs: 1000 })).rejects.toThrow('stopped');
  });
});

describe('a stream', () => {
  const streaming = { pull: 'streaming' };

  test('is limited to the capacity, and opened again under the same id after the server ends it', async () => {
    const { opened, script, callsOf } = await open(
      { streamingPull: (stream) => stream.emit('error', { code: status.UNAVAILABLE }) },
      streaming,
    );
    await expect(opened.receive(8, never)).rejects.toMatchObject({ code: 'SOURCE_UNREACHABLE' });
    script.streamingPull = (stream) => stream.write({ receivedMessages: [received('a')] });
    expect(await opened.receive(1, never)).toMatchObject([{ id: 'a' }]);
    const [first, second] = callsOf('streamingPull');
    expect(first).toMatchObject({
      maxOutstandingMessages: '8',
      streamAckDeadlineSeconds: 30,
      routing: [`subscription=${encodeURIComponent(subscription)}`],
    });
    expect(second).toEqual(first);
  });

  test('is replaced by a wider one when there is more capacity', async () => {
    const streamingPull = (stream) => stream.write({ receivedMessages: [received('a')] });
    const { opened, callsOf } = await open({ streamingPull }, streaming);
    await opened.receive(1, never);
    await opened.receive(4, never);
    expect(callsOf('streamingPull').map((call) => call.maxOutstandingMessages)).toEqual(['1', '4']);
  });

  test('hands back at close what nobody took', async () => {
    const streamingPull = (stream) => stream.write({ receivedMessages: [received('a'), received('b')] });
    const { opened, callsOf } = await open({ streamingPull }, streaming);
    await opened.receive(1, never);
    await opened.close();
    expect(callsOf('modifyAckDeadline').at(-1)).toMatchObject({ ackIds: ['b'], ackDeadlineSeconds: 0 });
  });
});
