import { Buffer, isUtf8 } from 'node:buffer';
import { headersWithId, ID_HEADER, type OutgoingMessage, sizeOf } from '@quittance/core';

/** A message as Pub/Sub takes it. */
export interface Encoded {
  readonly data: Uint8Array;
  readonly attributes: Record<string, string>;
  readonly orderingKey: string;
}

const LIMITS = { messageBytes: 10_000_000, attributes: 100, nameBytes: 256, valueBytes: 1024, keyBytes: 1024 };

/** An upper bound, framing included. */
export function bytesOf(message: OutgoingMessage): number {
  const headers = headersWithId(message);
  return sizeOf({ ...message, headers }) + Buffer.byteLength(message.orderingKey ?? '') + 10 * headers.length + 16;
}

function textFlaw(what: string, text: string | Uint8Array, limit: number): string | undefined {
  if (typeof text === 'string' ? /\p{Surrogate}/u.test(text) : !isUtf8(text)) {
    return `${what} is not UTF-8 text, which is all that Pub/Sub carries`;
  }
  const bytes = Buffer.byteLength(text);
  return bytes > limit ? `${what} has ${bytes} bytes, above Pub/Sub's limit of ${limit}` : undefined;
}

/** Why Pub/Sub cannot carry the message unchanged, if it cannot. Headers go by position, as names can be private. */
export function flawOf(message: OutgoingMessage): string | undefined {
  const headers = headersWithId(message);
  if (headers.length > LIMITS.attributes) {
    return `it has ${headers.length} headers with ${ID_HEADER}, above Pub/Sub's limit of ${LIMITS.attributes}`;
  }
  const names = new Set<string>();
  for (const [index, [name, value]] of headers.entries()) {
    const header = `header ${index + 1}`;
    if (names.has(name)) return `${header} repeats a name, and Pub/Sub keeps one value for each`;
    // The client would drop `__proto__` without a word.
    if (name === '' || name === '__proto__') return `${header} has a name that cannot be an attribute's`;
    names.add(name);
    const flaw =
      textFlaw(`the name of ${header}`, name, LIMITS.nameBytes) ??
      textFlaw(`the value of ${header}`, value, LIMITS.valueBytes);
    if (flaw) return flaw;
  }
  const bytes = sizeOf({ ...message, headers });
  if (bytes > LIMITS.messageBytes) return `it has ${bytes} bytes, above Pub/Sub's limit of ${LIMITS.messageBytes}`;
  return textFlaw('the ordering key', message.orderingKey ?? '', LIMITS.keyBytes);
}

/** Only for a message with no flaw. */
export function encode(message: OutgoingMessage): Encoded {
  return {
    data: message.body ?? Buffer.alloc(0),
    attributes: Object.fromEntries(
      headersWithId(message).map(([name, value]) => [name, Buffer.from(value).toString()]),
    ),
    orderingKey: message.orderingKey ?? '',
  };
}
