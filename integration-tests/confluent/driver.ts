import type { Publisher, Source, Subscription } from '@quittance/core';
import type { ConfluentPublisherOptions, ConfluentSourceOptions } from 'quittance/confluent';
import { onTestFinished } from 'vitest';
import { never, type Topic } from '../kafka/topic.ts';
import { installConfluentClient } from '../servers/confluent-client.ts';

// Importing the driver loads the client's binary.
await installConfluentClient();
const { confluentPublisher, confluentSource } = await import('quittance/confluent');

export function sourceOn(topic: Topic, options: Partial<ConfluentSourceOptions> = {}): Source {
  return confluentSource({ brokers: [topic.server.url], groupId: topic.name, topics: [topic.name], ...options });
}

/** It is closed when the test ends. */
export async function open(topic: Topic, options: Partial<ConfluentSourceOptions> = {}): Promise<Subscription> {
  const subscription = await sourceOn(topic, options).open(never, { leaseMs: 30_000 });
  onTestFinished(() => subscription.close());
  return subscription;
}

export function publisherOn(topic: Topic, options: Partial<ConfluentPublisherOptions> = {}): Publisher {
  const publisher = confluentPublisher({ brokers: [topic.server.url], ...options });
  onTestFinished(() => publisher.close());
  return publisher;
}
