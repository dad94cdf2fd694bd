import { Buffer } from 'node:buffer';

/** Node would skip over what is not base64, and drop whatever follows padding. */
const NOT_BASE64 = /[^\w+/=\s-]|=\s*[^=\s]/;

/** Reads either alphabet, with or without padding and line breaks. Gives `undefined` for any other text. */
export function fromBase64(text: string): Buffer | undefined {
  return NOT_BASE64.test(text) ? undefined : Buffer.from(text, 'base64');
}
