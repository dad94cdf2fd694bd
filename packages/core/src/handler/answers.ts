import { textFlaw } from '../privacy/text.ts';

// The package may be loaded twice, so an answer is known by a shared mark.
const ANSWER: unique symbol = Symbol.for('quittance.answer');
const MAX_ID_BYTES = 2_048;

interface Marked {
  readonly [ANSWER]: true;
}

/** The effect exists, under this id of the provider's. */
export interface Confirmed extends Marked {
  readonly outcome: 'confirmed';
  readonly id: string;
}

/** This call had no effect. */
export interface NotApplied extends Marked {
  readonly outcome: 'not-applied';
  readonly reason: string;
  readonly retry: boolean;
}

/** The provider has no effect under this key, as of now. */
export interface Absent extends Marked {
  readonly outcome: 'absent';
}

export type Answer = Confirmed | NotApplied | Absent;

/** Says that the effect exists. `id` is the provider's own name for it, and becomes the evidence. */
export function confirmed(id: string | number | bigint): Confirmed {
  const flaw = effectIdFlaw(id);
  if (flaw !== undefined) throw new TypeError(`confirmed() needs the provider's id for the effect, but it ${flaw}.`);
  return { [ANSWER]: true, outcome: 'confirmed', id: String(id) };
}

/**
 * Asserts that this call had no effect, as when the provider declined it. Return it only on the provider's word: a
 * timeout or a server error proves nothing, so let those throw. With `retry: false` the operation fails for good.
 */
export function notApplied(reason: string, { retry = true }: { readonly retry?: boolean } = {}): NotApplied {
  return { [ANSWER]: true, outcome: 'not-applied', reason: String(reason), retry };
}

/** Says that a lookup found nothing. A call may still be on its way, so this alone never allows a repeat. */
export function absent(): Absent {
  return { [ANSWER]: true, outcome: 'absent' };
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
