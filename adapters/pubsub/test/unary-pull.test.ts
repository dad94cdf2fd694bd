// The emulator is never asked to wait for a message, so these replies of the service are scripted.
import { systemRuntime } from '@quittance/core';
import { expect, onTestFinished, test } from 'vitest';
import { subscriberAt } from '../src/connection.ts';
import { routeOf } from '../src/route.ts';
import { UnaryPull } from '../src/unary-pull.ts';
import { fails, received, scriptedPubsub, status, subscription } from './scripted-pubsub.ts';

const never = new AbortController().signal;
const timesOut = fails(status.DEADLINE_EXCEEDED);
const one = () => ({ receivedMessages: [received('a')] });
const none = () => ({});

async function setUp(...replies) {
  const { callsOf } = await scriptedPubsub({ pull: (request, call) => replies.shift()(request, call) });
  const subscriber = subscriberAt(routeOf({ projectId: 'shop' }));
  onTestFinished(() => subscriber.close());
  const clock = { now: 0 };
  const pull = new UnaryPull(subscriber, subscription, { ...systemRuntime, now: () => clock.now }, { emulator: false });
  return { pull, clock, immediate: () => callsOf('pull').map((call) => call.returnImmediately) };
}

test('a pull is routed by its subscription, and has most of the 30 seconds of a receive', async () => {
  const seen = {};
  const { pull } = await setUp((_, call) => {
    Object.assign(seen, { ms: call.getDeadline() - Date.now(), routing: call.metadata.get('x-goog-request-params') });
    return one();
  });
  expect(await pull.take(1, never)).toHaveLength(1);
  expect(seen.ms).toBeGreaterThan(20_000);
  expect(seen.routing).toEqual([`subscription=${encodeURIComponent(subscription)}`]);
});

test('after a pull that runs out its time, pulls ask for an answer at once until one is empty', async () => {
  const { pull, immediate } = await setUp(timesOut, one, none, none);
  const counts = [];
  for (const _ of [1, 2, 3, 4]) counts.push((await pull.take(1, never)).length);
  expect(counts).toEqual([0, 1, 0, 0]);
  expect(immediate()).toEqual([false, true, true, false]);
});

test('if that one runs out its time too, the subscription is not taken for empty', async () => {
  const { pull } = await setUp(timesOut, timesOut);
  await pull.take(1, never);
  await expect(pull.take(1, never)).rejects.toThrow(/DEADLINE_EXCEEDED.*streaming/);
});

test('a stop waits for a young pull, and returns what it brings', async () => {
  const stop = new AbortController();
  const { pull } = await setUp(() => {
    stop.abort();
    return one();
  });
  expect(await pull.take(1, stop.signal)).toHaveLength(1);
});

test.for(['signal', 'close'])('an old pull is cancelled at the server by %s', async (way) => {
  const stop = new AbortController();
  let cancelled = false;
  const { pull, clock } = await setUp((_, call) => {
    call.on('cancelled', () => {
      cancelled = true;
    });
    clock.now += 5_000;
    if (way === 'signal') stop.abort();
    else void pull.close();
    return new Promise(() => {});
  });
  expect(await pull.take(1, stop.signal)).toEqual([]);
  await expect.poll(() => cancelled).toBe(true);
});
