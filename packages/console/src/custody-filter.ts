import { type CustodyFilter, type Duration, quoted } from '@quittance/core';
import { parsed } from './address.ts';
import { MOMENT_HINT, parseMoment } from './moment.ts';
import { Refusal } from './refusal.ts';
import type { Visit } from './visit.ts';

/** The parameters of an address that pick messages, beside the `id` of each that was selected. */
const NAMES = ['group', 'workflow', 'consumer', 'tenant', 'cause', 'error', 'since', 'until'] as const;

type FilterName = (typeof NAMES)[number];

/** Those that were given, to pass on to another page. */
export function filterQuery({ asked }: Visit): Partial<Record<FilterName, string>> {
  return Object.fromEntries(NAMES.map((name) => [name, asked(name)?.trim()]).filter(([, value]) => value));
}

export function filterIn(visit: Visit): CustodyFilter {
  const { since, until, cause, ...named } = filterQuery(visit);
  const ids = parsed(visit.address).searchParams.getAll('id');
  return {
    ...named,
    cause: cause as CustodyFilter['cause'],
    // One that has been redriven since it was ticked is no longer what was meant.
    ...(ids.length > 0 && { custodyIds: ids, needsPerson: true }),
    failedSince: timeIn(since),
    failedBefore: timeIn(until),
  };
}

export function timeIn(text: string | undefined): Date | Duration | undefined {
  if (text === undefined) return undefined;
  const time = parseMoment(text);
  if (time !== undefined) return time;
  throw new Refusal(400, `${quoted(text)} is no time. ${MOMENT_HINT}`);
}

/** The same filter, without the messages that wait for a worker. */
export function deadLettersIn(visit: Visit): CustodyFilter {
  const filter = filterIn(visit);
  return { ...filter, failedSince: filter.failedSince ?? new Date(0) };
}
