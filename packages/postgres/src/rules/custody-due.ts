import type { Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { fromNow } from '../database/time.ts';
import { inDoubt } from './calls.ts';
import { isOperation, serialOf } from './operation-id.ts';

// A worker may be storing a message to wait for a person just as that person acts. Workers share a lock that the
// person takes alone, so either the person finds the row, or the worker finds that there is nothing left to wait for.
// The order of locks is: the operation, this one, custody rows.

export function handoverLock(s: string): Query {
  return { text: `select pg_advisory_xact_lock_shared(${lockKey(s)})` };
}

export function interventionLock(s: string): Query {
  return { text: `select pg_advisory_xact_lock(${lockKey(s)})` };
}

/** Locks rows in one order, and reads whose they are. */
export function lockRows(s: string, ids: readonly string[]): Query<{ id: string; token: string | null }> {
  return {
    text: `select c.id::text as id, claim_token as token from ${s}.custody c
           where c.id = any($1::bigint[]) order by c.id for no key update`,
    values: [ids],
  };
}

/**
 * SQL for when a row is due: as its terms say, or now if its operation has moved on since the worker looked, or is gone.
 * `operationId` is the worker's.
 */
export function dueAt(s: string, terms: { cause: string; dueInMs: string; operationId: string }): string {
  return `
    case when ${terms.operationId} is not null and ${serialOf(s, terms.operationId)} is null or exists (
           select from ${s}.operations o
            where ${isOperation('o', terms.operationId)} and case ${terms.cause}
                    when 'terminal-failure' then o.state <> 'terminal-failure'
                    when 'pending' then not ${inDoubt(s)} or o.state = 'terminal-failure'
                    when 'unrecorded' then o.review_since is null
                    when 'indeterminate' then o.review_since is null
                         and (${terms.dueInMs} is null or o.state = 'terminal-failure' or not ${inDoubt(s)}) end
           offset 0)
         then clock_timestamp() else ${fromNow(terms.dueInMs)} end`;
}

/** A statement that makes due the messages of an operation, whatever they were last held for. */
export function wakeMessages(s: string, operationId: string): string {
  return `
    update ${s}.custody set due_at = clock_timestamp(), cause_since = clock_timestamp()
     where id = any(array(
       select id from ${s}.custody
       where id = any(array(select id from ${s}.custody where operation_id = ${operationId})) and cause <> 'conflict'
       order by id for no key update))`;
}

/** Has workers look again at the retention gaps of some workflows. Those that are still gaps go on waiting. */
export function wakeGaps(s: string, workflows: readonly string[]): Query {
  return {
    text: `
      update ${s}.custody set due_at = clock_timestamp()
       where id = any(array(select id from ${s}.custody where cause = 'retention-gap' and gap_in = any($1::text[])
                            order by id for no key update))`,
    values: [workflows],
  };
}

function lockKey(s: string): string {
  return `hashtextextended(${dollarQuoted(`${s} parking`)}, 0)`;
}
