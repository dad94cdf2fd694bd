import { isDeepStrictEqual } from 'node:util';

const MAX_BYTES = 32 * 1024 * 1024;
const MAX_DEPTH = 256;

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|-?\d[\d.eE+-]*/g;

/** A second reading of a body, by the rules that a worker follows. `undefined` where a worker must refuse it. */
export function payloadOf(body: Uint8Array): unknown {
  if (body.length > MAX_BYTES) return undefined;
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(body);
    const payload = JSON.parse(text.replace(TOKEN, keepDigits), (_, value) => (value === 0 ? 0 : value));
    checkMembers(JSON.parse(text.replace(TOKEN, keepMembers)), 1);
    return payload;
  } catch {
    return undefined;
  }
}

/** `JSON.parse` would round an integer past 2^53, and take two such ids for one. */
function keepDigits(token: string): string {
  const digits = /^(-?[1-9]\d*)(?:\.0+)?$/.exec(token)?.[1];
  return digits === undefined || Number.isSafeInteger(Number(digits)) ? token : `"${digits}"`;
}

/** `JSON.parse` would keep one value of a repeated key, so each key gets its position in front. */
function keepMembers(token: string, position: number): string {
  return token.endsWith(':') ? `"${position} ${token.slice(1)}` : keepDigits(token);
}

/** Takes the positions off again. Throws for what a worker refuses, such as a key with two different values. */
function checkMembers(value: unknown, depth: number): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('too large for a double');
  if (typeof value !== 'object' || value === null) return value;
  if (depth > MAX_DEPTH) throw new RangeError('nested too deeply');
  if (Array.isArray(value)) return value.map((item) => checkMembers(item, depth + 1));
  const members = new Map<string, unknown>();
  for (const [numbered, written] of Object.entries(value)) {
    const [key, member] = [numbered.replace(/^\d+ /, ''), checkMembers(written, depth + 1)];
    if (members.has(key) && !isDeepStrictEqual(members.get(key), member)) throw new RangeError('two values for a key');
    members.set(key, member);
  }
  return members;
}
