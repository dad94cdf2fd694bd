/** Why a double cannot stand for a number as it was written. */
export type NumberFlaw = 'big-integer' | 'rounded' | 'overflow' | 'non-finite';

const DECIMAL = /^-?(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i;

/** `undefined` where the double prints as the same number, however that is spelt. So `0.1` and `1.50` have no flaw. */
export function flawOf(written: string): NumberFlaw | undefined {
  const value = Number(written);
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+(?:\.0+)?$/.test(written)) return 'big-integer';
  // It is no number at all, which the parser will say.
  if (Number.isNaN(value)) return undefined;
  if (!Number.isFinite(value)) return 'overflow';
  const printed = String(value);
  return printed === written || normalized(printed) === normalized(written) ? undefined : 'rounded';
}

/** The significant digits, and the place of the first. */
function normalized(written: string): string {
  const [, whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(written) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first === -1) return '0';
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return `${digits.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}
