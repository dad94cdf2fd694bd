import { type Calls, QuittanceError, type Standing } from '@quittance/core';
import { awaitsPublication, callsJson } from '../calls/doubt.ts';
import type { Query } from '../database/tables.ts';
import { revive, type Stored } from '../evidence/stored.ts';

export interface StandingRow {
  readonly id: string;
  readonly state: Standing['state'];
  readonly fingerprint_version: number;
  readonly fingerprint: string;
  readonly fence: number;
  readonly owner: string | null;
  readonly wait_ms: number;
  readonly attempts: number;
  readonly interruptions: number;
  readonly alone: boolean;
  readonly checkpoint: string | null;
  readonly reason: string | null;
  readonly calls: Stored<Calls> | null;
  readonly unpublished: boolean;
}

/** SQL for one column of the extensions of the latest reservation of operation `o`. Null if it had none. */
export function extended(s: string, column: 'expires_at' | 'checkpoint' | 'extensions'): string {
  return `(select l.${column} from ${s}.leases l where l.operation_id = o.id and l.fence = o.lease_fence)`;
}

/** SQL for the moment until which nobody may reserve operation `o`. Null if there is nothing to wait for. */
export function waitsUntil(s: string): string {
  return `case o.state when 'reserved' then coalesce(${extended(s, 'expires_at')}, o.lease_expires_at)
                       when 'received' then o.retry_at end`;
}

/** The select list of a `StandingRow`, for operation `o`. */
export function standingColumns(s: string): string {
  return `
    o.id::text as id, o.state, o.fingerprint_version, encode(o.fingerprint, 'hex') as fingerprint, o.fence,
    o.owner::text as owner, o.attempts, o.interruptions, o.alone, o.checkpoint, o.reason,
    ${callsJson(s)} as calls, ${awaitsPublication(s)} as unpublished,
    greatest(0, ceil(date_part('epoch', ${waitsUntil(s)} - clock_timestamp()) * 1000)) as wait_ms`;
}

/** On its own, so that the statements after it read the clock and other tables after any wait. */
export function lockOperation(s: string, operationId: string): Query {
  return { text: `select from ${s}.operations where id = $1 for no key update`, values: [operationId] };
}

export function readStanding(s: string, operationId: string): Query<StandingRow> {
  return { text: `select ${standingColumns(s)} from ${s}.operations o where o.id = $1`, values: [operationId] };
}

export function toStanding(row: StandingRow | undefined): Standing {
  if (row === undefined)
    throw new QuittanceError('FENCED', 'The operation was finished by another worker, and has been pruned.');
  return {
    operationId: row.id,
    state: row.state,
    fingerprint: { version: row.fingerprint_version, hash: row.fingerprint },
    fence: row.fence,
    owner: row.owner ?? undefined,
    waitMs: row.wait_ms,
    attempts: row.attempts,
    interruptions: row.interruptions,
    alone: row.alone,
    checkpoint: row.checkpoint ?? undefined,
    reason: row.reason ?? undefined,
    calls: row.calls === null ? undefined : revive(row.calls),
    unpublished: row.unpublished,
  };
}
