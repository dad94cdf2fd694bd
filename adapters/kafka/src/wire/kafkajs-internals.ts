// All that is taken from kafkajs beyond what it declares, and what is patched in it.

import type { Socket } from 'node:net';
import kafkajs, { type Assigner, type Broker, type Cluster } from 'kafkajs';
import type { KafkaConnectionOptions } from '../options.ts';
import type { BrokerAddress } from './connection.ts';
import { KafkaFailure } from './failure.ts';
import type { Sockets } from './sockets.ts';

const API = { fetch: 1, metadata: 3 };
const FETCH_VERSION = 11;

export type Offsets = { responses: { topic: string; partitions: { partition: number; offset: string }[] }[] };

interface Exchange {
  request: { apiKey: number; apiVersion: number };
  response: { decode(bytes: Buffer): Promise<unknown>; parse(reply: unknown): Promise<unknown> };
}

/** What kafkajs has and does not declare. */
export interface FullBroker extends Broker {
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

/** kafkajs shows its cluster to a partition assigner, and nowhere else. The consumer itself is never started. */
export async function createBroker(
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
  readRepliesWhole(broker);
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

/** kafkajs fails a whole reply for one partition's error, and decompresses all of a fetch with no limit. */
function readRepliesWhole({ connectionPool }: FullBroker): void {
  const send = connectionPool.send.bind(connectionPool);
  const keep = async (reply: unknown): Promise<unknown> => reply;
  connectionPool.send = async (exchange): Promise<unknown> => {
    const { apiKey, apiVersion } = exchange.request;
    if (apiKey === API.metadata) return send({ ...exchange, response: { ...exchange.response, parse: keep } });
    if (apiKey !== API.fetch) return send(exchange);
    if (apiVersion !== FETCH_VERSION) throw new KafkaFailure('UNSUPPORTED_VERSION', 'Kafka 2.3 or later is needed');
    return send({ ...exchange, response: { decode: keep, parse: keep } });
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
