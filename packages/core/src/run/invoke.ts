import type { Handler } from '../handler/handler.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';

/** What each of a handler's functions takes before its context. */
interface LeadingArguments {
  run: [payload: unknown];
  writes: [payload: unknown];
  runBatch: [payloads: unknown[]];
  attempt: [payload: unknown];
  lookup: [payload: unknown];
  validate: [payload: unknown, reference: string];
  record: [payload: unknown, evidence: { readonly id: string }];
}

type FunctionName = keyof LeadingArguments;

/**
 * The one place that calls a handler's own functions to do its work. Where the context has `tx` and the handler has a
 * driver, the function gets the driver's transaction in its place.
 */
export function invoke<Name extends FunctionName>(
  handler: Handler,
  name: Name,
  leading: LeadingArguments[Name],
  context: { readonly signal: AbortSignal; readonly tx?: Transaction },
): unknown {
  // The types of the payload and of `tx` end where the handler is made.
  const own: (...args: unknown[]) => unknown = Reflect.get(handler, name);
  const { driver } = handler.policy;
  if (!driver || !context.tx) return own(...leading, context);
  // A query builder that is returned runs when it is awaited, in here.
  return driver['~lend'](context.tx, async (tx) => own(...leading, Object.assign(context, { tx })));
}
