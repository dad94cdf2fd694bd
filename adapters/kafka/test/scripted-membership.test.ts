// The cluster here is a scripted stand-in on a virtual clock, and no Kafka server.

import { describe, expect, test, vi } from 'vitest';
import {
  ack,
  advance,
  finished,
  HEARTBEAT_MS,
  idsOf,
  receive,
  refuse,
  SESSION_MS,
  scriptedKafka,
  silence,
  statusesOf,
} from './scripted-kafka.ts';

const joinedAs = (kafka) => kafka.requests('join').map(({ args: [{ memberId }] }) => memberId);

describe('joining', () => {
  test("a member starts at the group's offset, or at the first record where there is none", async () => {
    const kafka = scriptedKafka([3, 2]);
    kafka.committed[0] = 2;

    expect(idsOf(await receive(await kafka.open()))).toEqual(['orders:0:2', 'orders:1:0', 'orders:1:1']);
  });

  test('the leader assigns each partition to one member that reads its topic, and reads only its own', async () => {
    const kafka = scriptedKafka([1, 1, 1]);
    kafka.otherMembers = [
      { memberId: 'other', topics: ['orders'] },
      { memberId: 'unrelated', topics: [] },
    ];

    expect(idsOf(await receive(await kafka.open()))).toEqual(['orders:0:0', 'orders:2:0']);
    const [, plan] = kafka.requests('sync')[0].args;
    expect([plan.get('other'), plan.get('unrelated')]).toEqual([[{ topic: 'orders', partition: 1 }], []]);
  });

  test('a follower sends no plan, and reads what the leader gave it', async () => {
    const kafka = scriptedKafka([1, 1]);
    kafka.next('join', (carryOut) => ({ ...carryOut(), members: [] }));
    kafka.next('sync', () => [{ topic: 'orders', partition: 1 }]);

    expect(idsOf(await receive(await kafka.open()))).toEqual(['orders:1:0']);
    expect(kafka.requests('sync')[0].args[1].size).toBe(0);
  });

  test('a round that the group abandons is followed by another under the same member id', async () => {
    const kafka = scriptedKafka();
    kafka.next('sync', refuse('REBALANCE_IN_PROGRESS'));

    expect(await receive(await kafka.open())).toHaveLength(3);
    expect(joinedAs(kafka)).toEqual(['', 'member-1']);
  });

  test('it waits for a coordinator that is not there yet', async () => {
    const kafka = scriptedKafka();
    kafka.next('findCoordinator', refuse('GROUP_COORDINATOR_NOT_AVAILABLE'));
    kafka.next('join', refuse('GROUP_LOAD_IN_PROGRESS'));

    expect(await receive(await kafka.open())).toHaveLength(3);
  });

  test.for([
    ['GROUP_AUTHORIZATION_FAILED', 'SOURCE_DENIED', 'groupId'],
    ['INVALID_SESSION_TIMEOUT', 'INVALID_OPTION', 'sessionTimeout'],
    ['REBALANCE_IN_PROGRESS', 'SOURCE_UNREACHABLE', 'REBALANCE_IN_PROGRESS'],
  ])('a group that always answers %s fails the opening with %s', async ([type, code, named]) => {
    const kafka = scriptedKafka();
    kafka.always('join', refuse(type));

    await expect(kafka.open()).rejects.toMatchObject({ code, message: expect.stringContaining(named) });
  });
});

describe('holding partitions', () => {
  test('heartbeats keep them for many sessions while nothing is received or settled', async () => {
    const kafka = scriptedKafka();
    const [delivery] = await receive(await kafka.open());

    await advance(5 * SESSION_MS);

    expect(delivery.lost.aborted).toBe(false);
    expect(kafka.requests('heartbeat')).toHaveLength((5 * SESSION_MS) / HEARTBEAT_MS);
  });

  test('a rebalance loses the deliveries, and the member rejoins without waiting for a receive', async () => {
    const kafka = scriptedKafka([1, 1]);
    const subscription = await kafka.open();
    const before = await receive(subscription);
    kafka.otherMembers = [{ memberId: 'other', topics: ['orders'] }];
    kafka.rebalancing = true;

    await advance(HEARTBEAT_MS);

    expect(before.map(({ lost }) => lost.reason?.code)).toEqual(['LEASE_LOST', 'LEASE_LOST']);
    expect(joinedAs(kafka)).toEqual(['', 'member-1']);
    expect(idsOf(await receive(subscription))).toEqual(['orders:0:0']);
  });

  test('a member that the coordinator has forgotten loses its deliveries, and joins as a new one', async () => {
    const kafka = scriptedKafka();
    const subscription = await kafka.open();
    const [delivery] = await receive(subscription);
    kafka.memberId = undefined;

    await advance(HEARTBEAT_MS);

    expect(delivery.lost.aborted).toBe(true);
    expect(await receive(subscription)).toHaveLength(3);
    expect(kafka.memberId).toBe('member-2');
  });

  test('the session runs from when the last answered heartbeat was sent, however late its answer came', async () => {
    const kafka = scriptedKafka();
    const [delivery] = await receive(await kafka.open());
    kafka.next('heartbeat', () => new Promise((resolve) => setTimeout(resolve, 2_000)), silence);

    await advance(HEARTBEAT_MS + SESSION_MS - 1);
    expect(delivery.lost.aborted).toBe(false);
    await advance(1);
    expect(delivery.lost.reason?.message).toContain('no heartbeat was answered within sessionTimeout');
  });

  test('a process that wakes after its session refuses an ack before any timer has fired', async () => {
    const kafka = scriptedKafka();
    const subscription = await kafka.open();
    const [delivery] = await receive(subscription);
    const { now } = performance;
    vi.spyOn(performance, 'now').mockImplementation(() => now() + SESSION_MS);

    expect(statusesOf(await ack(subscription, delivery))).toEqual(['refused']);
    expect(kafka.committed).toEqual([0]);
  });

  test('the leader notices a new partition within a session', async () => {
    const kafka = scriptedKafka([0]);
    const subscription = await kafka.open();
    kafka.lengths.push(1);

    await advance(SESSION_MS);

    expect(idsOf(await receive(subscription))).toEqual(['orders:1:0']);
  });
});

describe('leaving', () => {
  test('closing loses the deliveries, leaves the group once, and sends no more heartbeats', async () => {
    const kafka = scriptedKafka();
    const subscription = await kafka.open();
    const [delivery] = await receive(subscription);

    await finished(Promise.all([subscription.close(), subscription.close()]));
    await advance(SESSION_MS);

    expect(delivery.lost.aborted).toBe(true);
    expect(kafka.requests('leave').map(({ args }) => args)).toEqual([['billing', 'member-1']]);
    expect(kafka.requests('heartbeat')).toEqual([]);
    expect(joinedAs(kafka)).toEqual(['']);
  });

  test('closing during the first join waits for the member id, and leaves with it', async () => {
    const kafka = scriptedKafka();
    kafka.next('join', (carryOut) => new Promise((resolve) => setTimeout(resolve, 3_000)).then(carryOut));
    const subscription = await kafka.open();

    await finished(subscription.close());

    expect(kafka.requests('leave').map(({ args }) => args)).toEqual([['billing', 'member-1']]);
  });
});
