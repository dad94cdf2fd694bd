// A connection over kafkajs. It uses the layer that sends single requests, and neither the consumer nor the
// producer: those retry unseen, and stamp a late commit with whatever generation is current.

import { groupBy, messageOf } from '@quittance/core';
import kafkajs, { type IHeaders } from 'kafkajs';
import type { KafkaConnectionOptions } from '../options.ts';
import type {
  BrokerAddress,
  Connection,
  Joined,
  OutgoingRecord,
  PartitionLayout,
  Position,
  TopicPartition,
} from './connection.ts';
import { failureOfCode, KafkaFailure } from './failure.ts';
import { createBroker, type FullBroker, type Offsets } from './kafkajs-internals.ts';
import { Sockets } from './sockets.ts';

/** The last release, and the only one in the peer range. */
export const CLIENT = 'kafkajs 2.2.4';

const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;
const ISOLATION = { readUncommitted: 0, readCommitted: 1 };
const EDGE_TIMESTAMP = { start: -2, end: -1 };
/** kafkajs's own name for it, so that a member of it that is left in the group cannot keep ours out. */
const ASSIGNER = 'RoundRobinAssigner';

function failureOf(error: unknown): KafkaFailure {
  if (error instanceof KafkaFailure) return error;
  const { name, type }: { name?: unknown; type?: unknown } = Object(error);
  // Its text is left out because it can quote the credentials.
  if (name === 'KafkaJSSASLAuthenticationError' || String(type).includes('SASL')) {
    return new KafkaFailure('SASL_AUTHENTICATION_FAILED');
  }
  if (type === 'KAFKAJS_UNKNOWN_ERROR_CODE') return new KafkaFailure(undefined, messageOf(error));
  return typeof type === 'string' ? new KafkaFailure(type) : new KafkaFailure(undefined, messageOf(error));
}

function byTopic<Item extends TopicPartition, Entry>(
  items: readonly Item[],
  entryOf: (item: Item) => Entry,
): { topic: string; partitions: Entry[] }[] {
  return [...groupBy(items, ({ topic }) => topic)].map(([topic, group]) => ({ topic, partitions: group.map(entryOf) }));
}

function positionsOf({ responses }: Offsets): Position[] {
  return responses
    .flatMap(({ topic, partitions }) =>
      partitions.map(({ partition, offset }) => ({ topic, partition, offset: BigInt(offset) })),
    )
    .filter(({ offset }) => offset >= 0n);
}

function messageFor({ key, body, headers }: OutgoingRecord): {
  key: Buffer | null;
  value: Buffer | null;
  headers: IHeaders;
} {
  const named = [...groupBy(headers, ([name]) => name)];
  return {
    key: key && Buffer.from(key),
    value: body && Buffer.from(body.buffer, body.byteOffset, body.byteLength),
    headers: Object.fromEntries(named.map(([name, group]) => [name, group.map(([, value]) => Buffer.from(value))])),
  };
}

/** Chooses partitions as the Java producer does: by the murmur2 hash of the key, and round-robin where there is none. */
export function createPartitioner(): (
  topic: string,
  key: Uint8Array | null,
  layout: readonly { partition: number; leader: unknown }[],
) => number {
  const choose = kafkajs.Partitioners.DefaultPartitioner();
  return (topic, key, layout) =>
    choose({
      topic,
      message: { key: key && Buffer.from(key), value: null },
      partitionMetadata: layout.map(({ partition, leader }) => ({
        partitionId: partition,
        leader: leader ? 0 : -1,
        partitionErrorCode: 0,
        replicas: [],
        isr: [],
      })),
    });
}

