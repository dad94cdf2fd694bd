import type { AttemptFailure, OperationSnapshot, Reservation } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { giveUp } from '../rules/calls.ts';
import { serialPart } from '../rules/operation-id.ts';
import { extended, lockOperation, readSnapshot, toSnapshot } from '../rules/snapshot.ts';

export async function release(
  db: LedgerDb,
  { operationId, fence, owner }: Reservation,
  failure: AttemptFailure,
  checkpoint: string | undefined,
): Promise<OperationSnapshot> {
  const s = db.schema.sql;
  // The lock waits out a commit that is under way. Taking it also writes to the log, so this transaction's own commit
  // waits until the one that it read has reached the synchronous standbys.
  const lock = lockOperation(s, operationId);
  const madeCall = `exists (select from ${s}.calls k where k.operation_id = o.id and k.fence = o.fence)`;
  const onlyReconciled = `($4 = 'review' and not ${madeCall})`;
  const update: Query = {
    text: `
      with ended as (
        update ${s}.operations o
           set ${giveUp(s, { fails: `$4::text = 'terminal'`, reviews: `$4 in ('terminal', 'review')` })},
               owner = null, reason = $5, retry_at = ${fromNow('$6')},
               attempts = o.attempts - ($4 in ('interrupted', 'inconclusive') or ${onlyReconciled})::int,
               lookups = o.lookups + ($4 = 'inconclusive')::int,
               interruptions = o.interruptions + ($4 = 'interrupted' and not $9::boolean)::int,
               alone = o.alone and $4 = 'interrupted',
               checkpoint = coalesce($7, ${extended(s, 'checkpoint')}, o.checkpoint),
               retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})
         where o.id = $1 and o.fence = $2 and o.owner = $3 and o.state = 'reserved'
        returning o.id, o.fence, o.reason,
                  case when o.review_since is not null then 'review' when $4 = 'review' then 'failed' else $4 end as kind
      ), returned as (
        update ${s}.calls set ended = true where operation_id = $1 and owner = $3 and $8::boolean
      )
      insert into ${s}.transitions (operation_id, fence, kind, reason) select id, fence, kind, reason from ended`,
    values: [
      serialPart(operationId),
      fence,
      owner,
      failure.kind,
      failure.reason,
      'delayMs' in failure ? failure.delayMs : null,
      checkpoint ?? null,
      failure.callEnded ?? false,
      failure.kind === 'interrupted' && failure.blameless === true,
    ],
  };
  const [, , , [row]] = await db.transact([endTransaction(s, owner), lock, update, readSnapshot(s, operationId)]);
  return toSnapshot(row);
}

/** Ends the transaction that an owner may have left open on the server, where the database's user is allowed to. */
export function endTransaction(s: string, owner: string): Query {
  return { text: `select ${s}.end_transaction($1)`, values: [owner] };
}
