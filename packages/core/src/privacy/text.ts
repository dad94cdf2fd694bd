import { Buffer } from 'node:buffer';

/** Makes any text one bounded line that is safe in Postgres, a log and a terminal. */
export function storable(text: string, maxLength = 500): string {
  if (text.length <= maxLength && /^[ -~]*$/.test(text)) return text;
  const bounded = text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…`;
  return bounded.replace(/[\t\n\r\u2028\u2029]+/g, ' ').replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, '\ufffd');
}

/** Why text cannot name something in the ledger, as the end of a sentence. A name is never mended: two could merge. */
export function textFlaw(text: string, maxBytes: number): string | undefined {
  if (text === '') return 'is empty';
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBytes) return `is ${bytes} bytes long, above the limit of ${maxBytes}`;
  if (text.trim() === '') return 'is blank';
  if (text.includes('\0')) return 'holds a NUL character, which Postgres cannot store';
  if (/\p{Cs}/u.test(text)) return 'holds a lone surrogate, which is not valid Unicode';
  return undefined;
}
