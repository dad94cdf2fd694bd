import { hash } from 'node:crypto';
import type { Statement } from '../database/database.ts';
import type { Schema } from '../database/schema.ts';

/** SQL for whether an entry still holds up its key. It matches the predicate of the index on the key. */
export function unpublished(entry: string): string {
  return `${entry}.state in ('pending', 'blocked')`;
}

/** SQL for the id of the earliest unpublished entry of a key. */
export function headOf(s: string, orderingHash: string): string {
  return `(select head.id from ${s}.outbox head
            where head.ordering_hash = ${orderingHash} and ${unpublished('head')}
            order by head.position limit 1)`;
}

export function hashOf(schema: Schema, ...names: string[]): Buffer {
  return hash('sha256', JSON.stringify(['quittance outbox', schema.name, ...names]), 'buffer');
}

/** The number of the advisory lock that stands for a hash. */
export function lockOf(digest: Buffer): string {
  return String(digest.readBigInt64BE());
}

/** The table fills and empties faster than its statistics follow, so the planner is held to the indexes. */
export const BY_INDEX: Statement = {
  text: `select set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`,
};

/**
 * Opens every transaction that moves a destination's entries. They take turns, or one could set an entry aside behind
 * a head that another has just finished, and nothing would wake it. Adding, renewing and sending never take the lock.
 */
export function lockDestination(schema: Schema, destination: string): Statement {
  return {
    text: `${BY_INDEX.text}, pg_advisory_xact_lock(${lockOf(hashOf(schema, destination))})`,
  };
}
