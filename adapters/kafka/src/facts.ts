import { type BrokerFacts, groupBy, messageOf, type WeakLink } from '@quittance/core';
import type { StartPosition } from './consume/start.ts';
import type { Coordinator } from './group/coordinator.ts';
import { offsetsOf } from './group/offsets.ts';
import type { Cluster } from './wire/cluster.ts';
import { nameOf, type PartitionLayout } from './wire/connection.ts';
import { byPartition, countUncommitted } from './wire/offsets.ts';

const TOPIC_SETTINGS = [
  'cleanup.policy',
  'compression.type',
  'delete.retention.ms',
  'max.message.bytes',
  'message.timestamp.type',
  'min.insync.replicas',
  'retention.bytes',
  'retention.ms',
  'unclean.leader.election.enable',
];

type Settings = Record<string, string | number | boolean>;

function settingOf(value: string): string | number | boolean {
  if (value === 'true' || value === 'false') return value === 'true';
  return /^-?\d{1,15}$/.test(value) ? Number(value) : value;
}

/** The longest that any of the topics keeps a record. Absent if one keeps them for ever, as compaction alone does. */
function retentionOf(topics: readonly string[], settings: Settings): number | undefined {
  const spans = topics.map((topic) =>
    String(settings[`${topic}/cleanup.policy`]).includes('delete') ? Number(settings[`${topic}/retention.ms`]) : -1,
  );
  return spans.length > 0 && spans.every((ms) => ms >= 0) ? Math.max(...spans) : undefined;
}

/** Each setting is named `topic/setting`. Those that may not be read are only unknown. */
export async function readTopicFacts(cluster: Cluster, layout: readonly PartitionLayout[]): Promise<BrokerFacts> {
  const settings: Settings = {};
  const unknown: string[] = [];
  const topics = groupBy(layout, ({ topic }) => topic);
  const reads = [...topics].map(async ([topic, partitions]) => {
    settings[`${topic}/partitions`] = partitions.length;
    settings[`${topic}/replication.factor`] = Math.min(...partitions.map(({ replicas }) => replicas));
    try {
      const values = await cluster.callAny((connection) => connection.topicSettings(topic, TOPIC_SETTINGS));
      for (const [name, value] of values) settings[`${topic}/${name}`] = settingOf(value);
    } catch (error) {
      unknown.push(`retentionMs: the settings of ${topic} need DescribeConfigs (${messageOf(error)})`);
    }
  });
  await Promise.all(reads);
  const names = [...topics.keys()];
  const weakLinks = names.flatMap((topic) => [...judge(topic, settings)]);
  return { retentionMs: retentionOf(names, settings), deadLetterTarget: null, settings, weakLinks, unknown };
}

function* judge(topic: string, settings: Settings): Generator<WeakLink> {
  const replicas = settings[`${topic}/replication.factor`];
  // Kafka asks for no more replicas in sync than there are.
  if (settings[`${topic}/min.insync.replicas`] === 1 || replicas === 1) {
    yield {
      code: 'one-replica-in-sync',
      problem: `${topic} has replication.factor ${replicas} and min.insync.replicas ${settings[`${topic}/min.insync.replicas`] ?? 'unknown'}, so a record that its producer saw confirmed can be lost with one broker.`,
      fix: 'Use a replication factor of 3 with min.insync.replicas of 2.',
    };
  }
  if (settings[`${topic}/unclean.leader.election.enable`] === true) {
    yield {
      code: 'unclean-election',
      problem: `${topic} lets a replica that is behind become leader, which drops confirmed records.`,
      fix: 'Set unclean.leader.election.enable to false.',
    };
  }
}

/** What the group would have to read if a worker started now. It commits nothing. */
export async function readBacklog(
  cluster: Cluster,
  coordinator: Coordinator,
  layout: readonly PartitionLayout[],
  startFrom: StartPosition,
): Promise<number> {
  if (layout.length === 0) return 0;
  const commits = byPartition(await offsetsOf(cluster, coordinator, layout).committed(layout));
  if (startFrom === 'latest' && commits.size === 0) return 0;
  const partitions = layout.map((partition) => ({ ...partition, committed: commits.get(nameOf(partition)) }));
  return countUncommitted(cluster, partitions, startFrom instanceof Date ? startFrom : undefined);
}
