import type { Renewal } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { serialPart } from '../rules/operation-id.ts';

/** It only reads the operations, so no lock on one can hold it up. A takeover that races with it wins at the fence. */
export async function renew(db: LedgerDb, renewals: readonly Renewal[]): Promise<boolean[]> {
  if (renewals.length === 0) return [];
  const s = db.schema.sql;
  const extend: Query<{ index: number }> = {
    text: `
      with held as (
        select r.*
          from unnest($1::bigint[], $2::int[], $3::uuid[], $4::float8[], $5::text[]) with ordinality
            as r (id, fence, owner, lease_ms, checkpoint, n)
          join ${s}.operations o on o.id = r.id and o.fence = r.fence and o.owner = r.owner and o.state = 'reserved'
      ), extended as (
        insert into ${s}.leases as l (operation_id, fence, expires_at, checkpoint)
        select id, fence, ${fromNow('max(lease_ms)')},
               (array_agg(checkpoint order by n desc) filter (where checkpoint is not null))[1]
          from held group by id, fence order by id, fence
            on conflict (operation_id, fence) do update
           set expires_at = excluded.expires_at, extensions = l.extensions + 1,
               checkpoint = coalesce(excluded.checkpoint, l.checkpoint)
      )
      select n::int - 1 as index from held`,
    values: columns(
      renewals,
      ({ reservation }) => serialPart(reservation.operationId),
      ({ reservation }) => reservation.fence,
      ({ reservation }) => reservation.owner,
      ({ leaseMs }) => leaseMs,
      ({ checkpoint }) => checkpoint,
    ),
  };
  const [rows] = await db.transact([extend], { pool: 'renewals' });
  const held = new Set(rows.map((row) => row.index));
  return renewals.map((_, index) => held.has(index));
}
