import type { Header } from '../../ports/broker/delivery.ts';
import { fromBase64 } from '../base64.ts';
import { checkBody } from '../body.ts';
import { decompress, isCompressed } from '../compression.ts';
import { Refusal } from '../refusal.ts';
import { textIn } from '../text.ts';
import { type Dialect, declare, PLAIN } from './dialect.ts';
import { BEGINS_LIKE_JSON, unnest } from './nested.ts';
import { type Parsed, parseJson } from './parse.ts';

/** A zero, and then the schema's id in four bytes. */
const PREFIX_BYTES = 5;
const SPACE = 0x20;

/** Reads a body of plain JSON exactly or returns a `Refusal`, whose reason quotes none of it. Never throws. */
export function decodeJson(body: Uint8Array | null): unknown | Refusal {
  const parsed = readJson(body, PLAIN, []);
  return parsed instanceof Refusal ? parsed : parsed.value;
}

/** Takes off each layer that a body may have: base64, compression, a registry's prefix, and nesting. Never throws. */
export function readJson(given: Uint8Array | null, dialect: Dialect, headers: readonly Header[]): Parsed | Refusal {
  let bytes = given?.length === 0 ? new Refusal('malformed', 'The body is empty.') : checkBody(given);
  if (!(bytes instanceof Refusal) && dialect.encoding) bytes = withoutBase64(bytes);
  if (!(bytes instanceof Refusal)) bytes = decompress(bytes, headers);
  if (!(bytes instanceof Refusal) && dialect.schemaRegistry) bytes = withoutPrefix(bytes);
  if (bytes instanceof Refusal) return bytes;

  const text = textIn(bytes);
  const parsed = text instanceof Refusal ? text : parseJson(text, dialect);
  if (!(parsed instanceof Refusal)) return dialect.nested ? unnest(parsed, dialect) : parsed;
  const found = undeclaredLayer(bytes, dialect, headers);
  return found === undefined ? parsed : new Refusal('malformed', found);
}

export function withoutBase64(body: Uint8Array): Uint8Array | Refusal {
  const text = textIn(body);
  const bytes = text instanceof Refusal ? undefined : fromBase64(text);
  return bytes ?? new Refusal('malformed', "The body is not base64, which the codec's encoding says it is.");
}

function withoutPrefix(body: Uint8Array): Uint8Array | Refusal {
  if (hasPrefix(body)) return body.subarray(PREFIX_BYTES);
  return new Refusal('malformed', "The body has no five-byte prefix, which the codec's schemaRegistry says it has.");
}

/** Says what bytes that are no JSON look like. This only words a reason, so a wrong guess costs nothing. */
function undeclaredLayer(bytes: Uint8Array, dialect: Dialect, headers: readonly Header[]): string | undefined {
  if (!dialect.schemaRegistry && hasPrefix(bytes)) {
    const prefix = "The body begins like a schema registry's prefix";
    if (opensJson(bytes.subarray(PREFIX_BYTES))) return `${prefix}. ${declare('schemaRegistry')}`;
    // Big-endian UTF-16 begins with a zero too.
    if (bytes[1] === 0) return `${prefix}, but no JSON follows. Avro and Protobuf need a codec of your own.`;
  }
  if (isCompressed(bytes, [])) return 'The body is compressed inside another layer, which needs a codec of your own.';
  const inside = dialect.encoding || bytes.includes(SPACE) ? undefined : withoutBase64(bytes);
  if (!(inside instanceof Uint8Array)) return undefined;
  const isReadable = opensJson(inside) || hasPrefix(inside) || isCompressed(inside, headers);
  return isReadable ? `The body looks like base64. ${declare('encoding')}` : undefined;
}

function hasPrefix(bytes: Uint8Array): boolean {
  return bytes.length >= PREFIX_BYTES && bytes[0] === 0;
}

function opensJson(bytes: Uint8Array): boolean {
  return BEGINS_LIKE_JSON.test(new TextDecoder().decode(bytes.subarray(0, 64)));
}
