import type { Admission, Admitted } from '@quittance/core';
import { columns, IDENTITY } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { recordRedeliveries } from '../rules/deliveries.ts';
import { keptFromPruning } from '../rules/prunable.ts';
import { type SnapshotRow, snapshotColumns, toSnapshot } from '../rules/snapshot.ts';

import { reopenForRebuild } from './reopen.ts';

/** Records deliveries of operations that exist, and returns where each stands. */
export async function recordArrivals(
  db: LedgerDb,
  admissions: readonly Admission[],
): Promise<Array<Pick<Admitted, 'snapshot' | 'afterAck'> | undefined>> {
  if (admissions.length === 0) return [];
  const s = db.schema.sql;
  const query: Query<SnapshotRow & { index: number; within_scope: boolean | null }> = {
    text: `
      with arrival as (
        select *
          from unnest($1::text[], $2::text[], $3::text[], $4::uuid[], $5::text[], $6::text[], $7::text[],
                      $8::bigint[], $9::text[]) with ordinality
            as a (workflow, key, tenant, id, consumer, via, message_id, receive_count, scope, n),
               lateral (select o.id as operation_id, o.delivery_id as first_id, o.created_at
                          from ${s}.operations o
                         where o.workflow = a.workflow and o.key = a.key and o.tenant = a.tenant
                           and ${keptFromPruning(s)}
                        offset 0) found
      ), recorded as (
        insert into ${s}.further_deliveries (operation_id, id, consumer, via, message_id, receive_count, scope, received_at)
        select operation_id, id, consumer, via, message_id, receive_count, scope, greatest(now(), created_at)
          from arrival where id <> first_id order by n
            on conflict do nothing
        returning operation_id, id, consumer, via, message_id, received_at
      ), anomalous as (${recordRedeliveries(s, 'recorded')} returning subject, within_scope)
      select a.n::int - 1 as index, ${snapshotColumns(s)},
             (select bool_and(within_scope) from anomalous where subject = a.id::text) as within_scope
        from arrival a, lateral (select * from ${s}.operations where id = a.operation_id offset 0) o`,
    values: arrivalColumns(admissions),
  };
  const [, rows] = await db.transact([reopenForRebuild(s, admissions), query], { hot: true });
  const byIndex = new Map(rows.map((row) => [row.index, row]));
  return admissions.map((_, index) => {
    const row = byIndex.get(index);
    const ack = row?.within_scope ? 'accepted' : 'confirmed';
    return row && { snapshot: toSnapshot(row), afterAck: row.within_scope === null ? undefined : ack };
  });
}

function arrivalColumns(admissions: readonly Admission[]): unknown[][] {
  return columns(
    admissions,
    ...IDENTITY,
    ({ arrival }) => arrival.id,
    ({ arrival }) => arrival.consumer,
    ({ arrival }) => arrival.via,
    ({ arrival }) => arrival.messageId,
    ({ arrival }) => arrival.receiveCount,
    ({ arrival }) => arrival.scope,
  );
}
