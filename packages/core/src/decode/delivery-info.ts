import { Buffer, isUtf8 } from 'node:buffer';
import type { Delivery, Header, Message } from '../ports/broker/delivery.ts';
import type { OutgoingMessage } from '../ports/broker/publisher.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';

/** Carries a message's id across a publication, where the broker would give each copy an id of its own. */
export const ID_HEADER = 'quittance-id';

const NO_HEADERS: DeliveryInfo['headers'] = Object.freeze(Object.create(null));

/** The message's id: the one that it carries, or else the broker's. Empty where it has none. */
export function idOf({ id, headers }: Delivery): string {
  const carried = headers.findLast(([name]) => name === ID_HEADER);
  return (carried && textOf(carried[1])) || id || '';
}

/** The headers with which a publisher sends a message. */
export function headersWithId({ id, headers }: OutgoingMessage): readonly Header[] {
  return headers.some(([name]) => name === ID_HEADER) ? headers : [...headers, [ID_HEADER, id]];
}

export function deliveryInfo(delivery: Delivery): DeliveryInfo {
  const { headers: rawHeaders, orderingKey, receiveCount, enqueuedAt } = delivery;
  return {
    id: idOf(delivery),
    brokerId: delivery.id,
    headers: byName(rawHeaders),
    rawHeaders,
    orderingKey,
    receiveCount,
    enqueuedAt,
    occurredAt: undefined,
  };
}

/** The bytes of a message's body and headers. */
export function sizeOf(message: Message): number {
  let bytes = message.body?.length ?? 0;
  for (const [name, value] of message.headers) bytes += Buffer.byteLength(name) + Buffer.byteLength(value);
  return bytes;
}

export function byName(rawHeaders: readonly Header[]): DeliveryInfo['headers'] {
  if (rawHeaders.length === 0) return NO_HEADERS;
  const headers: Record<string, string> = Object.create(null);
  for (const [name, value] of rawHeaders) headers[name] = textOf(value);
  return headers;
}

/** Bytes that are not UTF-8 become base64. Replacement characters would give two binary ids the same key. */
export function textOf(value: Header[1]): string {
  return typeof value === 'string' ? value : Buffer.from(value).toString(isUtf8(value) ? 'utf8' : 'base64');
}
