import { once } from 'node:events';
import { checkBody } from '../decode/body.ts';
import type { CodecConfig, OwnCodec } from '../decode/codec.ts';
import { bytesOf, isParsed, jsonOf } from '../decode/content.ts';
import { nestingHint } from '../decode/json/nested.ts';
import { Refusal } from '../decode/refusal.ts';
import { decodeText } from '../decode/text.ts';
import { isPermanent, messageOf } from '../errors.ts';
import type { Handler } from '../handler/handler.ts';
import type { Runtime } from '../ports/runtime.ts';
import { withDeadline } from '../time/waiting.ts';
import type { InFlight } from './in-flight.ts';
import type { RoundingWarning } from './rounding-warning.ts';

/** What it takes to read a message. */
export interface ReadParts {
  readonly runtime: Runtime;
  readonly config: {
    readonly codec: CodecConfig;
    readonly tombstones: 'dead-letter' | 'handle';
  };
  /** Absent where nothing will be run. */
  readonly rounding?: RoundingWarning;
}

/** Boxed, because a payload can have a field named `then`. */
export interface Decoded {
  readonly value: unknown;
}

const RETRY_MS = { least: 1_000, most: 300_000 };

/** A copy of the payload that nobody else has. A refusal's reason is fit to store. Never throws or rejects. */
export function readPayload(inFlight: InFlight, parts: ReadParts): Decoded | Refusal | Promise<Decoded | Refusal> {
  const { content, info, declared } = inFlight;
  const { codec, tombstones } = parts.config;
  if (content instanceof Refusal) return content;
  const isAbsent = isParsed(content) ? content.value === undefined : content === null && tombstones === 'handle';
  if (isAbsent) return { value: undefined };
  if (codec.kind === 'json') {
    const parsed = jsonOf(content, codec.dialect, info.rawHeaders, declared === 'text');
    if (!(parsed instanceof Refusal) && parsed.rounded) parts.rounding?.note(inFlight);
    return parsed;
  }

  if (isParsed(content) && content.rounded) parts.rounding?.note(inFlight);
  const body = checkBody(bytesOf(content));
  if (body instanceof Refusal) return body;
  if (codec.kind === 'own') return decodeWith(codec, Buffer.from(body), inFlight, parts);
  const value = codec.kind === 'text' ? decodeText(body, info.rawHeaders) : Buffer.from(body);
  return value instanceof Refusal ? value : { value };
}

/** The same for one handler, which may have no use for the body. */
export function payloadFor({ policy }: Handler, inFlight: InFlight, parts: ReadParts): ReturnType<typeof readPayload> {
  return policy.ignoresBody ? { value: undefined } : readPayload(inFlight, parts);
}

/** A sentence that names the option which a payload seems to need, for when a field is not found in it. */
export function hintFor(decoded: unknown, { config: { codec } }: ReadParts): string | undefined {
  return codec.kind === 'json' && !codec.dialect.nested ? nestingHint(decoded) : undefined;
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
