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
const ECHO_BYTES = 4096;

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

async function decodeWith(
  { codec, timeoutMs, retryForMs }: OwnCodec,
  body: Buffer,
  held: Held,
  { runtime, custody }: Pipeline,
): Promise<Decoded | Refusal> {
  const over = new AbortController();
  const call = async (): Promise<Decoded> => ({
    value: await codec.decode(body, { delivery: held.info, signal: over.signal }),
  });
  try {
    return await withDeadline(runtime, timeoutMs, 'decode', call());
  } catch (error) {
    over.abort(error);
    // A parser's error quotes the text that it was given.
    const said = error instanceof SyntaxError ? 'a SyntaxError' : messageOf(error);
    const reason = safeReason(`The codec failed: ${said}`, { decoded: echoesOf(body), delivery: held.info });
    if (isPermanent(error)) return new Refusal('malformed', reason);
    const heldMs = held.arrival.via === 'custody' ? custody.rowOf(held.delivery).heldMs : 0;
    const retryInMs = Math.min(Math.max(heldMs / 2, RETRY_MS.least), RETRY_MS.most);
    return new Refusal('codec-unavailable', reason, heldMs < retryForMs ? retryInMs : undefined);
  }
}

/** The runs of a body that could be quoted in an error. */
function echoesOf(body: Buffer): string[] {
  return body
    .subarray(0, ECHO_BYTES)
    .toString()
    .split(/[\p{C}\ufffd"]+/u);
}
