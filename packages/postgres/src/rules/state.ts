import { awaitsPublication, hasOpenCall, inDoubt, knownEffect } from './calls.ts';
import { waitsUntil } from './snapshot.ts';

/** SQL for whether the live owner of operation `o` is waiting for a provider's answer. */
export function callInFlight(s: string): string {
  return `(o.owner is not null and ${waitsUntil(s)} > clock_timestamp() and ${hasOpenCall(s, 'k.fence = o.fence')})`;
}

/**
 * SQL for the state of operation `o` as people see it. The stored state says only who owns it and whether it is done.
 * The two states in between are derived, so that a call is indeterminate from the moment its owner's lease ends.
 */
export function publicState(s: string): string {
  return `
    case when ${awaitsPublication(s)} then 'pending-effect'
         when o.first_intent_at is null or o.state not in ('received', 'reserved') then o.state
         when ${knownEffect(s)} is not null then 'pending-effect'
         when ${callInFlight(s)} and not ${hasOpenCall(s, 'k.fence < o.fence')} then 'pending-effect'
         when ${inDoubt(s)} then 'effect-indeterminate'
         else o.state end`;
}
