import type { IncomingMessage } from 'node:http';
import {
  checkChoice,
  checkCount,
  checkFunction,
  checkKeys,
  checkText,
  type Duration,
  invalidOption,
  parseDuration,
} from '@quittance/core';

/** What `httpSource` takes. */
export interface HttpSourceOptions {
  /** Names the endpoint across deploys. Custody is kept under `http:` and this name. */
  readonly name: string;
  /**
   * Says whether the request is from the sender, given the exact bytes of its body. `false` or a throw is answered with
   * 401, and nothing is stored. Say `'none'` only where something in front of the server has checked that.
   */
  readonly verify: ((body: Buffer, request: IncomingMessage) => boolean | Promise<boolean>) | 'none';
  /** With `pubsub`, the body is a push from Google Pub/Sub, and the message is the one inside it. Default: `plain`. */
  readonly format?: 'plain' | 'pubsub' | undefined;
  /**
   * The sender's id for the message, the same on each of its retries: a header's name, or a function. A retry is then
   * the same message if its body and its headers are the same, apart from those of signatures, times, proxies and
   * tracing. Any other retry is a new copy, which is not tied to the first one's work if a deploy changes the handler's
   * key. With `id`, the header `quittance-id` is dropped.
   */
  readonly id?: string | ((body: Buffer, request: IncomingMessage) => string | undefined) | undefined;
  /** A longer body is answered with 413. Default: 1 MiB, or 14 MiB for `pubsub`. */
  readonly maxBytes?: number | undefined;
  /**
   * Keep it below the sender's timeout. A message that is not done in half of it goes into custody. Before that, reading
   * the body and `verify` may together take as long again, and are then answered with 503. Default: `'4s'`.
   */
  readonly respondWithin?: Duration | undefined;
}

export interface Settings extends Pick<HttpSourceOptions, 'name' | 'verify' | 'id'> {
  readonly format: 'plain' | 'pubsub';
  readonly maxBytes: number;
  readonly respondWithinMs: number;
}

const MIB = 1024 * 1024;

export function resolveOptions(options: HttpSourceOptions): Settings {
  checkKeys('httpSource', options, ['name', 'verify', 'format', 'id', 'maxBytes', 'respondWithin']);
  const { verify, id } = options;
  if (typeof verify !== 'function' && verify !== 'none') {
    throw invalidOption(
      "httpSource: verify must be a function that checks the sender's signature. To take anybody's requests, say verify: 'none'.",
    );
  }
  const format = checkChoice('httpSource: format', options.format, ['plain', 'pubsub']);
  if (format === 'pubsub' && id !== undefined)
    throw invalidOption("httpSource: id has no effect with format: 'pubsub', which has its own. Leave it out.");
  if (id !== undefined) (typeof id === 'string' ? checkText : checkFunction)('httpSource: id', id);
  // Pub/Sub's largest message is 10 MB, and a push has it in base64.
  const maxBytes = options.maxBytes ?? (format === 'pubsub' ? 14 * MIB : MIB);
  return {
    name: checkText('httpSource: name', options.name, { maxBytes: 200 }),
    verify,
    format,
    id,
    maxBytes: checkCount('httpSource: maxBytes', maxBytes, { max: 32 * MIB }),
    respondWithinMs: parseDuration('httpSource: respondWithin', options.respondWithin ?? '4s', {
      minMs: 100,
      maxMs: 3_600_000,
    }),
  };
}
