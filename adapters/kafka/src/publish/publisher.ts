import {
  checkKeys,
  groupBy,
  headersWithId,
  ID_HEADER,
  messageOf,
  type OutgoingMessage,
  type Publisher,
  type PublishResult,
  sizeOf,
} from '@quittance/core';
import { checkTopic, isTopicName } from '../names.ts';
import { CONNECTION_KEYS, checkConnection, type KafkaConnectionOptions } from '../options.ts';
import { SEND_WITHIN_MS } from '../wire/channel.ts';
import { Cluster } from '../wire/cluster.ts';
import type { PartitionLayout } from '../wire/connection.ts';
import { PartitionWriter, type PendingRecord, refused } from './partition-writer.ts';
import { createPartitioner } from './partitioner.ts';

/** A cluster to publish to. */
export interface KafkaPublisherOptions extends KafkaConnectionOptions {
  /** Without it, each message's `destination` names its topic. */
  readonly topic?: string | undefined;
}

const LAYOUT_LIFE_MS = 30_000;

/** A record that goes back to its topic brings its `key` as bytes, since that need not be text. */
function recordOf(message: OutgoingMessage & { readonly key?: Buffer }): PendingRecord {
  const { id, body, orderingKey } = message;
  const key = message.key ?? (orderingKey === undefined ? null : Buffer.from(orderingKey));
  return {
    orderingKey,
    key,
    body,
    headers: headersWithId(message),
    bytes: sizeOf(message) + (key?.length ?? 0) + ID_HEADER.length + id.length,
  };
}

/**
 * Publishes to Kafka with `acks=all`. A message's ordering key becomes the record's key. It connects on first use. Over
 * a quota, it waits for up to 20 seconds in one call, and then refuses for now what it has not sent.
 */
export function kafkaPublisher(options: KafkaPublisherOptions): Publisher {
  checkKeys('kafkaPublisher', options, [...CONNECTION_KEYS, 'topic']);
  const connection = checkConnection(options);
  const ownTopic = options.topic === undefined ? undefined : checkTopic('topic', options.topic);
  const partitionFor = createPartitioner();
  const layouts = new Map<string, { layout: PartitionLayout[]; readAt: number }>();
  let current: Cluster | undefined;

  async function layoutOf(cluster: Cluster, topic: string, sendBy: number): Promise<PartitionLayout[]> {
    const known = layouts.get(topic);
    if (known && performance.now() - known.readAt < LAYOUT_LIFE_MS) return known.layout;
    const layout = await cluster.layout([topic], { sendBy });
    layouts.set(topic, { layout, readAt: performance.now() });
    return layout;
  }

  async function publishTo(cluster: Cluster, topic: string, records: readonly PendingRecord[]): Promise<void> {
    const sendBy = performance.now() + SEND_WITHIN_MS;
    const refuseAll = (result: PublishResult): void => {
      for (const record of records) record.result = result;
    };
    if (!isTopicName(topic)) return refuseAll(refused('The destination is not a valid name for a topic.', true));
    // A topic that is missing may yet be created, so that refusal is not permanent.
    const layout = await layoutOf(cluster, topic, sendBy).catch((error) => refuseAll(refused(messageOf(error))));
    if (!layout) return;
    const shares = groupBy(records, ({ key }) => partitionFor(topic, key, layout));
    await Promise.all(
      layout.map((target) => new PartitionWriter(cluster, target, sendBy).write(shares.get(target.partition) ?? [])),
    );
    if (records.some(({ result }) => result?.status !== 'confirmed')) layouts.delete(topic);
  }

  return {
    async publish(messages): Promise<PublishResult[]> {
      current ??= new Cluster(connection);
      const cluster = current;
      const records = messages.map((message) => ({ ...recordOf(message), topic: ownTopic ?? message.destination }));
      await Promise.all(
        [...groupBy(records, ({ topic }) => topic)].map(([topic, share]) => publishTo(cluster, topic, share)),
      );
      return records.map(({ result }) => result ?? refused('The topic has no partition for it.'));
    },

    async close(): Promise<void> {
      current?.close();
      current = undefined;
      layouts.clear();
    },
  };
}
