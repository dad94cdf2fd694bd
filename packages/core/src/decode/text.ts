import type { Header } from '../ports/broker/delivery.ts';
import { checkBody } from './body.ts';
import { decompress } from './compression.ts';
import { Refusal } from './refusal.ts';

const UTF_8 = new TextDecoder('utf-8', { fatal: true });

/** The text of a body, which may be compressed. Never throws. */
export function decodeText(given: Uint8Array | null, headers: readonly Header[] = []): string | Refusal {
  const body = checkBody(given);
  const bytes = body instanceof Refusal ? body : decompress(body, headers);
  return bytes instanceof Refusal ? bytes : textIn(bytes);
}

/** No UTF-8 begins like UTF-16's byte order mark, so that is no guess. Never throws. */
export function textIn(bytes: Uint8Array): string | Refusal {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const utf16 = mark === 0xfffe ? 'UTF-16LE' : mark === 0xfeff ? 'UTF-16BE' : undefined;
  try {
    return (utf16 === undefined ? UTF_8 : new TextDecoder(utf16, { fatal: true })).decode(bytes);
  } catch {
    return new Refusal('malformed', `The body is not valid ${utf16 ?? 'UTF-8'}.`);
  }
}
