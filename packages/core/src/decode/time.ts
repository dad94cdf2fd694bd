import { isDate } from 'node:util/types';
import { kindOf } from '../options/check.ts';
import { Refusal } from './refusal.ts';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:Z|([+-]\d\d)(?::?(\d\d))?)$/i;
/** March 1973 in milliseconds. Every time of ours that is given in seconds lies below it. */
const LEAST_EPOCH_MS = 1e11;

export function parseTime(value: unknown): Date | Refusal {
  const time = timeOf(value);
  if (time instanceof Refusal) return time;
  const year = time.getUTCFullYear();
  return year >= 1 && year <= 9999 ? time : refuse('is not a time in the years 1 to 9999');
}

function timeOf(value: unknown): Date | Refusal {
  if (isDate(value)) return new Date(value);
  if (typeof value === 'string') return parseIso(value);
  if (typeof value !== 'number') return refuse(`is ${kindOf(value)}`);
  return value < LEAST_EPOCH_MS ? refuse('is a number so small that it may count seconds') : new Date(value);
}

function parseIso(text: string): Date | Refusal {
  const match = ISO_TIME.exec(text);
  if (!match) return refuse('is text, but not an ISO 8601 date and time with an offset');
  const [, day, minute, second = '00', fraction = '', offsetHours = '+00', offsetMinutes = '00'] = match;
  const local = `${day}T${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  // Date would read 30 February as a day in March.
  if (new Date(`${local}Z`).toJSON() !== `${local}Z`) return refuse('names a day or a time that does not exist');
  return new Date(`${local}${offsetHours}:${offsetMinutes}`);
}

function refuse(flaw: string): Refusal {
  return new Refusal('invalid', `occurredAt ${flaw}. Return a Date, ISO text with an offset, or epoch milliseconds.`);
}
