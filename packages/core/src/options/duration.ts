import { invalidOption, showAmount } from './check.ts';

/** Largest first. */
const UNITS = new Map([
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
]);

/** A hundred years, which keeps every deadline a date that both JavaScript and Postgres can hold. */
const LONGEST_MS = 36_500 * 86_400_000;

/** Returns whole milliseconds. Zero is accepted unless `minMs` says otherwise. */
export function parseDuration(option: string, value: unknown, limits: { minMs?: number; maxMs?: number } = {}): number {
  const { minMs = 0, maxMs = LONGEST_MS } = limits;
  const exact = millisecondsOf(value);
  if (!Number.isFinite(exact) || exact < 0) {
    throw invalidOption(
      `${option} must be a duration, but it is ${showAmount(value)}. ` +
        `Give milliseconds as a number, or text such as '30s' (ms, s, m, h or d).`,
    );
  }
  const ms = Math.round(exact);
  if (ms < minMs) {
    throw invalidOption(
      `${option} (${formatDuration(ms)}) is below the minimum of ${formatDuration(minMs)}. Raise it.`,
    );
  }
  if (ms > maxMs) {
    throw invalidOption(
      `${option} (${formatDuration(ms)}) is above the maximum of ${formatDuration(maxMs)}. Lower it.`,
    );
  }
  return ms;
}

/** Writes a duration in the largest unit that keeps it whole, so that a message never rounds a limit. */
export function formatDuration(ms: number): string {
  const whole = Math.round(ms);
  for (const [unit, size] of UNITS) {
    if (whole !== 0 && whole % size === 0) return `${whole / size}${unit}`;
  }
  return `${whole}ms`;
}

function millisecondsOf(value: unknown): number {
  if (typeof value === 'number') return value;
  const [, amount, unit = ''] = (typeof value === 'string' && /^(\d+|\d*\.\d+)([a-z]+)$/.exec(value)) || [];
  return Number(amount) * (UNITS.get(unit) ?? Number.NaN);
}
