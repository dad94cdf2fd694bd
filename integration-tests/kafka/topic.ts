import { randomUUID } from 'node:crypto';
import type { AckResult, Delivery, Publisher, Subscription } from '@quittance/core';
import kafkajs, { type Admin, type Message, type Producer } from 'kafkajs';
import { type KafkaPublisherOptions, type KafkaSourceOptions, kafkaPublisher, kafkaSource } from 'quittance/kafka';
import { onTestFinished } from 'vitest';
import { clientOf, createTopic, withAdmin } from '../brokers/kafka.ts';
import { type Address, server } from '../servers/index.ts';

export const never: AbortSignal = new AbortController().signal;

/** A new topic, and a group of the same name. What it opens is closed when the test ends. */
export class Topic {
  readonly name: string = `test-${randomUUID()}`;
  readonly server: Address;

  static async create(numPartitions = 1, settings: Record<string, string> = {}): Promise<Topic> {
    const topic = new Topic(await server('kafka'));
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    await createTopic(topic.server, { topic: topic.name, numPartitions, configEntries });
    onTestFinished(() => topic.admin((admin) => admin.deleteTopics({ topics: [topic.name] })));
    return topic;
  }

  private constructor(address: Address) {
    this.server = address;
  }

  get options(): KafkaSourceOptions {
    return { brokers: [this.server.url], groupId: this.name, topics: [this.name] };
  }

  admin<Result>(use: (admin: Admin) => Promise<Result>): Promise<Result> {
    return withAdmin(this.server, use);
  }

  async producer(transactionalId?: string): Promise<Producer> {
    const producer = clientOf(this.server).producer({
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
      ...(transactionalId && { transactionalId, idempotent: true, retry: { retries: 1_000 } }),
    });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    return producer;
  }

  /** One batch per partition. Text stands for a record with that value. */
  async send(records: readonly (string | Message)[]): Promise<void> {
    const producer = await this.producer();
    const messages = records.map((record) => (typeof record === 'string' ? { value: record } : record));
    await producer.send({ topic: this.name, messages });
    await producer.disconnect();
  }

  async open(options: Partial<KafkaSourceOptions> = {}): Promise<Subscription> {
    const subscription = await kafkaSource({ ...this.options, ...options }).open(never, { leaseMs: 30_000 });
    onTestFinished(() => subscription.close());
    return subscription;
  }

  publisher(options: Partial<KafkaPublisherOptions> = {}): Publisher {
    const publisher = kafkaPublisher({ brokers: [this.server.url], ...options });
    onTestFinished(() => publisher.close());
    return publisher;
  }

  /** The group's offset in each partition, or -1. */
  async committed(): Promise<number[]> {
    const [offsets] = await this.admin((admin) => admin.fetchOffsets({ groupId: this.name, topics: [this.name] }));
    return offsets?.partitions.sort((a, b) => a.partition - b.partition).map(({ offset }) => Number(offset)) ?? [];
  }
}

export function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index));
}

export function bodiesOf(deliveries: readonly Delivery[]): (string | null)[] {
  return deliveries.map(({ body }) => body && Buffer.from(body).toString());
}

export async function receive(subscription: Subscription, count: number): Promise<Delivery[]> {
  const deliveries: Delivery[] = [];
  while (deliveries.length < count) deliveries.push(...(await subscription.receive(count - deliveries.length, never)));
  return deliveries;
}

/** All that comes until nothing has for longer than a fetch waits. */
export async function receiveRest(subscription: Subscription): Promise<Delivery[]> {
  const deliveries = await subscription.receive(100_000, AbortSignal.timeout(700));
  return deliveries.length === 0 ? [] : [...deliveries, ...(await receiveRest(subscription))];
}

/** The final status of each ack. It waits for the commit, or for the end of the generation. */
export async function ack(subscription: Subscription, deliveries: readonly Delivery[]): Promise<AckResult['status'][]> {
  const results = await subscription.settle(deliveries.map((delivery) => ({ action: 'ack', delivery })));
  return Promise.all(results.map(async (each) => (each.status === 'deferred' ? await each.result : each).status));
}
