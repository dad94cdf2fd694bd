import { Buffer } from 'node:buffer';
import { isUint8Array } from 'node:util/types';
import { PermanentError } from '../../errors.ts';
import { invalidOption, kindOf } from '../../options/check.ts';
import type { DeliveryInfo } from '../../ports/delivery-info.ts';
import { Refusal } from '../refusal.ts';
import { type Dialect, type JsonCodecOptions, resolveDialect } from './dialect.ts';
import { readJson } from './read.ts';

/** It marks the function, since a codec that is spread into another may have been given another `decode`. */
const DIALECT = Symbol.for('quittance.dialect');

/** A consumer's `codec`, or a part of your own. */
export interface JsonCodec {
  /**
   * Returns the payload at once, or throws `PermanentError`. Pass your codec's `context` on where a header may declare
   * the body's compression.
   */
  decode(body: Uint8Array | string, context?: { readonly delivery: DeliveryInfo }): unknown;
}

/** The built-in JSON reader, for a producer's dialect. With no options it is the same as `codec: 'json'`. */
export function jsonCodec(options: JsonCodecOptions = {}): JsonCodec {
  const dialect = resolveDialect('jsonCodec()', options);
  const decode: JsonCodec['decode'] = (body, context) => {
    const bytes = typeof body === 'string' ? Buffer.from(body) : body;
    if (!isUint8Array(bytes)) throw invalidOption(`decode takes a Uint8Array or a string, but got ${kindOf(body)}.`);
    const parsed = readJson(bytes, dialect, context?.delivery?.rawHeaders ?? []);
    if (parsed instanceof Refusal) throw new PermanentError(parsed.reason);
    return parsed.value;
  };
  return { decode: Object.assign(decode, { [DIALECT]: dialect }) };
}

/** The dialect of a codec that `jsonCodec` made. A worker reads that itself, with no deadline and no copy of the body. */
export function dialectOf({ decode }: { readonly decode: unknown }): Dialect | undefined {
  return Object(decode)[DIALECT];
}
