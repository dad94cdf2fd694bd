import { type Duration, parseTime } from '@quittance/core';

export const MOMENT_HINT = 'Give a time in UTC, such as 2030-01-31T03:15, or an age, such as 2h.';

/** A time as a person types it, or `undefined`. An age stays one, for the ledger to count back by its own clock. */
export function parseMoment(typed: string): Date | Duration | undefined {
  const text = typed.trim().toLowerCase();
  if (/^\d+(\.\d+)?(ms|[smhd])$/.test(text)) return text as Duration;
  return [text, `${text}Z`, `${text}T00:00Z`].map(parseTime).find((time) => time instanceof Date);
}
