import type { Metadata, MetadataOptions, TopicDescription, TopicMetadata } from '@confluentinc/kafka-javascript';
import { KafkaFailure, type TopicPartition, type Topics } from '@quittance/kafka';
import { CALL_DEADLINE_MS as timeout } from '../config/roles.ts';
import type { Connection } from './connection.ts';
import { failureOf } from './library.ts';

async function readMetadata(connection: Connection, options: MetadataOptions): Promise<TopicMetadata[]> {
  return (await connection.call<Metadata>((done) => connection.client.getMetadata({ ...options, timeout }, done)))
    .topics;
}

/** Rejects if the topic is missing or hidden, and never creates it. */
export async function readTopic(connection: Connection, topic: string): Promise<TopicMetadata> {
  const found = (await readMetadata(connection, { topic, allTopics: false })).find(({ name }) => name === topic);
  if (found && found.partitions.length > 0) return found;
  // The client's metadata leaves out the broker's reason.
  const [described] = await connection.call<TopicDescription[]>((done) =>
    connection.admin.describeTopics([topic], { timeout }, done),
  );
  throw described?.error ? failureOf(described.error, topic) : new KafkaFailure('LEADER_NOT_AVAILABLE', topic);
}

/** The topics that a source reads just now, by name. Patterns are matched here: librdkafka's have another syntax. */
export async function readTopics(connection: Connection, topics: Topics): Promise<TopicMetadata[]> {
  const listed = topics.patterns.length > 0 ? await readMetadata(connection, { allTopics: true }) : [];
  const known = new Map(listed.map((topic) => [topic.name, topic]));
  const found: TopicMetadata[] = [];
  for (const name of topics.among([...known.keys()]))
    found.push(known.get(name) ?? (await readTopic(connection, name)));
  return found;
}

export function partitionsOf(topics: readonly TopicMetadata[]): TopicPartition[] {
  return topics.flatMap(({ name, partitions }) => partitions.map(({ id }) => ({ topic: name, partition: id })));
}
