import { logFields, type Operation, reasonFor } from '../delivery/operation.ts';
import { messageOf, PermanentError } from '../errors.ts';
import { asAnswer } from '../handler/answers.ts';
import type { EffectResult } from '../handler/context.ts';
import type { HandlerCall, Middleware } from '../handler/middleware.ts';
import type { Failure } from '../handler/on-failure.ts';
import { asSkip } from '../handler/skipped.ts';
import type { OwnedTransaction, Transaction } from '../ports/ledger/transaction.ts';
import type { Logger } from '../ports/logger.ts';
import { throughMiddleware } from './middleware.ts';

/** What each of a handler's functions takes before its context. */
interface LeadingArguments {
  run: [payload: unknown];
  writes: [payload: unknown];
  runBatch: [payloads: unknown[]];
  attempt: [payload: unknown];
  lookup: [payload: unknown];
  validate: [payload: unknown, reference: string];
  record: [payload: unknown, evidence: EffectResult];
  onFailure: [payload: unknown, failure: Failure];
}

type FunctionName = HandlerCall['name'];

/** The attempt, or the batch, on whose behalf a function is called. */
export interface Caller {
  readonly operation: Operation;
  /** All that are in the batch. */
  readonly operations?: readonly Operation[];
  /** Read only for a function that has a `tx`. */
  readonly transaction: OwnedTransaction;
  readonly parts: { readonly log: Logger; readonly config: { readonly middleware: readonly Middleware[] } };
}

type Context = HandlerCall['context'] & { readonly tx?: Transaction };

/**
 * The one place that calls a handler's own functions to do its work. From the outside in, it goes through the driver,
 * whose transaction replaces `tx`, then the middleware, and then `first`, which can keep the function from running.
 */
export function invoke<Name extends FunctionName>(
  caller: Caller,
  name: Name,
  leading: LeadingArguments[Name],
  context: Context,
  first?: () => Promise<void>,
): unknown {
  const { handler } = caller.operation;
  const { driver, ignoresBody } = handler.policy;
  const { tx } = context;
  // The types of the payload and of `tx` end where the handler is made.
  const own: (...args: unknown[]) => unknown = Reflect.get(handler, name);
  const bare = (): unknown => (name === 'writes' ? unlessBuilder(own(...leading, context)) : own(...leading, context));
  const inner = first ? (): unknown => first().then(bare) : bare;
  const outer =
    caller.parts.config.middleware.length === 0 || ignoresBody
      ? inner
      : (): unknown => wrapped(caller, { name, payload: leading[0], context, tx }, inner);
  if (!driver || !tx) return outer();
  // A query builder that is returned runs when it is awaited, in here.
  return driver['~lend'](tx, async (lent) => {
    Object.assign(context, { tx: lent });
    return outer();
  });
}

/** A middleware's own statements do not count as uses of `tx`, or they would hide a handler that wrote elsewhere. */
async function wrapped(
  caller: Caller,
  given: Omit<HandlerCall, 'workflow' | 'key' | 'tenant'>,
  own: () => unknown,
): Promise<unknown> {
  const { operation, operations, parts } = caller;
  const { workflow, key, tenant } = operation.identity;
  const isMixed = operations?.some(({ identity }) => identity.tenant !== tenant);
  const call = { ...given, workflow, key: operations ? undefined : key, tenant: (!isMixed && tenant) || undefined };
  const transaction = given.tx && caller.transaction;
  const counted = async (): Promise<unknown> => {
    transaction?.countUses(true);
    try {
      return await own();
    } finally {
      transaction?.countUses(false);
    }
  };
  transaction?.countUses(false);
  try {
    return await throughMiddleware(parts.config.middleware, call, counted, (error) =>
      parts.log.warn(
        { ...logFields(operation), reason: reasonFor(operation, messageOf(error)) },
        'a middleware failed after the provider was asked, which changes nothing',
      ),
    );
  } finally {
    transaction?.countUses(true);
  }
}

/** To await a query builder would run it, outside the transaction. */
function unlessBuilder(result: unknown): unknown {
  return result instanceof Object && 'toSQL' in result ? [result] : result;
}

/** Answers that must not pass for a success where they are not read: how each is written, and who may give it. */
const RESERVED: Readonly<Record<string, { readonly written: string; readonly from: readonly FunctionName[] }>> = {
  'not-applied': { written: 'notApplied()', from: ['attempt', 'lookup'] },
  absent: { written: 'absent()', from: ['lookup'] },
  pending: { written: 'pending()', from: ['attempt', 'lookup'] },
  handled: { written: 'handled()', from: ['onFailure'] },
  rest: { written: 'skipped() with rest', from: ['run', 'writes', 'runBatch'] },
};

/** Takes the result of a function that makes no outside call. `retryLater` is thrown, so that its work rolls back. */
export function unlessDeferred(name: FunctionName, result: unknown): unknown {
  const answer = asAnswer(result);
  if (answer?.outcome === 'retry-later') throw answer;
  const reserved = RESERVED[answer?.outcome ?? (asSkip(result)?.rest ? 'rest' : '')];
  if (!reserved || reserved.from.includes(name)) return result;
  const instead = answer?.outcome === 'not-applied' ? ' To fail for good, throw a PermanentError.' : '';
  throw new PermanentError(
    `${name} returned ${reserved.written}, which is an answer of ${reserved.from.join(' and ')} alone.${instead}`,
  );
}