export function createConnection(address: BrokerAddress, options: KafkaConnectionOptions): Connection {
  const sockets = new Sockets(options.socketFactory);
  let connected: Promise<FullBroker> | undefined;

  async function connect(): Promise<FullBroker> {
    try {
      const broker = await createBroker(address, options, sockets);
      await broker.connect();
      return broker;
    } catch (error) {
      sockets.destroy();
      throw error;
    }
  }

  async function call<Reply>(request: (broker: FullBroker) => Promise<Reply>): Promise<Reply> {
    connected ??= connect();
    try {
      return await request(await connected);
    } catch (error) {
      throw failureOf(error);
    }
  }

  return {
    get healthy(): boolean {
      return sockets.intact;
    },
    destroy: () => sockets.destroy(),
    connect: () => call(async () => {}),

    async layout(topics): Promise<PartitionLayout[]> {
      const { brokers, topicMetadata } = await call((broker) => broker.metadata([...topics]));
      return topicMetadata.flatMap(({ topic, topicErrorCode, partitionMetadata }) => {
        if (topicErrorCode !== 0) throw failureOfCode(topicErrorCode, topic);
        return partitionMetadata.map(({ partitionId, leader, replicas }) => ({
          topic,
          partition: partitionId,
          leader: brokers.find(({ nodeId }) => nodeId === leader),
          replicas: replicas.length,
        }));
      });
    },

    async topicSettings(name, configNames): Promise<Map<string, string>> {
      const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configNames }];
      const reply = await call((broker) => broker.describeConfigs({ resources }));
      return new Map(reply.resources[0]?.configEntries.map((entry) => [entry.configName, entry.configValue]));
    },

    findCoordinator: (groupId) =>
      call(async (broker) => (await broker.findGroupCoordinator({ groupId, coordinatorType: 0 })).coordinator),

    async join({
      groupId,
      memberId,
      topics,
      sessionMs: sessionTimeout,
      rebalanceMs: rebalanceTimeout,
    }): Promise<Joined> {
      const metadata = MemberMetadata.encode({ version: 0, topics: [...topics], userData: Buffer.alloc(0) });
      const groupProtocols = [{ name: ASSIGNER, metadata }];
      const reply = await call((broker) =>
        broker.joinGroup({ groupId, memberId, sessionTimeout, rebalanceTimeout, groupProtocols }),
      );
      return {
        generation: { groupId, memberId: reply.memberId, groupGenerationId: reply.generationId },
        members: reply.members.map((member) => ({
          memberId: member.memberId,
          topics: MemberMetadata.decode(member.memberMetadata)?.topics ?? [],
        })),
      };
    },

    async sync(generation, plan): Promise<TopicPartition[]> {
      const groupAssignment = [...plan].map(([memberId, share]) => {
        const topics = byTopic(share, ({ partition }) => partition);
        const assignment = Object.fromEntries(topics.map(({ topic, partitions }) => [topic, partitions]));
        return {
          memberId,
          memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.alloc(0) }),
        };
      });
      const request = { ...generation, generationId: generation.groupGenerationId, groupAssignment };
      const reply = await call((broker) => broker.syncGroup(request));
      const share = Object.entries(MemberAssignment.decode(reply.memberAssignment)?.assignment ?? {});
      return share.flatMap(([topic, partitions]) => partitions.map((partition) => ({ topic, partition })));
    },

    async heartbeat(generation): Promise<void> {
      await call((broker) => broker.heartbeat(generation));
    },

    async leave(groupId, memberId): Promise<void> {
      await call((broker) => broker.leaveGroup({ groupId, memberId }));
    },

    committed(groupId, partitions): Promise<Position[]> {
      const topics = byTopic(partitions, ({ partition }) => ({ partition, offset: '' }));
      return call((broker) => broker.offsetFetch({ groupId, topics })).then(positionsOf);
    },

    async commit(generation, positions): Promise<void> {
      const topics = byTopic(positions, ({ partition, offset }) => ({ partition, offset: String(offset) }));
      await call((broker) => broker.offsetCommit({ ...generation, topics }));
    },

    listOffsets(edge, partitions): Promise<Position[]> {
      const topics = byTopic(partitions, ({ partition }) => ({ partition, timestamp: EDGE_TIMESTAMP[edge] }));
      return call((broker) => broker.listOffsets({ isolationLevel: ISOLATION.readUncommitted, topics })).then(
        positionsOf,
      );
    },

    fetch({ from, waitMs }): Promise<Buffer> {
      const topics = byTopic(from, ({ partition, offset, maxBytes }) => ({
        partition,
        maxBytes,
        fetchOffset: String(offset),
      }));
      return call((broker) => broker.fetch({ topics, maxWaitTime: waitMs, isolationLevel: ISOLATION.readCommitted }));
    },

    async produce({ topic, partition }, records): Promise<bigint> {
      const topicData = [{ topic, partitions: [{ partition, firstSequence: -1, messages: records.map(messageFor) }] }];
      const reply = await call((broker) => broker.produce({ topicData, acks: -1, timeout: 7_000, producerEpoch: -1 }));
      return BigInt(reply.topics[0].partitions[0].baseOffset);
    },
  };
}
