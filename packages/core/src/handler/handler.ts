import type { ExternalHandler } from './external.ts';
import type { ReproducibleHandler } from './reproducible.ts';
import type { TransactionalHandler } from './transactional.ts';

/** Anything that a consumer can run. */
export type Handler = TransactionalHandler | ExternalHandler | ReproducibleHandler;

const KINDS: readonly unknown[] = ['transactional', 'external', 'reproducible'] satisfies Handler['kind'][];

/** Whether many of its messages share one commit. */
export function sharesCommits(handler: Handler): boolean {
  return handler.kind === 'transactional' && !handler.run;
}

/** Goes by shape, since the handler may come from another copy of this package. */
export function isHandler(value: unknown): value is Handler {
  const handler = value as Partial<Handler> | null | undefined;
  return KINDS.includes(handler?.kind) && typeof handler?.policy?.workflow === 'string';
}
