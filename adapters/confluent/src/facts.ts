import type { TopicMetadata } from '@confluentinc/kafka-javascript';
import { type BrokerFacts, messageOf, type WeakLink } from '@quittance/core';
import type { GroupConfig } from '@quittance/kafka';
import type { GroupClient } from './client/group-client.ts';
import { partitionsOf, readTopics } from './client/topics.ts';

const NO_SETTINGS = "retentionMs: Confluent's client cannot read a topic's settings";

function replicasOf({ partitions }: TopicMetadata): number {
  return Math.min(...partitions.map(({ replicas }) => replicas.length));
}

function unreplicated({ name }: TopicMetadata): WeakLink {
  return {
    code: 'one-replica-in-sync',
    problem: `${name} has replication.factor 1, so a record that its producer saw confirmed can be lost with one broker.`,
    fix: 'Use a replication factor of 3 with min.insync.replicas of 2.',
  };
}

/** Each setting is named `topic/setting`. It commits nothing. */
export async function readFacts(client: GroupClient, group: GroupConfig): Promise<BrokerFacts> {
  const topics = await readTopics(client.connection, group.topics);
  const settings = topics.flatMap((topic) => [
    [`${topic.name}/partitions`, topic.partitions.length],
    [`${topic.name}/replication.factor`, replicasOf(topic)],
  ]);
  const facts = {
    deadLetterTarget: null,
    settings: Object.fromEntries(settings),
    weakLinks: topics.filter((topic) => replicasOf(topic) === 1).map(unreplicated),
  };
  return client.offsets.backlog(partitionsOf(topics), group.startFrom).then(
    (backlog) => ({ ...facts, backlog, unknown: [NO_SETTINGS] }),
    (error) => ({ ...facts, unknown: [NO_SETTINGS, `backlog: ${messageOf(error)}`] }),
  );
}
