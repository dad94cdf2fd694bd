import { type OperationSnapshot, OWNER_PREFIX_LENGTH, type Takeover } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { fromNow } from '../database/time.ts';
import { GIVEN_UP_AS, giveUp } from '../rules/calls.ts';
import { operationIdOf, serialPart } from '../rules/operation-id.ts';
import { extended, readSnapshots, type SnapshotRow, toSnapshot, waitsUntil } from '../rules/snapshot.ts';
import { IS_OPEN } from '../rules/unfinished.ts';

const LEASE_EXPIRED = dollarQuoted(
  'The lease expired with no result: its worker died, froze or could not write to the ledger.',
);

const NOT_STARTED = dollarQuoted(
  'It was reserved ahead of a handler slot. The lease expired with no sign that its handler had started.',
);

/** SQL for whether reserved operation `o` may still have been waiting for a slot. Only a handler renews a lease. */
function mayNotHaveStarted(s: string): string {
  return `(o.ahead is true and o.fence = 1 and o.first_intent_at is null and ${extended(s, 'extensions')} is null)`;
}

/** What a takeover does to an operation. Its values start at `$3`, and it can read the columns of `locked`. */
interface Change {
  readonly set: string;
  readonly values: readonly unknown[];
}

export async function reserve(
  db: LedgerDb,
  takeovers: readonly Takeover[],
): Promise<(OperationSnapshot | undefined)[]> {
  const retentionMs = '($8::float8[])[n]';
  const seen = takeovers.map((takeover) => takeover.seen);
  const rows = await takeOver(db, seen, {
    set: `
      state = 'reserved', owner = ($3::uuid[])[n], contract = ($4::text[])[n], alone = ($5::boolean[])[n],
      attempts = o.attempts + (not ($6::boolean[])[n] and ending is distinct from 'interrupted')::int,
      reason = case ending when 'lease-expired' then ${LEASE_EXPIRED} else o.reason end,
      lease_fence = o.fence + 1, lease_started_at = clock_timestamp(), lease_expires_at = ${fromNow('($7::float8[])[n]')},
      retention_ms = ${retentionMs}, retained_until = greatest(o.retained_until, ${fromNow(retentionMs)})`,
    values: columns(
      takeovers,
      ({ request }) => request.owner,
      ({ request }) => request.contract,
      ({ alone }) => alone,
      ({ refund }) => refund,
      ({ request }) => request.leaseMs,
      ({ request }) => request.retentionMs,
    ),
  });
  return rows.map((row) => row && toSnapshot(row));
}

export async function exhaust(
  db: LedgerDb,
  seen: OperationSnapshot,
  reason: string,
  runsOnFailure = false,
): Promise<OperationSnapshot> {
  const terms = { fails: 'true', reviews: 'true', cause: `'crash'`, reason: '$3::text', attempts: 'o.attempts' };
  const [row] = await takeOver(db, [seen], {
    set: `
      ${giveUp(db.schema.sql, { ...terms, runsOnFailure: '$4::boolean' })}, owner = null, reason = $3,
      alone = o.alone and not $4, deferred_since = null,
      retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})`,
    values: [reason, runsOnFailure],
  });
  return toSnapshot(row);
}

async function takeOver(
  db: LedgerDb,
  seen: readonly OperationSnapshot[],
  change: Change,
): Promise<(SnapshotRow | undefined)[]> {
  const s = db.schema.sql;
  const ids = seen.map(({ operationId }) => serialPart(operationId));
  const asSeen = [ids, seen.map(({ operationId, fence, state }) => `${operationId} ${fence} ${state}`)];
  const place = `array_position($2::text[], concat_ws(' ', ${operationIdOf('o')}, o.fence, o.state))`;

  const free = `
    o.id = any($1::bigint[]) and ${place} is not null and ${IS_OPEN} and o.review_since is null
    and coalesce(${waitsUntil(s)} <= clock_timestamp(), true)`;

  // First, because a frozen owner may hold the lock on this very row.
  const evict: Query = {
    text: `select ${s}.end_transaction(prefix)
             from (select distinct left(o.owner::text, ${OWNER_PREFIX_LENGTH}) as prefix
                     from ${s}.operations o where ${free} and o.owner is not null) expired`,
    values: asSeen,
  };
  const update: Query = {
    text: `
      with locked as (
        select o.id, ${place} as n,
               case when o.state <> 'reserved' then null
                    when ${mayNotHaveStarted(s)} then 'interrupted' else 'lease-expired' end as ending
          from ${s}.operations o where ${free} for no key update skip locked
      ), taken as (
        update ${s}.operations o
           set fence = o.fence + 1, retry_at = null, ${change.set},
               checkpoint = case o.state when 'reserved' then coalesce(${extended(s, 'checkpoint')}, o.checkpoint)
                                         else o.checkpoint end
          from locked where o.id = any($1::bigint[]) and o.id = locked.id
        returning o.id, o.fence, locked.ending, case when o.owner is null then o.reason end as reason,
                  case when o.owner is not null then 'reserved' else ${GIVEN_UP_AS} end as kind
      )
      insert into ${s}.transitions (operation_id, fence, kind, reason)
      select taken.id, step.fence, step.kind, step.reason
        from taken, lateral (values (taken.fence - 1, taken.ending,
                                     case taken.ending when 'interrupted' then ${NOT_STARTED} else ${LEASE_EXPIRED} end),
                                    (taken.fence, taken.kind, taken.reason)) step (fence, kind, reason)
       where step.kind is not null
       order by step.fence`,
    values: [...asSeen, ...change.values],
  };
  const [, , rows] = await db.transact([evict, update, readSnapshots(s, ids)]);
  const byId = new Map(rows.map((row) => [row.id, row]));
  return seen.map(({ operationId }) => byId.get(operationId));
}
