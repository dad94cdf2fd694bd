import type { Attempt, Charge, Facts } from './facts.ts';
import type { Message } from './scenario.ts';

// All that the product says it does not promise, and the judge therefore lets pass.

/**
 * Under a name that its first operation never had, work is new work: another message is, and so is the same message
 * again if it made no call. Work that is bound to a stored message is judged apart, when its operation is created. A
 * move joins no two messages that have each had an operation.
 */
export function isNewWork(first: Attempt | Charge, second: Attempt): boolean {
  if (first.names.has(second.name))
    return first.messageId !== second.messageId && [...second.names].some((name) => !first.names.has(name));
  return first.messageId !== second.messageId || !('providerKey' in first);
}

/** A tombstone has only the name under which its operation was pruned. */
export function wasPrunedUnderAnotherName(first: Charge, second: Charge, { tables }: Facts): boolean {
  return !first.names.has(second.name) && ![...first.names].some((name) => tables.operationNamed(name));
}

/**
 * A call whose record was lost protects only the copies that were sent by then, and only once somebody can know of the
 * loss. A conflicting payload is no copy: the provider is asked about another key.
 */
export function wasForgotten(first: Charge, second: Charge, facts: Facts): boolean {
  if (!facts.isCallLost(first) && !facts.isCallLost(second)) return false;
  const sentLater = facts.message(second.messageId).atMs >= (facts.rewind?.atMs ?? 0);
  if (first.messageId !== second.messageId && (sentLater || first.providerKey !== second.providerKey)) return true;
  return !(
    facts.rewind?.leftSign ||
    first.process === second.process ||
    first.reservedAfterLoss ||
    second.reservedAfterLoss
  );
}

/** Order holds within one consumer's name. A dead letter lets its followers pass, and so does `releaseKey`. */
export function mayBePassed({ id, order }: Message, { passedOver, storedUnder, deployed }: Facts): boolean {
  if (order?.behaviour === 'steps-aside') return true;
  const names = [...(storedUnder.get(id) ?? [])];
  return passedOver.has(id) || [...deployed].some(({ consumer }) => names.some((name) => name !== consumer));
}
