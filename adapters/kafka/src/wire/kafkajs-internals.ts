// A connection over kafkajs, and every use of what kafkajs does not document. It sends single requests, and uses neither
// the consumer nor the producer: those retry unseen, and stamp a late commit with whatever generation is current.

import type { Socket } from 'node:net';
import { groupBy, invalidOption, messageOf } from '@quittance/core';
import kafkajs, { type Assigner, type Broker, type Cluster, type IHeaders } from 'kafkajs';
import installed from 'kafkajs/package.json' with { type: 'json' };
import type { KafkaConnectionOptions } from '../options.ts';
import type {
  BrokerAddress,
  Connection,
  FetchReply,
  Joined,
  OutgoingRecord,
  PartitionLayout,
  Position,
  TopicPartition,
} from './connection.ts';
import { failureOfCode, KafkaFailure } from './failure.ts';
import { Sockets } from './sockets.ts';

/** The peer range in package.json. Any release may move the internals, so it has only what the tests have run on. */
const SUPPORTED_VERSION = '2.2.4';
export const CLIENT = `kafkajs ${installed.version}`;

const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;
const ISOLATION = { readUncommitted: 0, readCommitted: 1 };
const EDGE_TIMESTAMP = { start: -2, end: -1, 'stable-end': -1 };
/** kafkajs's own name for it, so that a member of it that is left in the group cannot keep ours out. */
const ASSIGNER = 'RoundRobinAssigner';
const API = { produce: 0, fetch: 1, metadata: 3 };
/** Those of Kafka 0.11, which brought headers and read-committed. */
const LEAST_VERSION = { produce: 3, fetch: 4 };
/** The version of Produce by which a broker says that it follows KIP-219. */
const PROMPT_PRODUCE_VERSION = 6;

type Offsets = { responses: { topic: string; partitions: { partition: number; offset: string }[] }[] };

/** Which of the two kafkajs fills depends on the version. */
type Throttle = { clientSideThrottleTime?: number; throttleTime?: number };

interface Exchange {
  request: { apiKey: number; apiVersion: number };
  response: { decode(bytes: Buffer): Promise<unknown>; parse(reply: unknown): Promise<unknown> };
}

/** What kafkajs has and does not declare. */
interface FullBroker extends Broker {
  versions: Record<number, { maxVersion: number } | undefined>;
  connectionPool: {
    pool: {
      socket: Socket;
      requestQueue: { pending: unknown[]; scheduleCheckPendingRequests(): void };
      processData(bytes: Buffer): void;
    }[];
    send(exchange: Exchange): Promise<unknown>;
  };
  findGroupCoordinator(request: object): Promise<{ coordinator: BrokerAddress }>;
  joinGroup(request: object): Promise<{
    generationId: number;
    memberId: string;
    members: { memberId: string; memberMetadata: Buffer }[];
  }>;
  syncGroup(request: object): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: object): Promise<unknown>;
  leaveGroup(request: object): Promise<unknown>;
  listOffsets(request: object): Promise<Offsets>;
  describeConfigs(request: object): Promise<{
    resources: { configEntries: { configName: string; configValue: string }[] }[];
  }>;
}

