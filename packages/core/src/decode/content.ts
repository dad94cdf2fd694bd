import { Buffer } from 'node:buffer';
import type { Header } from '../ports/broker/delivery.ts';
import { decompressedSize } from './compression.ts';
import type { Dialect } from './json/dialect.ts';
import { unnest } from './json/nested.ts';
import type { Parsed } from './json/parse.ts';
import { readJson, withoutBase64 } from './json/read.ts';
import { Refusal } from './refusal.ts';
import { decodeText } from './text.ts';

/** A payload before its codec: bytes, no body, or JSON that was read along with its envelope. */
export type Content = Uint8Array | null | Parsed;

export function isParsed(content: Content): content is Parsed {
  return content !== null && 'value' in content;
}

export function bytesOf(content: Content): Uint8Array | null {
  if (!isParsed(content)) return content;
  const { value } = content;
  return value === undefined ? null : Buffer.from(typeof value === 'string' ? value : JSON.stringify(value));
}

/** A copy of the payload that nobody else has. Content that `isText`, and is no JSON, is that text. Never throws. */
export function jsonOf(
  content: Content,
  dialect: Dialect,
  headers: readonly Header[],
  isText: boolean,
): Parsed | Refusal {
  const isBinary = dialect.encoding || dialect.schemaRegistry;
  if (isParsed(content) && !isBinary) {
    const copy = structuredClone(content);
    return dialect.nested ? unnest(copy, dialect) : copy;
  }
  const bytes = bytesOf(content);
  const parsed = readJson(bytes, dialect, headers);
  // Producers call JSON text too, and what has been read as JSON must keep its fingerprint.
  if (!(parsed instanceof Refusal) || parsed.cause !== 'malformed' || !isText || isBinary) return parsed;
  const text = decodeText(bytes, headers);
  return text instanceof Refusal ? text : { value: text };
}

/** What content will grow to when it is read, if it is compressed. Otherwise 0. */
export function grownSize(content: Content, dialect: Dialect, headers: readonly Header[]): number {
  const bytes = dialect.encoding ? bytesOf(content) : content;
  if (!(bytes instanceof Uint8Array)) return 0;
  const packed = dialect.encoding ? withoutBase64(bytes) : bytes;
  return packed instanceof Refusal ? 0 : decompressedSize(packed, headers);
}
