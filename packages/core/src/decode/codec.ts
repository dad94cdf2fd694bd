import { checkChoice, checkFunction } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { Duration } from '../ports/duration.ts';
import { dialectOf } from './json/codec.ts';
import { type Dialect, PLAIN } from './json/dialect.ts';

/** Your own way from a body to a payload. */
export interface Codec {
  /**
   * Returns data, and the same for the same body, since the fingerprint is taken from it. It may be async, and is
   * called again for each attempt. Throw `PermanentError` for a body that is malformed. Any other throw is an outage.
   */
  decode(body: Uint8Array, context: { readonly delivery: DeliveryInfo; readonly signal: AbortSignal }): unknown;
  /** How long one call may take. Default: `'30s'`. */
  readonly timeout?: Duration | undefined;
  /**
   * For how long a message is tried again through an outage, before it waits for a person. The intervals grow from a
   * second to five minutes, and its ordering key keeps its order. Default: `'24h'`.
   */
  readonly retryFor?: Duration | undefined;
}

export type CodecOption = 'json' | 'text' | 'bytes' | Codec;

export interface OwnCodec {
  readonly kind: 'own';
  readonly codec: Codec;
  readonly timeoutMs: number;
  readonly retryForMs: number;
}

export type CodecConfig =
  | { readonly kind: 'json'; readonly dialect: Dialect }
  | { readonly kind: 'text' | 'bytes'; readonly dialect?: undefined }
  | (OwnCodec & { readonly dialect?: undefined });

export function resolveCodec(where: string, option: CodecOption | undefined): CodecConfig {
  if (typeof option !== 'object' || option === null) {
    const kind = checkChoice(where, option, ['json', 'text', 'bytes']);
    return kind === 'json' ? { kind, dialect: PLAIN } : { kind };
  }
  checkFunction(`${where}.decode`, option.decode);
  const dialect = dialectOf(option);
  if (dialect) return { kind: 'json', dialect };
  return {
    kind: 'own',
    codec: option,
    timeoutMs: parseDuration(`${where}.timeout`, option.timeout ?? '30s', { minMs: 1, maxMs: 3_600_000 }),
    retryForMs: parseDuration(`${where}.retryFor`, option.retryFor ?? '24h'),
  };
}
