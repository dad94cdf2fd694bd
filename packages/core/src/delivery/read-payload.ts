import { once } from 'node:events';
import type { CodecConfig, OwnCodec } from '../decode/codec.ts';
import { bytesOf } from '../decode/envelopes/envelope.ts';
import { decodeJson } from '../decode/json.ts';
import { Refusal } from '../decode/refusal.ts';
import { checkBody, decodeText } from '../decode/text.ts';
import { isPermanent, messageOf } from '../errors.ts';
import type { Runtime } from '../ports/runtime.ts';
import { withDeadline } from '../time/waiting.ts';
import type { InFlight } from './in-flight.ts';

/** What it takes to read a message. */
export interface ReadParts {
  readonly runtime: Runtime;
  readonly config: {
    readonly codec: CodecConfig;
    readonly tombstones: 'dead-letter' | 'handle';
  };
}

/** Boxed, because a payload can have a field named `then`. */
export interface Decoded {
  readonly value: unknown;
}

const RETRY_MS = { least: 1_000, most: 300_000 };

/** A copy of the payload that nobody else has. A refusal's reason is fit to store. Never throws or rejects. */
export function readPayload(inFlight: InFlight, parts: ReadParts): Decoded | Refusal | Promise<Decoded | Refusal> {
  const { content } = inFlight;
  const { codec, tombstones } = parts.config;
  if (content instanceof Refusal) return content;
  if (content === null && tombstones === 'handle') return { value: undefined };
  if (content !== null && 'value' in content && (codec === 'json' || content.value === undefined))
    return structuredClone(content);

  const body = checkBody(bytesOf(content));
  if (body instanceof Refusal) return body;
  if (typeof codec === 'object') return decodeWith(codec, Buffer.from(body), inFlight, parts);
  const value = codec === 'json' ? decodeJson(body) : codec === 'text' ? decodeText(body) : Buffer.from(body);
  return value instanceof Refusal ? value : { value };
}

async function decodeWith(
  own: OwnCodec,
  body: Buffer,
  inFlight: InFlight,
  parts: ReadParts,
): Promise<Decoded | Refusal> {
  const result = await callCodec(own, body, inFlight, parts);
  if (result && 'value' in result) {
    inFlight.redactor.remember(result.value);
    return result;
  }
  const error = result ? result.error : 'the delivery was cancelled';
  // A parser's error quotes the text that it was given.
  const said = error instanceof SyntaxError ? 'a SyntaxError' : messageOf(error);
  const reason = inFlight.redactor.reason(`The codec failed: ${said}`);
  if (isPermanent(error)) return new Refusal('malformed', reason);
  const downMs = inFlight.waitedMs('codec-unavailable');
  const retryInMs = Math.min(Math.max(downMs / 2, RETRY_MS.least), RETRY_MS.most);
  return new Refusal('codec-unavailable', reason, downMs < own.retryForMs ? retryInMs : undefined);
}

/** Gives `undefined` if the delivery is cancelled first. */
function callCodec(
  { codec, timeoutMs }: OwnCodec,
  body: Buffer,
  inFlight: InFlight,
  { runtime }: ReadParts,
): Promise<Decoded | { readonly error: unknown } | undefined> {
  return inFlight.wait((done) => {
    const over = new AbortController();
    const call = async (): Promise<Decoded> => ({
      value: await codec.decode(body, { delivery: inFlight.info, signal: over.signal }),
    });
    const answer = Promise.race([call(), once(over.signal, 'abort').then(() => Promise.reject(over.signal.reason))]);
    withDeadline(runtime, timeoutMs, 'decode', answer).then(done, (error) => {
      over.abort(error);
      done({ error });
    });
    return (): void => over.abort();
  });
}
