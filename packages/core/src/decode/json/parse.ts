import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../refusal.ts';
import { type Dialect, declare } from './dialect.ts';
import type { NumberFlaw } from './numbers.ts';
import { type FlawedNumber, MAX_DEPTH, type Repeat, scanJson, valueText } from './scan.ts';
import { syntaxFlaw } from './syntax.ts';

/** Boxed, because a payload can have a field named `then`. */
export interface Parsed {
  readonly value: unknown;
  /** Whether a number in it has lost digits. */
  readonly rounded?: boolean | undefined;
}

/** How much text is parsed a second time, to compare the values of repeated keys that are spelt differently. */
const MAX_COMPARED = 1024 * 1024;

/** Reads text exactly or returns a `Refusal`, whose reason calls it `subject` and quotes none of it. Never throws. */
export function parseJson(text: string, { nonFinite, decimals }: Dialect, subject = 'The body'): Parsed | Refusal {
  const { tooDeep, numbers, repeats } = scanJson(text);
  if (tooDeep) return new Refusal('oversized', `${subject} is nested deeper than the limit of ${MAX_DEPTH} levels.`);
  const refuse = (flaw: string): Refusal => new Refusal('malformed', `${subject} ${flaw}`);
  const first = (flaw: NumberFlaw): FlawedNumber | undefined => numbers.find((number) => number.flaw === flaw);

  let value: unknown;
  try {
    // Numbers are parsed as they came even when they must be parsed again, since added quotes could mend bad syntax.
    value = JSON.parse(first('non-finite') ? rewrite(text, numbers, standIn) : text);
  } catch (error) {
    return refuse(`is not valid JSON${syntaxFlaw(text, error)}.`);
  }
  if (numbers.length === 0 && repeats.length === 0) return { value };

  const unreadable = !nonFinite && first('non-finite');
  if (unreadable) return refuse(`has NaN or an infinity at position ${unreadable.start}. ${declare('nonFinite')}`);
  const overflow = !decimals && first('overflow');
  if (overflow)
    return refuse(`has a number too large for a double at position ${overflow.start}. ${declare('decimals')}`);
  const ambiguity = ambiguityOf(text, repeats);
  if (ambiguity !== undefined) return refuse(ambiguity);

  const changed = decimals ? numbers : numbers.filter(({ flaw }) => flaw !== 'rounded');
  if (changed.length > 0) value = JSON.parse(rewrite(text, changed, exactly));
  return { value, rounded: changed.length < numbers.length };
}

/** Parsers disagree on which value of a repeated key counts, which matters unless they are equal to the last digit. */
function ambiguityOf(text: string, repeats: readonly Repeat[]): string | undefined {
  const read = (json: string): unknown => JSON.parse(rewrite(json, scanJson(json).numbers, exactly));
  let compared = 0;
  for (const { keyAt, valueAt, lastValueAt } of repeats) {
    const [last, next] = [valueText(text, lastValueAt), valueText(text, valueAt)];
    if (last === next) continue;
    compared += last.length + next.length;
    if (compared > MAX_COMPARED)
      return `repeats keys with over ${MAX_COMPARED} characters of values that are not alike.`;
    if (!isDeepStrictEqual(read(last), read(next))) return `repeats a key with another value at position ${keyAt}.`;
  }
  return undefined;
}

function rewrite(text: string, numbers: readonly FlawedNumber[], as: typeof exactly): string {
  let rewritten = '';
  let copied = 0;
  for (const { start, end, flaw } of numbers) {
    rewritten += text.slice(copied, start) + as(text.slice(start, end), flaw);
    copied = end;
  }
  return rewritten + text.slice(copied);
}

function exactly(written: string, flaw: NumberFlaw): string {
  if (flaw === 'non-finite') return 'null';
  return `"${flaw === 'big-integer' ? written.split('.')[0] : written}"`;
}

/** As long as the word, so that an error's position is still right, and valid only where a value would be. */
function standIn(written: string, flaw: NumberFlaw): string {
  return flaw === 'non-finite' ? '[]'.padEnd(written.length) : written;
}
