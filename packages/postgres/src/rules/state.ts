import { dollarQuoted } from '../database/schema.ts';
import { awaitsPublication, hasOpenCall, inDoubt, knownEffect } from './calls.ts';
import { waitsUntil } from './snapshot.ts';
import { IS_OPEN } from './unfinished.ts';

/** SQL for whether the live owner of operation `o` is waiting for a provider's answer. */
export function callInFlight(s: string): string {
  return `(${isRunning(s)} and ${hasOpenCall(s, 'k.fence = o.fence')})`;
}

/**
 * SQL for the state of operation `o` as people see it. The stored state says only who owns it and whether it is done.
 * The two states in between are derived, so that a call is indeterminate from the moment its owner's lease ends.
 */
export function publicState(s: string): string {
  return `
    case when ${awaitsPublication(s)} then 'pending-effect'
         when o.first_intent_at is null or not ${IS_OPEN} then o.state
         when ${knownEffect(s)} is not null then 'pending-effect'
         when ${callInFlight(s)} and not ${hasOpenCall(s, 'k.fence < o.fence')} then 'pending-effect'
         when o.review_since is null and ${hasOpenCall(s, 'k.pending_until > clock_timestamp()')} then 'pending-effect'
         when ${inDoubt(s)} then 'effect-indeterminate'
         else o.state end`;
}

/** SQL for whether operation `o` has an owner whose lease has not ended. */
export function isRunning(s: string): string {
  return `(o.owner is not null and ${waitsUntil(s)} > clock_timestamp())`;
}

/** The SET clause by which a person's action ends operation `o`. It raises the fence against an owner that wakes. */
export function failForGood(reason: string): string {
  return `state = 'terminal-failure', reason = ${dollarQuoted(reason)}, fence = o.fence + 1, owner = null,
          retry_at = null, review_since = null, deferred_since = null`;
}
