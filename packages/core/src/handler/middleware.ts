import { checkFunction, invalidOption, kindOf } from '../options/check.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { HandlerContext, InTransaction } from './context.ts';

/** One call of one of a handler's functions. */
export interface HandlerCall {
  /** Which function it is. */
  readonly name: 'run' | 'writes' | 'runBatch' | 'attempt' | 'lookup' | 'validate' | 'record' | 'onFailure';
  readonly workflow: string;
  /** Absent for `runBatch`. */
  readonly key: string | undefined;
  /** Absent where the handler has none, and for a batch whose messages have different tenants. */
  readonly tenant: string | undefined;
  /** For `runBatch`, the list of payloads. */
  readonly payload: unknown;
  /** What the function is given. */
  readonly context: Pick<HandlerContext, 'signal' | 'log'> & Partial<HandlerContext & InTransaction<unknown>>;
  /** The function's transaction for plain SQL, whatever its `driver`. Absent where it has none. */
  readonly tx: Transaction | undefined;
}

/**
 * Wraps each call of a handler's functions. `next` runs the function and gives its result or its error, and gives the same
 * if it is called again. What the middleware returns is ignored: it can fail a call, but cannot make one succeed or
 * answer for it. Its own writes through `tx` are part of the effect, but do not count as the handler's use of `tx`. One
 * that throws before `attempt` has begun leaves no call in doubt.
 */
export type Middleware = (call: HandlerCall, next: () => Promise<unknown>) => unknown;

export function resolveMiddleware(where: string, option: readonly Middleware[] = []): readonly Middleware[] {
  if (!Array.isArray(option)) throw invalidOption(`${where} must be a list of functions, but it is ${kindOf(option)}.`);
  for (const [index, each] of option.entries()) checkFunction(`${where}[${index}]`, each);
  return option;
}
