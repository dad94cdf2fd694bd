import { Refusal } from './refusal.ts';

/** It also bounds what a compressed body may grow to. */
export const MAX_BYTES: number = 32 * 1024 * 1024;

/** The body, if there is one and it is within the limit. */
export function checkBody(body: Uint8Array | null): Uint8Array | Refusal {
  if (body === null) return new Refusal('malformed', 'The message has no body.');
  if (body.length <= MAX_BYTES) return body;
  return new Refusal('oversized', `The body is ${body.length} bytes long, above the limit of ${MAX_BYTES}.`);
}
