import { once } from 'node:events';
import { waitedMs } from '../custody/stranded.ts';
import { isPermanent, messageOf } from '../errors.ts';
import type { Held } from '../intake/held.ts';
import { safeReason } from '../privacy/reason.ts';
import { withDeadline } from '../time/waiting.ts';
import type { Pipeline } from '../worker/services.ts';
import type { OwnCodec } from './codec.ts';
import { bytesOf } from './envelopes/envelope.ts';
import { decodeJson } from './json.ts';
import { Refusal } from './refusal.ts';
import { checkBody, decodeText } from './text.ts';

/** Boxed, because a payload can have a field named `then`. */
export interface Decoded {
  readonly value: unknown;
}

const RETRY_MS = { least: 1_000, most: 300_000 };

/** A copy of the payload that nobody else has. A refusal's reason is fit to store. Never throws or rejects. */
export function decode(held: Held, pipeline: Pipeline): Decoded | Refusal | Promise<Decoded | Refusal> {
  const { content } = held;
  const { codec, tombstones } = pipeline.config;
  if (content instanceof Refusal) return content;
  if (content === null && tombstones === 'handle') return { value: undefined };
  if (content !== null && 'value' in content && (codec === 'json' || content.value === undefined))
    return structuredClone(content);

  const body = checkBody(bytesOf(content));
  if (body instanceof Refusal) return body;
  if (typeof codec === 'object') return decodeWith(codec, Buffer.from(body), held, pipeline);
  const value = codec === 'json' ? decodeJson(body) : codec === 'text' ? decodeText(body) : Buffer.from(body);
  return value instanceof Refusal ? value : { value };
}

async function decodeWith(own: OwnCodec, body: Buffer, held: Held, pipeline: Pipeline): Promise<Decoded | Refusal> {
  const result = await callCodec(own, body, held, pipeline);
  if (result && 'value' in result) return result;
  const error = result ? result.error : 'the delivery was recalled';
  // A parser's error quotes the text that it was given.
  const said = error instanceof SyntaxError ? 'a SyntaxError' : messageOf(error);
  const { redact } = pipeline.config;
  const reason = safeReason(`The codec failed: ${said}`, { decoded: body, delivery: held.info, redact });
  if (isPermanent(error)) return new Refusal('malformed', reason);
  const downMs = waitedMs(held, 'codec-unavailable', pipeline);
  const retryInMs = Math.min(Math.max(downMs / 2, RETRY_MS.least), RETRY_MS.most);
  return new Refusal('codec-unavailable', reason, downMs < own.retryForMs ? retryInMs : undefined);
}

/** Gives `undefined` if the delivery is recalled first. */
function callCodec(
  { codec, timeoutMs }: OwnCodec,
  body: Buffer,
  held: Held,
  { runtime }: Pipeline,
): Promise<Decoded | { readonly error: unknown } | undefined> {
  return held.wait((done) => {
    const over = new AbortController();
    const call = async (): Promise<Decoded> => ({
      value: await codec.decode(body, { delivery: held.info, signal: over.signal }),
    });
    const answer = Promise.race([call(), once(over.signal, 'abort').then(() => Promise.reject(over.signal.reason))]);
    withDeadline(runtime, timeoutMs, 'decode', answer).then(done, (error) => {
      over.abort(error);
      done({ error });
    });
    return (): void => over.abort();
  });
}
