import { hasOpenCall } from './calls.ts';
import { hasUnpublished } from './outbox.ts';
import { rebuildingSince } from './rebuilds.ts';
import { hasOpenOperation } from './unfinished.ts';

/** SQL for the moment one retention of operation `o` ago. */
export const RETENTION_AGO = `now() - o.retention_ms * interval '1 millisecond'`;

/** SQL for whether anomaly `a` waits for a person. It matches the predicate of an index. */
export const NEEDS_PERSON = `a.kind <> 'redelivery-after-ack' and a.dismissed_at is null`;

/** SQL for whether operation `o` has such an anomaly. */
export function hasIncident(s: string): string {
  return `exists (select from ${s}.anomalies a where a.operation_id = o.id and ${NEEDS_PERSON} offset 0)`;
}

/** The tables whose rows others lock, some before they ask for the operation's. */
const LOCKED_BY_OTHERS = ['further_deliveries', 'leases', 'calls', 'outbox'];

/** The tables whose rows belong to one operation, and leave with it. */
const EVIDENCE_TABLES = [...LOCKED_BY_OTHERS, 'conflicts', 'anomalies', 'transitions', 'search_late_terms'];

/** CTEs that delete the evidence of the operations whose `id` is in the CTE `gone`. */
export function removeEvidence(s: string): string {
  return EVIDENCE_TABLES.map(
    (table) => `${table}_gone as (delete from ${s}.${table} where operation_id = any(array(select id from gone)))`,
  ).join(', ');
}

/**
 * SQL for whether nothing more is expected of operation `o`, and nothing that could still run depends on it: neither a
 * delivery that a worker may hold, nor a message that will pass through it again on its way down a list, whether that
 * waits in custody or at the broker. An anomaly that needs a person keeps it too.
 */
export function isFinished(s: string): string {
  return `
    o.state in ('effect-confirmed', 'ack-pending', 'acknowledged', 'terminal-failure')
    and ${rebuildingSince(s, 'o')} is null
    and not exists (select from ${s}.custody c where c.operation_id = o.id offset 0)
    and not (o.state = 'terminal-failure' and ${hasOpenCall(s)})
    and not (${hasUnpublished(s)})
    and not exists (select from ${s}.custody c where c.earlier_steps @> array[o.id] offset 0)
    and not ${hasIncident(s)}
    and not exists (
      select from ${s}.deliveries d
      where d.operation_id = o.id and case
        when d.disposition in ('acked', 'compensated') then false
        else d.settled_at is null and d.received_at > ${RETENTION_AGO}
             or ${hasOpenOperation(s, 'd.id')} end offset 0)`;
}

/** SQL that locks the evidence of operation `o` without waiting, and says whether it got all of it. */
export function locksEvidence(s: string): string {
  return LOCKED_BY_OTHERS.map((table) => {
    const rows = `select from ${s}.${table} e where e.operation_id = o.id`;
    return `(select count(*) from (${rows}) stored) = (select count(*) from (${rows} for update skip locked) locked)`;
  }).join('\n and ');
}

/**
 * SQL for whether operation `o` will outlast this short transaction. One that is near its expiry is held with the
 * weakest lock, which conflicts only with a prune's: either the prune passes it by, or this is false.
 */
export function keptFromPruning(s: string): string {
  return `(o.retained_until > now() + interval '1 minute'
           or exists (select from ${s}.operations kept where kept.id = o.id for key share))`;
}
