import { boundIds } from './binding.ts';
import { hasOpenCall, knownEffect } from './calls.ts';
import { isRunning } from './state.ts';

/** The causes that say that a message, or another with its key, has run or may have. */
const MAY_HAVE_RUN = `('conflict', 'retention-gap', 'unknown-fingerprint-version', 'unpublished')`;

/**
 * SQL for why custody row `c` may not go back to its broker, as a `KeptBecause`. Null if it may. Whoever gets it there
 * has no ledger, and will do all of its work from the start.
 */
export function keptBecause(s: string, allowRepeats: boolean): string {
  const reached = (condition: string): string =>
    `exists (select from ${s}.operations o where o.id = any(${boundIds(s)}) and (${condition}))`;
  const mayRepeat = `
    c.cause in ${MAY_HAVE_RUN} or c.done_in <> '{}' or ${reached('o.effect_id is not null')}
    or c.stored_at <= (select max(until) from ${s}.losses where not nothing_lost)`;
  return `
    case when c.claimed_until > clock_timestamp() or ${reached(isRunning(s))} then 'running'
         when ${reached(`${hasOpenCall(s)} or ${knownEffect(s)} is not null`)} then 'outside-effect'
         when ${!allowRepeats} and (${mayRepeat}) then 'may-repeat' end`;
}
