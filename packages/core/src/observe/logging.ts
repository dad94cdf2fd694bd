import { pino } from 'pino';
import { invalidOption } from '../options/check.ts';
import type { HandlerLogger, Logger } from '../ports/logger.ts';

const METHODS = ['debug', 'info', 'warn', 'error'] as const;
const LEVELS = [...METHODS, 'silent'];

/** The `logger` option as a logger. */
export function resolveLogger(option: Logger | false | undefined): Logger {
  if (option === false) return pino({ enabled: false });
  if (option === undefined) {
    const level = process.env.QUITTANCE_LOG_LEVEL?.trim().toLowerCase() || 'info';
    if (!LEVELS.includes(level))
      throw invalidOption(`QUITTANCE_LOG_LEVEL (${level}) must be one of ${LEVELS.join(', ')}.`);
    return pino({ name: 'quittance', level });
  }
  if (!METHODS.every((method) => typeof option?.[method] === 'function')) {
    throw invalidOption(`logger must have the methods ${METHODS.join(', ')}, as pino does, or be false for none.`);
  }
  return option;
}

/** A logger that adds `fields` to each line. A fault in the user's logger never reaches the work being logged. */
export function withFields(log: Logger, fields: Record<string, unknown>): HandlerLogger {
  const method =
    (level: keyof Logger) =>
    (first: Record<string, unknown> | string, message?: string): void => {
      try {
        if (typeof first === 'string') log[level](fields, first);
        else log[level]({ ...fields, ...first }, message ?? '');
      } catch {}
    };
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error') };
}
