// A scripted stand-in for a Kafka cluster, on a virtual clock. It takes the place of the connection over kafkajs, so
// neither kafkajs nor a server is involved: `integration-tests/kafka` covers those.

import { kafkaSource } from 'quittance/kafka';
import { onTestFinished, vi } from 'vitest';
import { KafkaFailure } from '../src/wire/failure.ts';
import { createConnection } from '../src/wire/kafkajs-internals.ts';
import { fetchReply } from './fetch-reply.ts';

vi.mock('../src/wire/kafkajs-internals.ts', () => ({ CLIENT: 'scripted', createConnection: vi.fn() }));
// The virtual clock reaches only the global timers.
vi.mock('node:timers/promises', () => ({
  setTimeout: (ms, _value, { signal } = {}) =>
    new Promise((resolve, reject) => {
      setTimeout(resolve, ms);
      signal?.addEventListener('abort', () => reject(signal.reason));
    }),
}));

export const SESSION_MS = 6_000;
export const HEARTBEAT_MS = 1_000;
const never = new AbortController().signal;

export const advance = (ms) => vi.advanceTimersByTimeAsync(ms);

/** Moves the clock only as far as `work` needs. */
export async function finished(work) {
  let done = false;
  void Promise.allSettled([work]).then(() => (done = true));
  await advance(0);
  for (let ms = 0; !done; ms += 10) {
    if (ms > 60_000) throw new Error('It did not finish in a virtual minute.');
    await advance(10);
  }
  return work;
}

/** Scripts for one request. Each is given the function that carries the request out and makes its usual reply. */
export const refuse = (type) => () => {
  throw new KafkaFailure(type);
};
export const silence = () => new Promise(() => {});
export const loseReply = (carryOut) => {
  carryOut();
  return silence();
};

/** One topic, `orders`, with `lengths[n]` records in partition n. One group, `billing`, that our member leads. */
export function scriptedKafka(lengths = [3]) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  const requests = [];
  const scripts = new Map();
  const subscriptions = [];
  const kafka = {
    lengths,
    /** The group's offset in each partition. */
    committed: lengths.map(() => undefined),
    coordinator: 'broker-1',
    generation: 0,
    rebalancing: false,
    /** Our member's id, for as long as the coordinator knows it. */
    memberId: undefined,
    otherMembers: [],
    /** What was sent of one kind, oldest first. */
    requests: (name) => requests.filter((request) => request.name === name),
    /** The next requests of this kind each follow one script. */
    next: (name, ...steps) => void scripts.set(name, steps.values()),
    /** All requests of this kind follow the script, until `next` replaces it. */
    always: (name, step) => void scripts.set(name, { next: () => ({ value: step }) }),
    async open() {
      const source = kafkaSource({ brokers: ['broker-1:9092'], groupId: 'billing', topics: ['orders'] });
      const subscription = await finished(source.open(never, { leaseMs: SESSION_MS }));
      subscriptions.push(subscription);
      return subscription;
    },
  };
  const brokers = brokersOf(kafka);
  createConnection.mockImplementation(({ host }) => {
    const connection = {
      healthy: true,
      throttledMs: 0,
      connect: async () => {},
      destroy: () => (connection.healthy = false),
    };
    for (const [name, answer] of Object.entries(brokers)) {
      connection[name] = async (...args) => {
        requests.push({ name, host, args });
        const carryOut = () => answer(host, ...args);
        return (scripts.get(name)?.next().value ?? carryOut)(carryOut);
      };
    }
    return connection;
  });
  onTestFinished(async () => {
    await finished(Promise.all(subscriptions.map((subscription) => subscription.close())));
    vi.useRealTimers();
  });
  return kafka;
}

/** How a broker answers when no script says otherwise. As in Kafka, a commit is checked only for its generation. */
function brokersOf(kafka) {
  let idsGiven = 0;
  const check = (holds, type) => holds || refuse(type)();
  const checkHost = (host) => check(host === kafka.coordinator, 'NOT_COORDINATOR_FOR_GROUP');
  const checkMember = (host, { memberId, groupGenerationId }) => {
    checkHost(host);
    check(memberId === kafka.memberId, 'UNKNOWN_MEMBER_ID');
    check(groupGenerationId === kafka.generation, 'ILLEGAL_GENERATION');
  };
  const leader = { host: 'broker-1', port: 9092 };
  return {
    layout: () => ({
      brokers: [leader],
      partitions: kafka.lengths.map((_, partition) => ({ topic: 'orders', partition, leader, replicas: 1 })),
    }),
    topicSettings: () => new Map(),
    findCoordinator: () => ({ host: kafka.coordinator, port: 9092 }),
    join(host, { groupId, memberId, topics }) {
      checkHost(host);
      check(memberId === '' || memberId === kafka.memberId, 'UNKNOWN_MEMBER_ID');
      kafka.memberId = memberId || `member-${++idsGiven}`;
      kafka.rebalancing = false;
      return {
        generation: { groupId, memberId: kafka.memberId, groupGenerationId: ++kafka.generation },
        members: [{ memberId: kafka.memberId, topics }, ...kafka.otherMembers],
      };
    },
    sync(host, member, plan) {
      checkMember(host, member);
      return plan.get(member.memberId);
    },
    heartbeat(host, member) {
      checkMember(host, member);
      check(!kafka.rebalancing, 'REBALANCE_IN_PROGRESS');
    },
    leave(host, _groupId, memberId) {
      checkHost(host);
      check(memberId === kafka.memberId, 'UNKNOWN_MEMBER_ID');
      kafka.memberId = undefined;
    },
    committed(host, _groupId, partitions) {
      checkHost(host);
      return partitions
        .filter(({ partition }) => kafka.committed[partition] !== undefined)
        .map((each) => ({ ...each, offset: BigInt(kafka.committed[each.partition]) }));
    },
    commit(host, member, positions) {
      checkMember(host, member);
      for (const { partition, offset } of positions) kafka.committed[partition] = Number(offset);
    },
    listOffsets: (_host, edge, partitions) =>
      partitions.map(({ topic, partition }) => ({
        topic,
        partition,
        offset: BigInt(edge === 'start' ? 0 : kafka.lengths[partition]),
      })),
    async fetch(_host, { from, waitMs }) {
      const caughtUp = from.every(({ partition, offset }) => offset >= kafka.lengths[partition]);
      if (caughtUp) await new Promise((resolve) => setTimeout(resolve, waitMs));
      return fetchReply(from.map((position) => ({ ...position, end: kafka.lengths[position.partition] })));
    },
  };
}

export const receive = (subscription) => finished(subscription.receive(100, never));
export const idsOf = (deliveries) => deliveries.map(({ id }) => id).sort();

/** Acknowledges without moving the clock. Each result's `status` is `deferred` until it has its final one. */
export async function ack(subscription, ...deliveries) {
  const results = await subscription.settle(deliveries.map((delivery) => ({ action: 'ack', delivery })));
  for (const each of results) void each.result?.then((final) => Object.assign(each, final));
  await advance(0);
  return results;
}

export const statusesOf = (...results) => results.flat().map(({ status }) => status);
