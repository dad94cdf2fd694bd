import { type Calls, type EffectReceipt, issueReceipt, type OperationSnapshot, operationGone } from '@quittance/core';
import type { Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { callsJson } from './calls.ts';
import { isOperation, operationIdOf } from './operation-id.ts';
import { publication } from './outbox.ts';
import { IS_IMPORTED, PRUNED_EFFECT } from './tombstones.ts';
import { IS_OPEN } from './unfinished.ts';

const CONFIRMED_STATES: readonly string[] = ['effect-confirmed', 'ack-pending', 'acknowledged'];

export interface SnapshotRow {
  readonly id: string;
  readonly workflow: string;
  readonly key: string;
  readonly tenant: string;
  readonly state: OperationSnapshot['state'];
  readonly fingerprint_version: number;
  readonly fingerprint: string;
  readonly fence: number;
  readonly owner: string | null;
  readonly wait_ms: number;
  readonly attempts: number;
  readonly interruptions: number;
  readonly crashes: number;
  readonly alone: boolean;
  readonly checkpoint: string | null;
  readonly reason: string | null;
  readonly calls: Stored<Calls> | null;
  readonly awaits_publication: boolean;
  readonly publication: EffectReceipt['publication'];
  readonly effect_id: string | null;
  readonly ending: NonNullable<EffectReceipt['ending']> | null;
  readonly imported: true | null;
  readonly rebuilt: boolean | null;
  readonly deferral: NonNullable<OperationSnapshot['deferral']> | null;
  readonly failure: NonNullable<OperationSnapshot['failure']> | null;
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

/**
 * SQL for how many leases of open operation `o` have run out since its handler last answered or a person stepped in. One
 * that is put off again and again has a long history, which only this comparison and order are sure to read from its end.
 */
function crashes(s: string): string {
  const lastReset = `
    (select t.id from ${s}.transitions t
     where (t.operation_id, t.id) < (o.id + 1, 0) and t.operation_id >= o.id
       and t.kind in ('failed', 'deferred', 'pending', 'failing', 'terminal', 'redriven', 'resolved', 'replaced')
     order by t.operation_id desc, t.id desc limit 1)`;
  return `
    case when o.fence = 1 or not ${IS_OPEN} then 0 else (
      select count(*)::int from ${s}.transitions t
      where (t.operation_id, t.id) > (o.id, coalesce(${lastReset}, 0)) and t.operation_id <= o.id and t.kind = 'lease-expired') end`;
}

/** The select list of a `SnapshotRow`, for operation `o`. */
export function snapshotColumns(s: string): string {
  return `
    ${operationIdOf('o')} as id, o.workflow, o.key, o.tenant, o.state, o.fingerprint_version, encode(o.fingerprint, 'hex') as fingerprint, o.fence,
    o.owner::text as owner, o.attempts, o.interruptions, o.alone, o.checkpoint, o.reason,
    ${crashes(s)} as crashes,
    nullif(${IS_IMPORTED}, false) as imported, o.rebuilt,
    case when (o.skipped is null or o.effect_id <> '${PRUNED_EFFECT}') and not ${IS_IMPORTED} then o.effect_id end as effect_id,
    case when o.handled is not null then 'compensated' when o.skips_rest then 'rest-skipped' end as ending,
    o.failure || jsonb_build_object('committed', o.on_failure_at is not null) as failure,
    case when o.deferred_since is not null then json_build_object(
      'sinceMs', ${epochMs('clock_timestamp() - o.deferred_since')}, 'releasesKey', o.releases_key is true) end as deferral,
    ${callsJson(s)} as calls, o.awaits_publication, ${publication(s)} as publication,
    greatest(0, ceil(date_part('epoch', ${waitsUntil(s)} - clock_timestamp()) * 1000)) as wait_ms`;
}

/** On its own, so that the statements after it read the clock and other tables after any wait. */
export function lockOperation(s: string, operationId: string): Query {
  return {
    text: `select from ${s}.operations o where ${isOperation('o', '$1')} for no key update`,
    values: [operationId],
  };
}

export function readSnapshots(s: string, serialIds: readonly string[]): Query<SnapshotRow> {
  return {
    text: `select ${snapshotColumns(s)} from ${s}.operations o where o.id = any($1::bigint[])`,
    values: [serialIds],
  };
}

export function toSnapshot(row: SnapshotRow | undefined): OperationSnapshot {
  if (row === undefined) throw operationGone();
  const identity = { tenant: row.tenant, workflow: row.workflow, key: row.key };
  const calls = row.calls === null ? undefined : revive(row.calls);
  return {
    operationId: row.id,
    identity,
    state: row.state,
    fingerprint: { version: row.fingerprint_version, hash: row.fingerprint },
    fence: row.fence,
    owner: row.owner ?? undefined,
    waitMs: row.wait_ms,
    attempts: row.attempts,
    interruptions: row.interruptions,
    crashes: row.crashes,
    alone: row.alone,
    checkpoint: row.checkpoint ?? undefined,
    reason: row.reason ?? undefined,
    calls,
    deferral: row.deferral ?? undefined,
    failure: row.failure ?? undefined,
    imported: row.imported ?? undefined,
    rebuild: row.rebuilt ? { skipsRest: row.ending === 'rest-skipped' } : undefined,
    receipt:
      CONFIRMED_STATES.includes(row.state) || row.ending === 'compensated'
        ? issueReceipt({
            operation: identity,
            effect: row.effect_id === null ? undefined : { id: row.effect_id, data: calls?.data },
            ending: row.ending ?? undefined,
            publication: row.publication,
            awaitsPublication: row.awaits_publication,
          })
        : undefined,
  };
}
