import { checkChoice, checkFlag, checkKeys } from '../../options/check.ts';

/** How a producer's JSON differs from the plain kind. Nothing here is ever guessed. */
export interface JsonCodecOptions {
  /** With `base64`, every body is base64, of JSON that may be compressed. */
  readonly encoding?: 'base64' | undefined;
  /** Whether every body begins with a schema registry's five-byte prefix. The registry is not asked. Default: false. */
  readonly schemaRegistry?: boolean | undefined;
  /** Whether a string is read as the JSON inside it, bare or as the `payload` beside a `schema`. Default: false. */
  readonly nested?: boolean | undefined;
  /** With `null`, that is what `NaN`, `Infinity` and `-Infinity` become. By default they are refused. */
  readonly nonFinite?: 'null' | undefined;
  /** With `exact`, a number that a double would round is a string, as it was written. By default it is rounded. */
  readonly decimals?: 'exact' | undefined;
}

/** The options that are set, checked. */
export type Dialect = JsonCodecOptions;

export const PLAIN: Dialect = {};

export function resolveDialect(where: string, options: JsonCodecOptions): Dialect {
  checkKeys(where, options, ['encoding', 'schemaRegistry', 'nested', 'nonFinite', 'decimals']);
  const { encoding, schemaRegistry = false, nested = false, nonFinite, decimals } = options;
  return {
    ...(encoding !== undefined && { encoding: checkChoice(`${where}: encoding`, encoding ?? '', ['base64']) }),
    ...(checkFlag(`${where}: schemaRegistry`, schemaRegistry) && { schemaRegistry }),
    ...(checkFlag(`${where}: nested`, nested) && { nested }),
    ...(nonFinite !== undefined && { nonFinite: checkChoice(`${where}: nonFinite`, nonFinite ?? '', ['null']) }),
    ...(decimals !== undefined && { decimals: checkChoice(`${where}: decimals`, decimals ?? '', ['exact']) }),
  };
}

/** The sentence of a reason that names the option which would have read the body. */
export function declare(option: keyof Dialect): string {
  const values = { encoding: "'base64'", schemaRegistry: true, nested: true, nonFinite: "'null'", decimals: "'exact'" };
  return `To read it, use jsonCodec({ ${option}: ${values[option]} }).`;
}
