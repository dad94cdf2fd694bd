import type { DeliveryInfo } from '../ports/delivery-info.ts';

const MAX_VALUES = 100_000;

/** A map can be keyed by an address or an account number. Ordinary field names stay: they make a reason useful. */
const NAME_THAT_IS_DATA = /[@\s]|\d{3}/;

const SEARCHED_LENGTH = 65_536;

/** The text of each string and number in a message, or `undefined` if there are too many to look through. */
export type Values = ReadonlySet<string> | undefined;
export function valuesOf(decoded: unknown, delivery?: DeliveryInfo): Values {
  const found = new Set<string>();
  const rawValues = delivery?.rawHeaders.map(([, value]) => value);
  // A set visits what is added while it is read, and each member once, so a cycle ends.
  const reached = new Set<unknown>([decoded, Object.values(delivery?.headers ?? {}), rawValues, partsOf(decoded)]);
  for (const value of reached) {
    if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint') {
      found.add(String(value));
    } else if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)) {
      const names = Array.isArray(value) ? [] : Object.keys(value).filter((name) => NAME_THAT_IS_DATA.test(name));
      for (const member of Array.isArray(value) ? value : [...names, ...Object.values(value)]) {
        if (reached.add(member).size > MAX_VALUES) return undefined;
      }
    }
  }
  return found;
}

/** A payload that is only text or bytes has no fields, so each line, cell and word of its start is taken for one. */
function partsOf(decoded: unknown): string[] {
  const start = decoded instanceof Uint8Array ? Buffer.from(decoded.subarray(0, SEARCHED_LENGTH)).toString() : decoded;
  if (typeof start !== 'string') return [];
  const text = start.slice(0, SEARCHED_LENGTH);
  return [/[\p{C}\ufffd"]+/u, /[\p{C}\ufffd"',;|<>=]+/u, /[^\p{L}\p{N}@._+-]+/u].flatMap((between) =>
    text.split(between),
  );
}
