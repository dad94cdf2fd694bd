import { checkKeys, invalidOption } from '../options/check.ts';
import { formatDuration, parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';
import type { LeasePolicy } from './policy.ts';

/** How long one attempt may hold an operation. */
export interface LeaseOptions {
  /** How long a dead worker's work waits to be taken over. Renewed while work advances. Default `'30s'`. */
  readonly duration?: Duration | undefined;
  /** The longest that one attempt may run, however well it advances. Default `'15m'`. */
  readonly cap?: Duration | undefined;
  /** The longest that an attempt may go without `progress()` or a finished statement. Default `'5m'`. */
  readonly stallAfter?: Duration | undefined;
}

/** The maximum is the last whole day that a Node timer can wait for. */
const LIMITS = { minMs: 50, maxMs: 24 * 86_400_000 };

/** A default gives way to what the user set, so that setting one option never makes another wrong. */
export function resolveLease(options: LeaseOptions = {}): LeasePolicy {
  checkKeys('lease', options, ['duration', 'cap', 'stallAfter']);
  const given = (name: keyof LeaseOptions): number | undefined =>
    options[name] === undefined ? undefined : parseDuration(`lease.${name}`, options[name], LIMITS);

  const duration = given('duration');
  const capMs = given('cap') ?? Math.max(15 * 60_000, duration ?? 0);
  const durationMs = duration ?? Math.min(30_000, capMs);
  const stallAfterMs = given('stallAfter') ?? Math.min(5 * 60_000, capMs);
  checkWithinCap('lease.duration', durationMs, capMs);
  checkWithinCap('lease.stallAfter', stallAfterMs, capMs);
  return { durationMs, capMs, stallAfterMs };
}

function checkWithinCap(option: string, ms: number, capMs: number): void {
  if (ms <= capMs) return;
  throw invalidOption(
    `${option} (${formatDuration(ms)}) is above lease.cap (${formatDuration(capMs)}). Lower it, or raise lease.cap.`,
  );
}
