import { Logger as NestLogger } from '@nestjs/common';
import type { Logger } from '@quittance/core';

/** Nest's logger takes a second argument for a context or a stack, so the fields go into the line. */
export function nestLogger(): Logger {
  const logger = new NestLogger('Quittance');
  const at =
    (level: 'debug' | 'log' | 'warn' | 'error'): Logger['info'] =>
    (fields, message): void =>
      logger[level](`${message} ${JSON.stringify(fields, asJson)}`);
  return { debug: at('debug'), info: at('log'), warn: at('warn'), error: at('error') };
}

/** A handler's own fields can be anything. */
function asJson(_name: string, value: unknown): unknown {
  if (value instanceof Error) return value.stack ?? value.message;
  return typeof value === 'bigint' ? String(value) : value;
}
