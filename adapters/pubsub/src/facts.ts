import type { protos } from '@google-cloud/pubsub';
import type { BrokerFacts } from '@quittance/core';
import { CALL_DEADLINE_MS, type Subscriber } from './connection.ts';
import { failureOf } from './failure.ts';

/** A subscription's settings, as Pub/Sub gives them. */
export type Settings = protos.google.pubsub.v1.ISubscription;

/** What a subscription has for its topic once that is gone. A new topic of the same name does not bring it back. */
export const DELETED_TOPIC = '_deleted-topic_';

const DEFAULT_DELIVERY_ATTEMPTS = 5;
const NO_BACKLOG = 'backlog: Pub/Sub reports it only through Cloud Monitoring';

export async function getSettings(subscriber: Subscriber, subscription: string, ms: number): Promise<Settings> {
  const [settings] = await subscriber.call(ms, (client, options) => client.getSubscription({ subscription }, options));
  return settings;
}

/** Rejects unless the subscription is there to be consumed. The subscriber role alone may not read its settings. */
export async function settingsIfReadable(subscriber: Subscriber, subscription: string): Promise<Settings | undefined> {
  try {
    return await getSettings(subscriber, subscription, CALL_DEADLINE_MS);
  } catch (error) {
    if (failureOf(error).kind !== 'denied') throw error;
  }
  try {
    // This needs the permission to consume. No message has this id, so nothing changes.
    await subscriber.call(CALL_DEADLINE_MS, (client, options) =>
      client.modifyAckDeadline({ subscription, ackIds: ['quittance-probe'], ackDeadlineSeconds: 0 }, options),
    );
  } catch (error) {
    if (failureOf(error).kind !== 'invalid') throw error;
  }
  return undefined;
}

/** A duration, or a time since 1970. */
export function millisecondsOf(span: protos.google.protobuf.IDuration | null | undefined): number | undefined {
  return span ? Number(span.seconds ?? 0) * 1000 + Math.floor((span.nanos ?? 0) / 1e6) : undefined;
}

/** Where Pub/Sub itself sends the messages of a subscription that cannot be pulled. */
export function exportOf(settings: Settings): string | undefined {
  if (settings.pushConfig?.pushEndpoint) return 'push';
  if (settings.bigqueryConfig?.table) return 'BigQuery';
  if (settings.bigtableConfig?.table) return 'Bigtable';
  return settings.cloudStorageConfig?.bucket ? 'Cloud Storage' : undefined;
}

export function factsOf(settings: Settings | undefined): BrokerFacts {
  if (!settings) {
    const fields = ['retentionMs', 'deadLetterTarget', 'deliveryLimit', 'exactly-once delivery', 'ordering'];
    return {
      settings: {},
      unknown: [...fields.map((name) => `${name}: pubsub.subscriptions.get was denied`), NO_BACKLOG],
    };
  }
  const { deadLetterPolicy, retryPolicy } = settings;
  const own = millisecondsOf(settings.messageRetentionDuration);
  const topic = millisecondsOf(settings.topicMessageRetentionDuration);
  const deadLetterTarget = deadLetterPolicy?.deadLetterTopic || null;
  // A push endpoint's URL can hold a token, so only the kind of delivery is shown.
  const shown = {
    topic: settings.topic,
    delivery: exportOf(settings) ?? 'pull',
    ackDeadlineSeconds: settings.ackDeadlineSeconds,
    enableExactlyOnceDelivery: settings.enableExactlyOnceDelivery,
    enableMessageOrdering: settings.enableMessageOrdering,
    retainAckedMessages: settings.retainAckedMessages,
    detached: settings.detached,
    filter: settings.filter || undefined,
    messageRetentionMs: own,
    topicMessageRetentionMs: topic,
    minimumBackoffMs: millisecondsOf(retryPolicy?.minimumBackoff),
    maximumBackoffMs: millisecondsOf(retryPolicy?.maximumBackoff),
    expirationTtlMs: millisecondsOf(settings.expirationPolicy?.ttl),
  };
  return {
    // A seek reaches as far back as either the subscription or its topic keeps messages.
    retentionMs: own === undefined ? undefined : Math.max(own, topic ?? 0),
    deadLetterTarget,
    deliveryLimit: deadLetterTarget ? deadLetterPolicy?.maxDeliveryAttempts || DEFAULT_DELIVERY_ATTEMPTS : undefined,
    settings: Object.fromEntries(
      Object.entries(shown).flatMap(([name, value]) => (value === undefined || value === null ? [] : [[name, value]])),
    ),
    unknown: own === undefined ? ['retentionMs: the subscription does not give it', NO_BACKLOG] : [NO_BACKLOG],
  };
}