/** Throws if the installed kafkajs is not supported. It connects at its first request. */
export function createConnection(address: BrokerAddress, options: KafkaConnectionOptions): Connection {
  checkVersion();
  const sockets = new Sockets(options.socketFactory);
  let connected: Promise<FullBroker> | undefined;
  let throttledUntil = 0;
  let delaysReplies = false;

  async function connect(): Promise<FullBroker> {
    try {
      const broker = await createBroker(address, options, sockets);
      readReplies(broker, (ms) => {
        throttledUntil = Math.max(throttledUntil, performance.now() + ms);
      });
      await broker.connect();
      const [produce = 0, fetch = 0] = [API.produce, API.fetch].map((api) => broker.versions[api]?.maxVersion);
      if (produce < LEAST_VERSION.produce || fetch < LEAST_VERSION.fetch) {
        throw new KafkaFailure('UNSUPPORTED_VERSION', `it offers Produce ${produce} and Fetch ${fetch}`);
      }
      delaysReplies = produce < PROMPT_PRODUCE_VERSION;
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
    get throttledMs(): number {
      return Math.max(0, Math.ceil(throttledUntil - performance.now()));
    },
    get delaysReplies(): boolean {
      return delaysReplies;
    },
    destroy: () => sockets.destroy(),
    connect: () => call(async () => {}),

    topics: () => call(async (broker) => (await broker.metadata([])).topicMetadata.map(({ topic }) => topic)),

    async layout(topics): Promise<{ brokers: BrokerAddress[]; partitions: PartitionLayout[] }> {
      const { brokers, topicMetadata } = await call((broker) => broker.metadata([...topics]));
      const partitions = topicMetadata.flatMap(({ topic, topicErrorCode, partitionMetadata }) => {
        if (topicErrorCode !== 0) throw failureOfCode(topicErrorCode, topic);
        return partitionMetadata.map(({ partitionId, leader, replicas }) => ({
          topic,
          partition: partitionId,
          leader: brokers.find(({ nodeId }) => nodeId === leader),
          replicas: replicas.length,
        }));
      });
      return { brokers, partitions };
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

    listOffsets(query, partitions): Promise<Position[]> {
      const timestamp = query instanceof Date ? query.getTime() : EDGE_TIMESTAMP[query];
      const isolationLevel = query === 'end' ? ISOLATION.readUncommitted : ISOLATION.readCommitted;
      const topics = byTopic(partitions, ({ partition }) => ({ partition, timestamp }));
      return call((broker) => broker.listOffsets({ isolationLevel, topics })).then(positionsOf);
    },

    fetch({ from, waitMs }): Promise<FetchReply> {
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

function checkVersion(): void {
  if (installed.version === SUPPORTED_VERSION) return;
  throw invalidOption(
    `kafkajs ${installed.version} is installed, but quittance/kafka uses its internals and supports only ` +
      `${SUPPORTED_VERSION}. Run: npm install --save-exact kafkajs@${SUPPORTED_VERSION}`,
  );
}

/** kafkajs shows its cluster to a partition assigner, and nowhere else. The consumer itself is never started. */
async function createBroker(
  address: BrokerAddress,
  options: KafkaConnectionOptions,
  sockets: Sockets,
): Promise<FullBroker> {
  const { brokers: _seeds, ...access } = options;
  const kafka = new kafkajs.Kafka({
    clientId: 'quittance',
    ...access,
    brokers: [],
    socketFactory: (request): Socket => sockets.open(request),
    logLevel: kafkajs.logLevel.NOTHING,
    // The caller keeps the deadlines.
    connectionTimeout: 30_000,
    enforceRequestTimeout: false,
  });
  const cluster = (await new Promise<Cluster>((resolve) => {
    const assigner = (context: { cluster: Cluster }): Assigner => {
      resolve(context.cluster);
      return {} as Assigner;
    };
    kafka.consumer({ groupId: 'unused', allowAutoTopicCreation: false, partitionAssigners: [assigner] });
  })) as Cluster & {
    brokerPool: { createBroker(options: object): FullBroker };
    connectionPoolBuilder: { build(address: BrokerAddress): Promise<unknown> };
  };
  const connectionPool = await cluster.connectionPoolBuilder.build(address);
  const broker = cluster.brokerPool.createBroker({ connectionPool, logger: kafka.logger() });
  stopIdleTimers(broker);
  containBadReplies(broker);
  return broker;
}

/** Each connection polls its queue every millisecond, even when empty. Whatever joins the queue sets the timer anew. */
function stopIdleTimers({ connectionPool }: FullBroker): void {
  for (const { requestQueue } of connectionPool.pool) {
    const schedule = requestQueue.scheduleCheckPendingRequests.bind(requestQueue);
    requestQueue.scheduleCheckPendingRequests = (): void => {
      if (requestQueue.pending.length > 0) schedule();
    };
  }
}

/**
 * kafkajs fails a whole reply for one partition's error, decompresses all of a fetch with no limit, and tells no caller
 * of a throttle. Since Kafka 2.0 a throttle mutes the connection, whatever the version of the request.
 */
function readReplies({ connectionPool }: FullBroker, onThrottle: (ms: number) => void): void {
  const send = connectionPool.send.bind(connectionPool);
  const keep = async (reply: unknown): Promise<unknown> => reply;
  connectionPool.send = (exchange): Promise<unknown> => {
    const { request, response } = exchange;
    const decode = async (bytes: Buffer): Promise<unknown> => {
      if (request.apiKey === API.fetch) {
        onThrottle(bytes.readInt32BE());
        return { version: request.apiVersion, bytes } satisfies FetchReply;
      }
      const reply = await response.decode(bytes);
      const { clientSideThrottleTime, throttleTime }: Throttle = Object(reply);
      onThrottle(clientSideThrottleTime || throttleTime || 0);
      return reply;
    };
    const isReadWhole = request.apiKey === API.fetch || request.apiKey === API.metadata;
    return send({ ...exchange, response: { decode, parse: isReadWhole ? keep : response.parse } });
  };
}

/** kafkajs splits replies in the socket's listener, where a length that makes no sense would end the process. */
function containBadReplies({ connectionPool }: FullBroker): void {
  for (const connection of connectionPool.pool) {
    const processData = connection.processData.bind(connection);
    connection.processData = (bytes): void => {
      try {
        processData(bytes);
      } catch {
        connection.socket.destroy(new Error("the reply was not in Kafka's protocol"));
      }
    };
  }
}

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
