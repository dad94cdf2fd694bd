import { inspect } from 'node:util';
import { Logger as NestLogger } from '@nestjs/common';
import type { Logger } from '@quittance/core';

/** A handler's own fields can be anything, and JSON would throw at a cycle or a bigint. */
const ONE_LINE = { breakLength: Number.POSITIVE_INFINITY, compact: true, depth: 4 };

/** Nest's logger takes a second argument for a context or a stack, so the fields go into the line. */
export function nestLogger(): Logger {
  const logger = new NestLogger('Quittance');
  const at =
    (level: 'debug' | 'log' | 'warn' | 'error'): Logger['info'] =>
    (fields, message): void =>
      logger[level](`${message} ${inspect(fields, ONE_LINE)}`);
  return { debug: at('debug'), info: at('log'), warn: at('warn'), error: at('error') };
}
