import { gunzipSync } from 'node:zlib';
import { Refusal } from './refusal.ts';

/** It also bounds what a compressed body may grow to. */
const MAX_BYTES = 32 * 1024 * 1024;

const GZIP = 0x1f8b;
const UTF_8 = new TextDecoder('utf-8', { fatal: true });

/** The body, if there is one and it is within the limit. */
export function checkBody(body: Uint8Array | null): Uint8Array | Refusal {
  if (body === null) return new Refusal('malformed', 'The message has no body.');
  if (body.length <= MAX_BYTES) return body;
  return new Refusal('oversized', `The body is ${body.length} bytes long, above the limit of ${MAX_BYTES}.`);
}

/** No text begins like gzip or like UTF-16's byte order mark, so neither is a guess. Never throws. */
export function decodeText(given: Uint8Array | null): string | Refusal {
  let body = checkBody(given);
  if (!(body instanceof Refusal) && markOf(body) === GZIP) body = gunzip(body);
  if (body instanceof Refusal) return body;
  const mark = markOf(body);
  const utf16 = mark === 0xfffe ? 'UTF-16LE' : mark === 0xfeff ? 'UTF-16BE' : undefined;
  try {
    return (utf16 === undefined ? UTF_8 : new TextDecoder(utf16, { fatal: true })).decode(body);
  } catch {
    return new Refusal('malformed', `The body is not valid ${utf16 ?? 'UTF-8'}.`);
  }
}

/** What a body will grow to, as its own last bytes say, if it is compressed. Otherwise 0. */
export function inflatedSize(body: unknown): number {
  if (!(body instanceof Uint8Array) || body.length < 4 || markOf(body) !== GZIP) return 0;
  return Math.min(Buffer.from(body.subarray(-4)).readUInt32LE(), MAX_BYTES);
}

function markOf(body: Uint8Array): number {
  return ((body[0] ?? 0) << 8) | (body[1] ?? 0);
}

function gunzip(body: Uint8Array): Uint8Array | Refusal {
  try {
    return gunzipSync(body, { maxOutputLength: MAX_BYTES });
  } catch (error) {
    return Object(error).code === 'ERR_BUFFER_TOO_LARGE'
      ? new Refusal('oversized', `The body decompresses to more than the limit of ${MAX_BYTES} bytes.`)
      : new Refusal('malformed', 'The body begins like gzip, but cannot be decompressed.');
  }
}
