import { checkFlag, checkKeys, invalidOption } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';
import { textFlaw } from '../privacy/text.ts';

// The package may be loaded twice, so an answer is known by a shared mark.
const ANSWER: unique symbol = Symbol.for('quittance.answer');
const MAX_ID_BYTES = 2_048;

interface Marked {
  readonly [ANSWER]: true;
}

/** A JSON value of up to 8 KiB. One that cannot be stored is left out, and its answer is stored all the same. */
type Data = string | number | boolean | object | null | undefined;

/** The effect exists, under this id of the provider's. */
export interface Confirmed extends Marked {
  readonly outcome: 'confirmed';
  readonly id: string;
  /** @internal */
  readonly data: unknown;
}

/** This call had no effect. */
export interface NotApplied extends Marked {
  readonly outcome: 'not-applied';
  readonly reason: string;
  readonly retry: boolean;
  /** @internal */
  readonly retryAfterMs: number | undefined;
  /** @internal */
  readonly data: unknown;
  /** @internal */
  readonly newKey: boolean;
}

/** The provider has no effect under this key, as of now. */
export interface Absent extends Marked {
  readonly outcome: 'absent';
  /** @internal */
  readonly newKey: boolean;
}

/** The provider has the call, and will give its result later. */
export interface Pending extends Marked {
  readonly outcome: 'pending';
  readonly id: string;
  /** @internal */
  readonly withinMs: number;
}

/** The message cannot be handled yet. */
export interface RetryLater extends Marked {
  readonly outcome: 'retry-later';
  readonly reason: string;
  /** @internal */
  readonly delayMs: number;
  /** @internal */
  readonly releaseKey: boolean;
}

/** A failure has been dealt with, and needs no person. */
export interface Handled extends Marked {
  readonly outcome: 'handled';
  readonly reason: string;
}

export type Answer = Confirmed | NotApplied | Absent | Pending | RetryLater | Handled;

/** Any result that Quittance does not read, such as a query's. */
export type NoAnswer =
  // biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing must fit.
  void | null | string | number | boolean | (object & { readonly [ANSWER]?: never; readonly then?: never });

interface NotAppliedOptions {
  /** With `false`, the operation fails for good. */
  readonly retry?: boolean | undefined;
  /** The wait that the provider asks for. It spends no attempt, and `retry.within` bounds it. */
  readonly retryAfter?: Duration | undefined;
  /** Kept with the evidence, for `onFailure`. */
  readonly data?: Data;
  /** Gives the next call another `idempotencyKey`, for a provider that would replay this answer. */
  readonly newKey?: boolean | undefined;
}

/**
 * Says that the effect exists. `id` is the provider's own name for it, and becomes the evidence. `data` is kept with
 * it, for `record` and for later handlers of the list.
 */
export function confirmed(id: string | number | bigint, data?: Data): Confirmed {
  return { [ANSWER]: true, outcome: 'confirmed', id: providerId('confirmed', id), data };
}

/**
 * Asserts that this call had no effect, as when the provider declined it. Return it only on the provider's word: a
 * timeout or a server error proves nothing, so let those throw. With `retry: false` the operation fails for good.
 */
export function notApplied(
  reason: string,
  options: NotAppliedOptions & { readonly retry: false },
): NotApplied & { readonly retry: false };
export function notApplied(reason: string, options?: NotAppliedOptions): NotApplied;
export function notApplied(reason: string, options: NotAppliedOptions = {}): NotApplied {
  checkKeys('notApplied()', options, ['retry', 'retryAfter', 'data', 'newKey']);
  const { retry = true, retryAfter, data, newKey = false } = options;
  return {
    [ANSWER]: true,
    outcome: 'not-applied',
    reason: String(reason),
    retry,
    retryAfterMs: retryAfter === undefined ? undefined : parseDuration('notApplied(): retryAfter', retryAfter),
    data,
    newKey: checkFlag('notApplied(): newKey', newKey),
  };
}

/**
 * Says that a lookup found nothing. A call may still be on its way, so this alone never allows a repeat. With `newKey`,
 * the next call waits until `absentAfter` has made the absence proof, and then gets another `idempotencyKey`.
 */
export function absent(options: { readonly newKey?: boolean | undefined } = {}): Absent {
  checkKeys('absent()', options, ['newKey']);
  return { [ANSWER]: true, outcome: 'absent', newKey: checkFlag('absent(): newKey', options.newKey ?? false) };
}

/**
 * Says that the provider has the call under this id, and will give its result later: to `lookup`, or through
 * `complete`. It is never called again. With no result after `within`, a person decides.
 */
export function pending(id: string | number | bigint, options: { readonly within: Duration }): Pending {
  checkKeys('pending()', options, ['within']);
  const withinMs = parseDuration('pending(): within', options.within, { minMs: 1 });
  return { [ANSWER]: true, outcome: 'pending', id: providerId('pending', id), withinMs };
}

/**
 * Says "not yet": the transaction rolls back, and the message comes again after `delay` with no attempt spent. From
 * `attempt`, it asserts that no call was made. With `releaseKey`, it gives up its place in its ordering key.
 *
 * `record` and `onFailure` can return it too. It does not open the breaker. A very short delay is raised: to 10 ms at
 * first, and gradually to a second. One that would end past `retry.within` fails the operation at once.
 */
export function retryLater(
  delay: Duration,
  options: { readonly reason?: string | undefined; readonly releaseKey?: boolean | undefined } = {},
): RetryLater {
  checkKeys('retryLater()', options, ['reason', 'releaseKey']);
  return {
    [ANSWER]: true,
    outcome: 'retry-later',
    reason: String(options.reason ?? 'Its handler asked to be tried later.'),
    delayMs: parseDuration('retryLater(): delay', delay),
    releaseKey: checkFlag('retryLater(): releaseKey', options.releaseKey ?? false),
  };
}

/** Return it from `onFailure` to say that no person is needed. The message is settled as compensated. */
export function handled(reason: string): Handled {
  if (typeof reason !== 'string' || reason.trim() === '') {
    throw invalidOption(`handled() needs a reason for the evidence, such as handled('order cancelled').`);
  }
  return { [ANSWER]: true, outcome: 'handled', reason };
}

export function asAnswer(value: unknown): Answer | undefined {
  return value instanceof Object && ANSWER in value ? (value as Answer) : undefined;
}

/** What keeps a value from being stored as the name of an effect, if anything does. */
export function effectIdFlaw(id: unknown): string | undefined {
  if (typeof id === 'string' || typeof id === 'bigint' || Number.isSafeInteger(id))
    return textFlaw(String(id), MAX_ID_BYTES);
  return id === undefined || id === null ? 'is missing' : 'is not a string or a whole number';
}

function providerId(answer: 'confirmed' | 'pending', id: unknown): string {
  const flaw = effectIdFlaw(id);
  if (flaw !== undefined) throw new TypeError(`${answer}() needs the provider's id for the effect, but it ${flaw}.`);
  return String(id);
}
