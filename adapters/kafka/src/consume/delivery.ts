import { isUtf8 } from 'node:buffer';
import type { Delivery } from '@quittance/core';
import type { LogRecord } from '../log/batches.ts';
import { nameOf, type TopicPartition } from '../wire/connection.ts';

const ENCODED = 'base64:';

/** The key itself where it is text that the ledger can store. No two keys give the same result. */
export function keyText(key: Buffer): string {
  const text = isUtf8(key) && !key.includes(0) ? key.toString() : '';
  return text === '' || text.startsWith(ENCODED) ? ENCODED + key.toString('base64') : text;
}

export interface Origin {
  readonly from: TopicPartition;
  readonly ownTopic: string | undefined;
  readonly lost: AbortSignal;
}

export function deliveryOf(
  { offset, timestamp, key, body, headers }: LogRecord,
  { from, ownTopic, lost }: Origin,
): Delivery {
  const enqueuedAt = new Date(timestamp);
  return {
    id: `${nameOf(from)}:${offset}`,
    body,
    headers,
    orderingKey: key === null ? undefined : (from.topic === ownTopic ? '' : `${from.topic}:`) + keyText(key),
    // A producer chooses the timestamp, and may give none (-1) or one that no date can hold.
    enqueuedAt: enqueuedAt.getTime() >= 0 ? enqueuedAt : undefined,
    lost,
  };
}

/** The topic and the key of the record that a delivery was made from. A topic's name has no colon in it. */
export function originOf(
  { id = '', orderingKey }: Delivery,
  ownTopic: string | undefined,
): { destination: string; key?: Buffer } {
  const [topic = ''] = id.split(':');
  if (orderingKey === undefined) return { destination: topic };
  const text =
    topic !== ownTopic && orderingKey.startsWith(`${topic}:`) ? orderingKey.slice(topic.length + 1) : orderingKey;
  const key = text.startsWith(ENCODED) ? Buffer.from(text.slice(ENCODED.length), 'base64') : Buffer.from(text);
  return { destination: topic, key };
}
