import { isUtf8 } from 'node:buffer';
import { printable } from '@quittance/core';

const SHOWN_BYTES = 64 * 1024;
const MOST_TYPED_BYTES = 256 * 1024;

/** A body or a header's value, for reading. What is not UTF-8 is given in base64. */
export function shownText(value: string | Uint8Array): string {
  if (typeof value === 'string') return value;
  const shown = Buffer.from(value.subarray(0, SHOWN_BYTES));
  const text = isUtf8(value) ? shown.toString() : `base64: ${shown.toString('base64')}`;
  return value.length > SHOWN_BYTES ? `${text} … (cut short)` : text;
}

export interface Typed {
  readonly text: string;
  readonly lineEnd: 'lf' | 'crlf';
}

/** A body as the text of a field, unless a browser could not send it back unchanged or would hide some of it. */
export function asTyped(body: Uint8Array | null): Typed | undefined {
  if (body === null) return { text: '', lineEnd: 'lf' };
  if (body.length > MOST_TYPED_BYTES || !isUtf8(body)) return undefined;
  const text = Buffer.from(body).toString();
  const typed = { text, lineEnd: text.includes('\r') ? 'crlf' : 'lf' } as const;
  const seen = text.replace(/[\t\r\n]/g, '');
  return printable(seen) === seen && fromTyped(typed).equals(body) ? typed : undefined;
}

/** A browser sends every line end as CRLF, so the body's own are put back. */
export function fromTyped({ text, lineEnd }: Typed): Buffer {
  return Buffer.from(text.replace(/\r\n?|\n/g, lineEnd === 'crlf' ? '\r\n' : '\n'));
}
