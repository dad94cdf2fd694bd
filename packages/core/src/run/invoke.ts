import { PermanentError } from '../errors.ts';
import { asAnswer } from '../handler/answers.ts';
import type { EffectResult } from '../handler/context.ts';
import type { Handler } from '../handler/handler.ts';
import type { Failure } from '../handler/on-failure.ts';
import { asSkip } from '../handler/skipped.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';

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
