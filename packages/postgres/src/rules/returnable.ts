import { boundIds } from './binding.ts';
import { hasOpenCall, knownEffect } from './calls.ts';
import { isRunning } from './state.ts';
import { suspectedLosses } from './suspicion.ts';
import { gapOf } from './tombstones.ts';

/** The causes that say that a message, or another with its key, has run or may have. */
const MAY_HAVE_RUN = `('conflict', 'retention-gap', 'unknown-fingerprint-version', 'unpublished')`;

/** Its operation is on a shard that this one cannot see, and may have made a call there. */
const OF_ANOTHER_SHARD = `('shard-down', 'wrong-shard')`;

const HAS_WRITTEN = 'o.effect_id is not null or o.on_failure_at is not null or o.rebuilt is true';

/**
 * SQL for why custody row `c` may not go back to its broker, as a `KeptBecause`. Null if it may. Whoever gets it there
 * has no ledger, and will do all of its work from the start.
 */
export function keptBecause(s: string, allowRepeats: boolean): string {
  const reached = (condition: string): string =>
    `exists (select from ${s}.operations o where o.id = any(${boundIds(s)}) and (${condition}))`;
  const mayRepeat = `
    c.cause in ${MAY_HAVE_RUN} or c.done_in <> '{}' or ${reached(HAS_WRITTEN)}
    or c.stored_at <= (select max(until) from ${s}.losses where not nothing_lost)`;
  return `
    case when c.claimed_until > clock_timestamp() or ${reached(isRunning(s))} then 'running'
         when c.cause in ${OF_ANOTHER_SHARD} or ${reached(hasCalled(s))} then 'outside-effect'
         when ${!allowRepeats} and (${mayRepeat}) then 'may-repeat' end`;
}

/**
 * The same for the sake of row `f`, an operation that the message in custody row `c` asks for. `o` is the operation of that
 * name, or nulls. Another copy may have been there, or this one in commits that were lost. A conflicting payload only
 * shares its key.
 */
export function keptForeseen(s: string, allowRepeats: boolean): string {
  const conflicts = `(o.fingerprint_version = f.version and encode(o.fingerprint, 'hex') <> f.fingerprint)`;
  const suspect = { times: 'f.enqueued_at, f.own_time', storedAt: 'c.stored_at', isFirst: 'false' };
  return `
    case when ${isRunning(s)} then 'running'
         when not ${conflicts} and ${hasCalled(s)}
           or f.calls_outside and (select loss_id from ${suspectedLosses(s, suspect)} lost) is not null then 'outside-effect'
         when ${!allowRepeats} and case when o.id is null then ${gapOf(s, 'f')} is not null
                                        else ${HAS_WRITTEN} or ${conflicts} end then 'may-repeat' end`;
}

function hasCalled(s: string): string {
  return `(${hasOpenCall(s)} or ${knownEffect(s)} is not null)`;
}
