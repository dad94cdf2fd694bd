import {
  type BrokerFacts,
  checkCount,
  checkKeys,
  type Inlet,
  messageOf,
  type ScopeLabel,
  type Source,
  type Subscription,
} from '@quittance/core';
import { originOf } from './consume/delivery.ts';
import {
  checkGroup,
  GROUP_KEYS,
  type GroupConfig,
  type GroupOptions,
  namingOf,
  ownTopicOf,
} from './consume/options.ts';
import { commitEnds } from './consume/start.ts';
import { KafkaSubscription } from './consume/subscription.ts';
import { readBacklog, readTopicFacts } from './facts.ts';
import { Coordinator } from './group/coordinator.ts';
import { offsetsOf } from './group/offsets.ts';
import { subscribedTopics } from './group/subscribed.ts';
import { CONNECTION_KEYS, checkConnection, type KafkaConnectionOptions } from './options.ts';
import { kafkaPublisher } from './publish/publisher.ts';
import { Cluster } from './wire/cluster.ts';
import { sourceError } from './wire/failure.ts';
import { CLIENT } from './wire/kafkajs-internals.ts';

/** A consumer group, its topics and how to reach them. */
export interface KafkaSourceOptions extends KafkaConnectionOptions, GroupOptions {
  /** The most that one batch may decompress to. A larger one stops its partition. Default: 64 MiB. */
  readonly maxBatchBytes?: number | undefined;
}

const KEYS = [...CONNECTION_KEYS, ...GROUP_KEYS, 'maxBatchBytes'];
const MIB = 1024 * 1024;
/** A rebalance is heard of at the next heartbeat, and the whole group waits for that. */
const LONGEST_HEARTBEAT_MS = 1_000;

function scopeOf({ retentionMs }: BrokerFacts, { groupId, topics }: GroupConfig): ScopeLabel {
  return {
    broker: 'Apache Kafka',
    mode: 'consumer group, read committed',
    system: 'kafka',
    queue: topics.label,
    group: groupId,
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

/**
 * Kafka topics, read as one consumer group, as a consumer's `source`. It connects when the worker starts.
 *
 * Partitions are assigned round-robin under kafkajs's assigner name, so kafkajs's own consumers could join the group,
 * and would leave no evidence. New partitions and topics are noticed within `sessionTimeout`. Reads always go to a
 * partition's leader, and wait out a broker's quota. Closing commits the finished records, and waits at most 3 seconds
 * for the broker.
 */
export function kafkaSource(options: KafkaSourceOptions): Source {
  checkKeys('kafkaSource', options, KEYS);
  const connection = checkConnection(options);
  const group = checkGroup(options);
  const { groupId, topics, startFrom, runAhead } = group;
  const maxBatchBytes = checkCount('maxBatchBytes', options.maxBatchBytes ?? 64 * MIB, { max: 2047 * MIB });
  const since = startFrom instanceof Date ? startFrom : undefined;
  const explain = (error: unknown): Error => sourceError(error, connection.brokers);

  async function withCluster<Result>(use: (cluster: Cluster) => Promise<Result>): Promise<Result> {
    const cluster = new Cluster(connection);
    try {
      return await use(cluster);
    } catch (error) {
      throw explain(error);
    } finally {
      cluster.close();
    }
  }

  return {
    ...namingOf(group),

    inlet: ({ knownAs } = {}): Promise<Inlet> =>
      withCluster(async (cluster) => ({
        destinations: await subscribedTopics(cluster, topics),
        publisher: kafkaPublisher(connection),
        shared: true,
        asReceived: (copy, original) => ({ ...copy, ...originOf(original, ownTopicOf(group, knownAs)) }),
      })),

    describe: (): Promise<BrokerFacts> =>
      withCluster(async (cluster) => {
        const layout = await cluster.layout(await subscribedTopics(cluster, topics));
        const facts = await readTopicFacts(cluster, layout);
        return readBacklog(cluster, new Coordinator(cluster, groupId), layout, startFrom).then(
          (backlog) => ({ ...facts, backlog }),
          (error) => ({ ...facts, unknown: [...facts.unknown, `backlog: ${messageOf(error)}`] }),
        );
      }),

    async open(signal, { leaseMs, knownAs }): Promise<Subscription> {
      signal.throwIfAborted();
      const sessionMs = group.sessionMsFor(leaseMs);
      const heartbeatMs = Math.min(sessionMs / 6, LONGEST_HEARTBEAT_MS);
      const settings = {
        topics,
        ownTopic: ownTopicOf(group, knownAs),
        since,
        runAhead,
        maxBatchBytes,
        sessionMs,
        heartbeatMs,
      };
      const cluster = new Cluster(connection);
      const coordinator = new Coordinator(cluster, groupId);
      const cancel = (): void => cluster.close();
      let subscription: KafkaSubscription | undefined;
      signal.addEventListener('abort', cancel);
      try {
        const layout = await cluster.layout(await subscribedTopics(cluster, topics));
        const scope = scopeOf(await readTopicFacts(cluster, layout), group);
        if (startFrom === 'latest')
          await commitEnds(layout, offsetsOf(cluster, coordinator, layout), knownAs !== undefined);
        // From here on it may be a member, and has to leave before it disconnects.
        signal.removeEventListener('abort', cancel);
        subscription = new KafkaSubscription({ cluster, coordinator, settings, scope, explain });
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
