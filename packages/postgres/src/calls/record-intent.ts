import type { Intent, Reservation } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { knownEffect } from '../rules/calls.ts';
import { lockOperation, waitsUntil } from '../rules/snapshot.ts';

export async function recordIntent(
  db: LedgerDb,
  { operationId, fence, owner }: Reservation,
  intent: Intent,
): Promise<boolean> {
  const s = db.schema.sql;
  // Unlike a commit, a call cannot be refused afterwards, so an expired lease stops it even if nobody has taken over.
  const record: Query = {
    text: `
      with owned as (
        update ${s}.operations o
           set window_ms = case when o.first_intent_at is null then $6 else o.window_ms end,
               first_intent_at = coalesce(o.first_intent_at, clock_timestamp()), lookups = 0
         where o.id = $1 and o.fence = $2 and o.owner = $3 and ${waitsUntil(s)} > clock_timestamp()
           and ${knownEffect(s)} is null
        returning o.id, o.fence
      ), intended as (
        insert into ${s}.calls (operation_id, fence, provider_key, deadline)
        select id, fence, $4, ${fromNow('$5')} from owned
            on conflict do nothing
      )
      select fence from owned`,
    values: [operationId, fence, owner, intent.providerKey, intent.deadlineMs, intent.windowMs ?? null],
  };
  const [, rows] = await db.transact([lockOperation(s, operationId), record]);
  return rows.length > 0;
}
