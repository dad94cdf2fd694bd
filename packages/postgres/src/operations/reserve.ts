import { type OperationSnapshot, OWNER_PREFIX_LENGTH, type ReservationRequest } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { fromNow } from '../database/time.ts';
import { giveUp } from '../rules/calls.ts';
import { isOperation } from '../rules/operation-id.ts';
import { extended, readSnapshot, toSnapshot, waitsUntil } from '../rules/snapshot.ts';

const LEASE_EXPIRED = dollarQuoted('The lease expired with no result: its worker died, froze or lost the ledger.');

/** What a takeover does to the operation. Its values start at `$4`. */
interface Change {
  readonly set: string;
  readonly values: readonly unknown[];
}

export function reserve(
  db: LedgerDb,
  seen: OperationSnapshot,
  request: ReservationRequest,
  alone: boolean,
): Promise<OperationSnapshot> {
  return takeOver(db, seen, {
    set: `
      state = 'reserved', owner = $4, contract = $5, alone = $6, attempts = o.attempts + 1,
      reason = case o.state when 'reserved' then ${LEASE_EXPIRED} else o.reason end,
      lease_fence = o.fence + 1, lease_started_at = clock_timestamp(), lease_expires_at = ${fromNow('$7')},
      retention_ms = $8::float8, retained_until = greatest(o.retained_until, ${fromNow('$8')})`,
    values: [request.owner, request.contract, alone, request.leaseMs, request.retentionMs],
  });
}

export function exhaust(db: LedgerDb, seen: OperationSnapshot, reason: string): Promise<OperationSnapshot> {
  return takeOver(db, seen, {
    set: `
      ${giveUp(db.schema.sql)}, owner = null, reason = $4,
      retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})`,
    values: [reason],
  });
}

async function takeOver(db: LedgerDb, seen: OperationSnapshot, change: Change): Promise<OperationSnapshot> {
  const s = db.schema.sql;
  const asSeen = [seen.operationId, seen.fence, seen.state];
  const unchanged = `${isOperation('o', '$1')} and o.fence = $2 and o.state = $3 and o.state in ('received', 'reserved') and o.review_since is null`;
  const free = `${unchanged} and coalesce(${waitsUntil(s)} <= clock_timestamp(), true)`;

  // First, because a frozen owner may hold the lock on this very row.
  const evict: Query = {
    text: `select ${s}.end_transaction(left(o.owner::text, ${OWNER_PREFIX_LENGTH}))
             from ${s}.operations o where ${free} and o.owner is not null`,
    values: asSeen,
  };
  // On its own, so that the update reads the clock and the extensions after any wait.
  const lock: Query = { text: `select from ${s}.operations o where ${unchanged} for no key update`, values: asSeen };
  const update: Query = {
    text: `
      with taken as (
        update ${s}.operations o
           set fence = o.fence + 1, retry_at = null, ${change.set},
               checkpoint = case o.state when 'reserved' then coalesce(${extended(s, 'checkpoint')}, o.checkpoint)
                                         else o.checkpoint end
         where ${free}
        returning o.id, o.fence, case when o.owner is null then o.reason end as reason,
                  case when o.owner is not null then 'reserved' when o.review_since is null then 'terminal'
                       else 'review' end as kind
      )
      insert into ${s}.transitions (operation_id, fence, kind, reason)
      select taken.id, step.fence, step.kind, step.reason
        from taken, lateral (values (taken.fence - 1, 'lease-expired', ${LEASE_EXPIRED}),
                                    (taken.fence, taken.kind, taken.reason)) step (fence, kind, reason)
       where step.kind <> 'lease-expired' or $3 = 'reserved'
       order by step.fence`,
    values: [...asSeen, ...change.values],
  };
  const [, , , [row]] = await db.transact([evict, lock, update, readSnapshot(s, seen.operationId)]);
  return toSnapshot(row);
}
