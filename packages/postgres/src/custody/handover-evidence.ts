import type { DeliverySettlement, Removal } from '@quittance/core';
import { columns } from '../database/columns.ts';
import { joinsList } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { OVERWRITE_SETTLEMENT, recordRedeliveries, SETTLEMENT_COLUMNS } from '../rules/deliveries.ts';
import { idsLiteral, serialsOf } from '../rules/operation-id.ts';
import { keptFromPruning } from '../rules/prunable.ts';

// A delivery that goes straight into custody has no operation to be recorded under. It waits in `handovers` for two
// things, which come in either order: the broker's answer, and the operations that its row comes to.

export function removalColumns(rows: readonly Removal[]): unknown[][] {
  return columns(
    rows,
    ({ custodyId }) => custodyId,
    ({ stamp }) => stamp,
    ({ operationIds }) => idsLiteral(operationIds),
  );
}

/** Gives the deliveries of these rows to the rows' operations. */
export function linkHandovers(s: string, rows: readonly Removal[]): Query[] {
  const picked = 'h.custody_id = any($1::bigint[])';
  const link: Query = {
    text: `
      update ${s}.handovers h set operation_ids = ${serialsOf(s, 'r.operation_ids::text[]')}
      from unnest($1::bigint[], $2::bigint[], $3::text[]) as r (id, stamp, operation_ids)
      where ${joinsList('h.custody_id', '$1', 'r.id')} and h.custody_stamp = r.stamp`,
    values: removalColumns(rows),
  };
  const ids = rows.map(({ custodyId }) => custodyId);
  return [lock(s, picked, ids), link, ...copy(s, picked, ids)];
}

export async function recordHandoverSettlements(db: LedgerDb, records: readonly DeliverySettlement[]): Promise<void> {
  const s = db.schema.sql;
  const picked = 'h.id = any($1::uuid[])';
  const settle: Query = {
    text: `
      update ${s}.handovers h
      set settled_at = clock_timestamp(), result = r.result, reason = r.reason, extensions = r.extensions,
          lease_lost = r.lease_lost, lease_start = ${fromNow('r.lease_start')}, lease_end = ${fromNow('r.lease_end')},
          attempted_at = ${fromNow('r.attempt')}
      from unnest($1::uuid[], $2::text[], $3::text[], $4::int[], $5::boolean[], $6::float8[], $7::float8[], $8::float8[])
        as r (id, result, reason, extensions, lease_lost, lease_start, lease_end, attempt)
      where ${joinsList('h.id', '$1', 'r.id')}`,
    values: columns(
      records,
      ({ arrivalId }) => arrivalId,
      ({ result }) => result,
      ({ reason }) => reason,
      ({ extensions }) => extensions,
      ({ leaseLost }) => leaseLost,
      ({ times }) => times?.leaseStart,
      ({ times }) => times?.leaseEnd,
      ({ times }) => times?.attempt,
    ),
  };
  const ids = records.map(({ arrivalId }) => arrivalId);
  await db.transact([lock(s, picked, ids), settle, ...copy(s, picked, ids)], { hot: true });
}

function lock(s: string, picked: string, ids: readonly string[]): Query {
  return {
    // The order is by an expression, or the primary key would offer it at the price of reading every row.
    text: `select from ${s}.handovers h where ${picked} order by id::text for no key update`,
    values: [ids],
  };
}

/** Copies what is known so far into the evidence. A delivery leaves once nothing more can be learned of it. */
function copy(s: string, picked: string, ids: readonly string[]): Query[] {
  const linked = `
    (select o.id as operation_id, 'broker' as via, h.*
     from ${s}.handovers h, lateral (select id from ${s}.operations o
                                     where o.id = any(h.operation_ids) and ${keptFromPruning(s)} offset 0) o
     where ${picked})`;
  const insert = `
    insert into ${s}.further_deliveries (operation_id, id, received_at, receive_count, consumer, via, message_id, scope,
                                         disposition, ${SETTLEMENT_COLUMNS.join(', ')})
    select operation_id, id, received_at, receive_count, consumer, via, message_id, scope,
           case when settled_at is not null then 'handed-over' end, ${SETTLEMENT_COLUMNS.join(', ')}
    from ${linked} linked order by operation_id, id
    on conflict (operation_id, id) do update set ${OVERWRITE_SETTLEMENT}`;
  const clear = `
    delete from ${s}.handovers h
    where ${picked} and h.settled_at is not null and h.operation_ids is not null
      and not exists (select from ${s}.custody c where c.id = h.custody_id offset 0)`;
  return [insert, recordRedeliveries(s, linked), clear].map((text) => ({ text, values: [ids] }));
}
