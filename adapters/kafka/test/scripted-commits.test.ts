// The cluster here is a scripted stand-in on a virtual clock, and no Kafka server.

import { describe, expect, test } from 'vitest';
import {
  ack,
  advance,
  finished,
  HEARTBEAT_MS,
  idsOf,
  loseReply,
  receive,
  refuse,
  SESSION_MS,
  scriptedKafka,
  silence,
  statusesOf,
} from './scripted-kafka.ts';

async function holding(lengths = [3]) {
  const kafka = scriptedKafka(lengths);
  const subscription = await kafka.open();
  const deliveries = (await receive(subscription)).toSorted((a, b) => a.id.localeCompare(b.id));
  return { kafka, subscription, deliveries };
}

describe('the commit point', () => {
  test('stops at the first unfinished record, and the acks behind it wait', async () => {
    const { kafka, subscription, deliveries } = await holding();

    const acks = await ack(subscription, deliveries[0], deliveries[2]);
    await advance(3 * HEARTBEAT_MS);
    expect([kafka.committed, statusesOf(acks)]).toEqual([[1], ['confirmed', 'deferred']]);

    const last = await ack(subscription, deliveries[1]);
    expect([kafka.committed, statusesOf(acks, last)]).toEqual([[3], ['confirmed', 'confirmed', 'confirmed']]);
  });

  test('does not pass a released record, which comes again', async () => {
    const { kafka, subscription, deliveries } = await holding();

    await subscription.settle([{ action: 'release', delivery: deliveries[0], delayMs: 0 }]);
    await ack(subscription, deliveries[1], deliveries[2]);

    expect(kafka.committed).toEqual([0]);
    expect(idsOf(await receive(subscription))).toEqual(['orders:0:0']);
  });

  test('of one partition does not wait for another', async () => {
    const { kafka, subscription, deliveries } = await holding([1, 1]);

    expect(statusesOf(await ack(subscription, deliveries[1]))).toEqual(['confirmed']);
    expect(kafka.committed).toEqual([0, 1]);
  });

  test('a slow commit confirms nothing early, and no later commit overtakes it', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.next('commit', (carryOut) => new Promise((resolve) => setTimeout(resolve, 500)).then(carryOut));

    const acks = [await ack(subscription, deliveries[0]), await ack(subscription, deliveries[1])];
    expect(statusesOf(...acks)).toEqual(['deferred', 'deferred']);

    await advance(500);
    expect([kafka.committed, statusesOf(...acks)]).toEqual([[2], ['confirmed', 'confirmed']]);
  });
});

describe('when the generation changes', () => {
  test('a commit that is the first to hear of it is refused, and is never sent under the new generation', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.generation++;

    const acks = await ack(subscription, deliveries[0]);

    expect(acks).toMatchObject([{ status: 'refused', reason: expect.stringContaining('ILLEGAL_GENERATION') }]);
    expect(deliveries[1].lost.aborted).toBe(true);
    await advance(SESSION_MS);
    expect(kafka.committed).toEqual([undefined]);
    expect(await receive(subscription)).toHaveLength(3);
  });

  test('a late ack is refused, even though the member has the same partition again', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.rebalancing = true;
    await advance(HEARTBEAT_MS);
    expect(idsOf(await receive(subscription))).toEqual(idsOf(deliveries));

    expect(statusesOf(await ack(subscription, ...deliveries))).toEqual(['refused', 'refused', 'refused']);
    await advance(SESSION_MS);
    expect(kafka.committed).toEqual([0]);
  });

  test('the finished prefix is committed before the member rejoins, and the rest comes again', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.next('commit', refuse('REQUEST_TIMED_OUT'));
    const acks = await ack(subscription, deliveries[0], deliveries[2]);
    await expect(receive(subscription)).rejects.toThrow('REQUEST_TIMED_OUT');
    kafka.rebalancing = true;

    await advance(HEARTBEAT_MS);

    expect(statusesOf(acks)).toEqual(['confirmed', 'refused']);
    expect(idsOf(await receive(subscription))).toEqual(['orders:0:1', 'orders:0:2']);
  });
});

describe('a commit with no verdict', () => {
  test('is sent again after the next heartbeat, and only then confirms', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.next('commit', refuse(undefined));

    const acks = await ack(subscription, deliveries[0]);
    expect(statusesOf(acks)).toEqual(['deferred']);

    await advance(HEARTBEAT_MS);
    expect([kafka.committed, statusesOf(acks)]).toEqual([[1], ['confirmed']]);
  });

  test('leaves the acks that it covered unknown, even if its repeat is refused', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.next('commit', loseReply);
    const acks = await ack(subscription, deliveries[0], deliveries[2]);
    kafka.generation++;

    await advance(2 * SESSION_MS);

    expect([kafka.committed, statusesOf(acks)]).toEqual([[1], ['unknown', 'refused']]);
  });

  test('holds up closing for at most three seconds, and its ack is then unknown', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.always('commit', silence);
    kafka.always('leave', silence);
    const acks = await ack(subscription, deliveries[0]);
    const began = performance.now();

    await finished(subscription.close());

    expect(performance.now() - began).toBeLessThanOrEqual(3_000);
    expect(statusesOf(acks)).toEqual(['unknown']);
  });

  test('is sent again on closing, before the member leaves', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.next('commit', refuse(undefined));
    const acks = await ack(subscription, deliveries[0]);

    await finished(subscription.close());

    expect([kafka.committed, statusesOf(acks), kafka.memberId]).toEqual([[1], ['confirmed'], undefined]);
  });
});

describe('when the coordinator moves', () => {
  test.for([
    ['says so', undefined],
    ['drops the connection', refuse(undefined)],
  ])('and the old one %s, the commit goes to the new one in the same generation', async ([, script]) => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.coordinator = 'broker-2';
    kafka.next('commit', script);

    const acks = await ack(subscription, deliveries[0]);
    expect(statusesOf(acks)).toEqual(['deferred']);

    await advance(HEARTBEAT_MS);
    expect([kafka.committed, statusesOf(acks)]).toEqual([[1], ['confirmed']]);
    expect(kafka.requests('commit').map(({ host }) => host)).toEqual(['broker-1', 'broker-2']);
    expect(deliveries[1].lost.aborted).toBe(false);
  });

  test('and the generation ends with it, the ack is unknown, since the old one may have stored the commit', async () => {
    const { kafka, subscription, deliveries } = await holding();
    kafka.coordinator = 'broker-2';
    kafka.generation++;

    const acks = await ack(subscription, deliveries[0]);
    await advance(HEARTBEAT_MS);

    expect(statusesOf(acks)).toEqual(['unknown']);
  });
});
