import {
  type BrokerFacts,
  checkCount,
  checkKeys,
  checkText,
  type Duration,
  type Inlet,
  messageOf,
  parseDuration,
  type ScopeLabel,
  type Source,
  type Subscription,
} from '@quittance/core';
import { originOf } from './consume/delivery.ts';
import { KafkaSubscription } from './consume/subscription.ts';
import { readBacklog, readTopicFacts } from './facts.ts';
import { Coordinator } from './group/coordinator.ts';
import { checkList, checkTopic } from './names.ts';
import { CONNECTION_KEYS, checkConnection, type KafkaConnectionOptions } from './options.ts';
import { kafkaPublisher } from './publish/publisher.ts';
import { Cluster } from './wire/cluster.ts';
import { sourceError } from './wire/failure.ts';
import { CLIENT } from './wire/kafkajs-internals.ts';

/** A consumer group, its topics and how to reach them. */
export interface KafkaSourceOptions extends KafkaConnectionOptions {
  /** A group with no offset in a partition starts at that partition's first record. */
  readonly groupId: string;
  readonly topics: readonly string[];
  /** How long a silent worker keeps its partitions. Default: the handlers' `lease.duration`, kept from 6s to 5m. */
  readonly sessionTimeout?: Duration | undefined;
  /** How far work may get past the last commit. Default: 10,000 records per partition, and 64 MiB in all. */
  readonly runAhead?: { readonly records?: number | undefined; readonly bytes?: number | undefined } | undefined;
  /** The most that one batch may decompress to. A larger one stops its partition. Default: 64 MiB. */
  readonly maxBatchBytes?: number | undefined;
}

const KEYS = [...CONNECTION_KEYS, 'groupId', 'topics', 'sessionTimeout', 'runAhead', 'maxBatchBytes'];
const MIB = 1024 * 1024;
/** The shortest is the least that a broker allows by default. */
const SESSION_MS = { shortest: 6_000, longest: 300_000 };
/** A rebalance is heard of at the next heartbeat, and the whole group waits for that. */
const LONGEST_HEARTBEAT_MS = 1_000;

function scopeOf({ retentionMs }: BrokerFacts, topics: readonly string[]): ScopeLabel {
  return {
    broker: 'Apache Kafka',
    mode: 'consumer group, read committed',
    system: 'kafka',
    queue: topics.join(','),
    client: CLIENT,
    lease: { kind: 'membership' },
    ackProves: 'confirmed',
    redeliveredBy: "a reset or the expiry of the group's offsets, a delayed earlier commit, or an unclean election",
    redeliveryHorizonMs: retentionMs,
    ordered: true,
    maxReleaseDelayMs: 0,
    canReject: false,
  };
}

/** Kafka topics, read as one consumer group, as a consumer's `source`. It connects when the worker starts. */
export function kafkaSource(options: KafkaSourceOptions): Source {
  checkKeys('kafkaSource', options, KEYS);
  const { sessionTimeout, runAhead = {}, maxBatchBytes = 64 * MIB } = options;
  checkKeys('runAhead', runAhead, ['records', 'bytes']);
  const connection = checkConnection(options);
  const groupId = checkText('groupId', options.groupId, { maxBytes: 255 });
  const listed = checkList('topics', options.topics, 'orders');
  const topics = [...new Set(listed.map((topic, index) => checkTopic(`topics[${index}]`, topic)))].sort();
  const chosenSessionMs =
    sessionTimeout === undefined
      ? undefined
      : parseDuration('sessionTimeout', sessionTimeout, { minMs: 500, maxMs: 1_800_000 });
  const limits = {
    runAhead: {
      records: checkCount('runAhead.records', runAhead.records ?? 10_000),
      bytes: checkCount('runAhead.bytes', runAhead.bytes ?? 64 * MIB),
    },
    maxBatchBytes: checkCount('maxBatchBytes', maxBatchBytes, { max: 2047 * MIB }),
  };
  const explain = (error: unknown): Error => sourceError(error, connection.brokers);

  return {
    // Brokers come and go, and custody must outlast them, so they are no part of it.
    name: `kafka:${groupId}:${topics.join(',')}`,
    // A topic's name has no colon in it.
    wasNamed: (name: string): boolean => name.slice(0, name.lastIndexOf(':')) === `kafka:${groupId}`,

    async inlet(): Promise<Inlet> {
      const {
        groupId: _group,
        topics: _topics,
        sessionTimeout: _session,
        runAhead: _ahead,
        maxBatchBytes: _bytes,
        ...access
      } = options;
      return {
        publisher: kafkaPublisher(access),
        destinations: topics,
        shared: true,
        asReceived: (copy, original) => ({ ...copy, ...originOf(original, topics.length > 1) }),
      };
    },

    async describe(): Promise<BrokerFacts> {
      const cluster = new Cluster(connection);
      try {
        const layout = await cluster.layout(topics);
        const facts = await readTopicFacts(cluster, layout);
        return await readBacklog(cluster, new Coordinator(cluster, groupId), layout).then(
          (backlog) => ({ ...facts, backlog }),
          (error) => ({ ...facts, unknown: [...facts.unknown, `backlog: ${messageOf(error)}`] }),
        );
      } catch (error) {
        throw explain(error);
      } finally {
        cluster.close();
      }
    },

    async open(signal, { leaseMs }): Promise<Subscription> {
      signal.throwIfAborted();
      const sessionMs = chosenSessionMs ?? Math.min(Math.max(leaseMs, SESSION_MS.shortest), SESSION_MS.longest);
      const settings = { ...limits, topics, sessionMs, heartbeatMs: Math.min(sessionMs / 6, LONGEST_HEARTBEAT_MS) };
      const cluster = new Cluster(connection);
      const cancel = (): void => cluster.close();
      let subscription: KafkaSubscription | undefined;
      signal.addEventListener('abort', cancel);
      try {
        const scope = scopeOf(await readTopicFacts(cluster, await cluster.layout(topics)), topics);
        // From here on it may be a member, and has to leave before it disconnects.
        signal.removeEventListener('abort', cancel);
        subscription = new KafkaSubscription({
          cluster,
          coordinator: new Coordinator(cluster, groupId),
          settings,
          scope,
          explain,
        });
        await subscription.start();
        signal.throwIfAborted();
        return subscription;
      } catch (error) {
        signal.removeEventListener('abort', cancel);
        await subscription?.close();
        cluster.close();
        signal.throwIfAborted();
        throw explain(error);
      }
    },
  };
}
