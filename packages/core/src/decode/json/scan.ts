import { flawOf, type NumberFlaw } from './numbers.ts';

export const MAX_DEPTH = 256;

export interface FlawedNumber {
  readonly start: number;
  readonly end: number;
  readonly flaw: NumberFlaw;
}

/** A key that its object has had before. */
export interface Repeat {
  readonly keyAt: number;
  readonly valueAt: number;
  readonly lastValueAt: number;
}

/** What `JSON.parse` would pass over in silence, or refuse without saying why. */
export interface Findings {
  /** The scan stopped at nesting above `MAX_DEPTH`. */
  readonly tooDeep: boolean;
  readonly numbers: readonly FlawedNumber[];
  readonly repeats: readonly Repeat[];
}

const QUOTE = 0x22;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const COLON = 0x3a;
const UPPER_E = 0x45;
const UPPER_I = 0x49;
const UPPER_N = 0x4e;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const LOWER_E = 0x65;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** A double keeps any 15 digits. */
const SAFE_LENGTH = 15;

/** One pass in linear time over any text. It checks no syntax: only `tooDeep` means anything unless the text parses. */
export function scanJson(text: string): Findings {
  const numbers: FlawedNumber[] = [];
  const repeats: Repeat[] = [];
  const outerKeys: Array<Map<string, number> | undefined> = [];
  /** Where the value of each key of the open object begins. */
  let keys: Map<string, number> | undefined;
  let stringStart = 0;
  let stringEnd = 0;

  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      stringStart = at;
      stringEnd = at = closingQuote(text, at);
    } else if (code === COLON && stringEnd > stringStart) {
      const key = keyOf(text.slice(stringStart + 1, stringEnd));
      // The parser will stop at the same bad escape, so what follows does not matter.
      if (key === undefined) break;
      keys ??= new Map();
      const lastValueAt = keys.get(key);
      if (lastValueAt !== undefined) repeats.push({ keyAt: stringStart, valueAt: at + 1, lastValueAt });
      keys.set(key, at + 1);
      stringStart = stringEnd;
    } else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (outerKeys.push(keys) > MAX_DEPTH) return { tooDeep: true, numbers, repeats };
      keys = undefined;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      keys = outerKeys.pop();
    } else if (isDigit(code) || (code === MINUS && isDigit(text.charCodeAt(at + 1)))) {
      at = scanNumber(text, at, numbers) - 1;
    } else if (code === UPPER_N || code === UPPER_I || code === MINUS) {
      const word = code === UPPER_N ? 'NaN' : code === UPPER_I ? 'Infinity' : '-Infinity';
      if (!text.startsWith(word, at)) continue;
      numbers.push({ start: at, end: at + word.length, flaw: 'non-finite' });
      at += word.length - 1;
    }
  }
  return { tooDeep: false, numbers, repeats };
}

/** The text of the value that begins at `start`, in text that is known to parse. */
export function valueText(text: string, start: number): string {
  let depth = 0;
  let at = start;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) depth++;
    else if (depth === 0 && (code === COMMA || code === CLOSE_OBJECT)) break;
    else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) depth--;
  }
  return text.slice(start, at).trim();
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

function keyOf(written: string): string | undefined {
  if (!written.includes('\\')) return written;
  try {
    return JSON.parse(`"${written}"`);
  } catch {
    return undefined;
  }
}

/** Returns where the number ends. */
function scanNumber(text: string, start: number, numbers: FlawedNumber[]): number {
  let hasExponent = false;
  let end = start + 1;
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end);
    if (code === LOWER_E || code === UPPER_E) hasExponent = true;
    else if (!isDigit(code) && code !== DOT && code !== PLUS && code !== MINUS) break;
  }
  const flaw = (hasExponent || end - start > SAFE_LENGTH) && flawOf(text.slice(start, end));
  if (flaw) numbers.push({ start, end, flaw });
  return end;
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}
