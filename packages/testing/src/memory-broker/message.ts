import { type Header, invalidOption, type Message, messageOf } from '@quittance/core';

/** Send it as the body to make a message that has none, such as a tombstone. `null` is sent as the JSON `null`. */
export const noBody: unique symbol = Symbol.for('quittance.noBody');

/** What a message carries besides its body. */
export interface SendOptions {
  /** By name, or as pairs where a name repeats. */
  readonly headers?: Readonly<Record<string, string | Uint8Array>> | readonly Header[] | undefined;
  /** Messages that share it are delivered in the order they were sent. */
  readonly orderingKey?: string | undefined;
  /** The message id. Default: a new UUID. The broker does not deduplicate by it. */
  readonly id?: string | undefined;
}

/** A message as the broker keeps it. */
export interface StoredMessage extends Message {
  readonly id: string;
}

function toJson(body: unknown): string {
  let cause = `it is of type ${typeof body}`;
  try {
    const text: string | undefined = JSON.stringify(body);
    if (text !== undefined) return text;
  } catch (error) {
    cause = messageOf(error);
  }
  throw invalidOption(`The body cannot be sent as JSON: ${cause}. Send a string, bytes, a JSON value or noBody.`);
}

function toBytes(body: unknown): Uint8Array | null {
  if (body === noBody) return null;
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  return Buffer.from(typeof body === 'string' ? body : toJson(body));
}

export function toMessage(body: unknown, { headers = [], orderingKey }: SendOptions): Message {
  return { body: toBytes(body), headers: Array.isArray(headers) ? headers : Object.entries(headers), orderingKey };
}

/** As over a network, neither a producer nor a consumer shares bytes with the broker. */
export function copyOf({ id, body, headers, orderingKey }: StoredMessage): StoredMessage {
  return {
    id,
    body: body && new Uint8Array(body),
    headers: headers.map(([name, value]) => [name, typeof value === 'string' ? value : new Uint8Array(value)]),
    orderingKey,
  };
}
