import { type Delivery, decodeJson, type Header } from '@quittance/core';
import { Rejection } from './response.ts';

/** As `quittance/pubsub` names it, so that one route serves pulls and pushes. */
const ORDERING_KEY_HEADER = 'pubsub:orderingKey';

/** The message in the body of a push, as a pull would have given it. */
export function pushedMessage(body: Buffer): Delivery {
  const { message, deliveryAttempt } = Object(decodeJson(body));
  const { messageId, data = '', attributes, orderingKey, publishTime } = Object(message);
  if (typeof messageId !== 'string' || typeof data !== 'string') {
    throw new Rejection(400, 'The body is not a Pub/Sub push. With payload unwrapping, leave format out.');
  }
  const publishedAt = new Date(publishTime);
  const key = (typeof orderingKey === 'string' && orderingKey) || undefined;
  const headers = Object.entries(attributes ?? {}).map(([name, value]): Header => [name, String(value)]);
  if (key) headers.push([ORDERING_KEY_HEADER, key]);
  return {
    id: messageId,
    body: Buffer.from(data, 'base64'),
    headers,
    orderingKey: key,
    receiveCount: (Number.isSafeInteger(deliveryAttempt) && deliveryAttempt) || undefined,
    enqueuedAt: Number.isNaN(publishedAt.getTime()) ? undefined : publishedAt,
  };
}
