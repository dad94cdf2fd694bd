import type { OutgoingMessage } from '@quittance/core';

/** Shows a message's ordering key to handlers and routes, even where the subscription keeps no order. */
export const ORDERING_KEY_HEADER = 'pubsub:orderingKey';

/** In a copy of a delivery, the header becomes the ordering key again, and takes up no attribute. */
export function withOrderingKey(message: OutgoingMessage): OutgoingMessage {
  const [, key] = message.headers.findLast(([name]) => name === ORDERING_KEY_HEADER) ?? [];
  if (key === undefined) return message;
  return {
    ...message,
    headers: message.headers.filter(([name]) => name !== ORDERING_KEY_HEADER),
    orderingKey: message.orderingKey ?? Buffer.from(key).toString(),
  };
}
