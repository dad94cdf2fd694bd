import type { IncomingMessage } from 'node:http';
import { type Delivery, type Header, ID_HEADER } from '@quittance/core';
import type { Settings } from './options.ts';
import { pushedMessage } from './pubsub-push.ts';
import { Rejection } from './response.ts';

/** Where a framework leaves a body that it has read: Nest's `rawBody`, or the `body` of `express.raw()`. */
export interface ReadBody {
  readonly rawBody?: unknown;
  readonly body?: unknown;
}

/** They would be kept in custody, and belong to the sender and not to its message. */
const CREDENTIALS = ['authorization', 'proxy-authorization', 'cookie'];

/** What says when and by which way one copy of a request came. Any other header may tell two messages apart. */
const VARYING =
  /signature|timestamp|trace|retry|attempt|^(date|via|baggage|connection|x-(request|correlation)-id|x-real-ip|forwarded|x-forwarded-(for|port|proto)|(cf|x-b3|x-envoy|x-datadog|x-request)-.*)$/;

/** The message of a request that has been verified. Rejects with a `Rejection` for any other. */
export async function messageOf(request: IncomingMessage, read: ReadBody, settings: Settings): Promise<Delivery> {
  if (request.method !== 'POST') throw new Rejection(405, 'Only POST is allowed.');
  const body = await bodyOf(request, read, settings.maxBytes);
  await verify(body, request, settings);
  if (settings.format === 'pubsub') return pushedMessage(body);

  // A signature seldom covers that header, so a copy of a request could otherwise be passed off as a new message.
  const dropped = settings.id === undefined ? CREDENTIALS : [...CREDENTIALS, ID_HEADER];
  const headers = headersOf(request).filter(([name]) => !dropped.includes(name));
  const id = idOf(body, request, settings);
  const varyingHeaders = id && headers.map(([name]) => name).filter((name) => VARYING.test(name));
  return { body, headers, id, ...(varyingHeaders && { varyingHeaders }) };
}

function headersOf({ rawHeaders }: IncomingMessage): Header[] {
  const headers: Header[] = [];
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name = '', value = ''] = rawHeaders.slice(at, at + 2);
    // Node gives each byte as one character, which would garble UTF-8.
    headers.push([name.toLowerCase(), /[\x80-\xff]/.test(value) ? Buffer.from(value, 'latin1') : value]);
  }
  return headers;
}

async function bodyOf(request: IncomingMessage, { rawBody, body }: ReadBody, maxBytes: number): Promise<Buffer> {
  const kept = [rawBody, body].find(Buffer.isBuffer);
  const tooLarge = (): Rejection => new Rejection(413, `The body is above the limit of ${maxBytes} bytes.`);
  if ((kept?.length ?? Number(request.headers['content-length'])) > maxBytes) throw tooLarge();
  if (kept) return kept;
  if (request.readableDidRead) {
    throw new Rejection(
      500,
      'A body parser has read this request before httpSource. Mount it first, or have the parser keep rawBody.',
    );
  }

  const chunks: Buffer[] = [];
  let bytes = 0;
  // Destroying the request would close the connection before the response.
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function verify(body: Buffer, request: IncomingMessage, { verify }: Settings): Promise<void> {
  if (verify === 'none') return;
  // A copy, so that the message is what was sent whatever `verify` does to its own.
  const verdict = await Promise.resolve(Buffer.from(body))
    .then((copy) => verify(copy, request))
    .catch(() => false);
  if (verdict === false) throw new Rejection(401, 'The request could not be verified.');
  if (verdict !== true) throw new Rejection(500, 'The verify function of httpSource must return true or false.');
}

/** A message whose id cannot be read is still the sender's, and is kept without one. */
function idOf(body: Buffer, request: IncomingMessage, { id }: Settings): string | undefined {
  try {
    const found = typeof id === 'function' ? id(body, request) : id && request.headers[id.toLowerCase()];
    return typeof found === 'string' && found !== '' ? found : undefined;
  } catch {
    return undefined;
  }
}
