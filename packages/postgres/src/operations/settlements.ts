import type { SettlementRecord } from '@quittance/core';
import { columns, compareIds } from '../database/columns.ts';
import type { LedgerDb } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { keptFromPruning } from '../rules/prunable.ts';

/**
 * One statement, in which each acked operation is updated once, in the order of the index, which is the same for every
 * worker. It leaves alone any operation that is not confirmed: a write there would fail its owner's REPEATABLE READ.
 * A plain ack of the first delivery fits in that update. Any other settlement gets a row of its own.
 */
export async function recordSettlements(db: LedgerDb, records: readonly SettlementRecord[]): Promise<void> {
  if (records.length === 0) return;
  const s = db.schema.sql;
  const strongest = strongestAcks(records);
  const acks = [...strongest.values()].sort((a, b) => compareIds(a.operationId, b.operationId));
  const others = records.filter((record) => !isPlain(record) || strongest.get(record.operationId) !== record);
  const ofAck = (column: string): string => `(${column})[width_bucket(o.id, $1::bigint[])]`;
  const isFirst = `o.delivery_id = ${ofAck('$2::uuid[]')}`;
  const result = ofAck('$3::text[]');

  const text = `
    with acknowledged as (
      update ${s}.operations o
         set state = case when ${result} in ('confirmed', 'accepted') then 'acknowledged' else 'ack-pending' end,
             acked_at = case when ${isFirst} then clock_timestamp() else o.acked_at end,
             ack_result = case when ${isFirst} then ${result} else o.ack_result end,
             retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})
       where o.id = any($1::bigint[]) and o.state in ('effect-confirmed', 'ack-pending')
      returning o.id, ${isFirst} as complete
    ), rest as (
      select distinct on (operation_id, id) * from (
        select operation_id, id, 'acked' as disposition, result, null as reason, 0 as extensions, false as lease_lost
          from unnest($1::bigint[], $2::uuid[], $3::text[]) as plain (operation_id, id, result)
         where id is not null and operation_id not in (select id from acknowledged where complete)
         union all
        select * from unnest($4::bigint[], $5::uuid[], $6::text[], $7::text[], $8::text[], $9::int[], $10::boolean[])
      ) settled order by operation_id, id
    )
    insert into ${s}.further_deliveries (operation_id, id, position, received_at, receive_count, consumer, via, message_id,
                                         scope, settled_at, disposition, result, reason, extensions, lease_lost)
    select d.operation_id, d.id, d.position, d.received_at, d.receive_count, d.consumer, d.via, d.message_id,
           d.scope, clock_timestamp(), r.disposition, r.result, r.reason, r.extensions, r.lease_lost
      from rest r, lateral (select * from ${s}.deliveries where operation_id = r.operation_id and id = r.id offset 0) d
     where r.operation_id in (select id from acknowledged)
        or exists (select from ${s}.operations o where o.id = r.operation_id and ${keptFromPruning(s)} offset 0)
        on conflict (operation_id, id) do update
       set settled_at = excluded.settled_at, disposition = excluded.disposition, result = excluded.result,
           reason = excluded.reason, extensions = excluded.extensions, lease_lost = excluded.lease_lost`;
  const values = [
    ...columns(
      acks,
      (ack) => ack.operationId,
      (ack) => (isPlain(ack) ? ack.arrivalId : null),
      (ack) => ack.result,
    ),
    ...columns(
      others,
      (record) => record.operationId,
      (record) => record.arrivalId,
      (record) => record.disposition,
      (record) => record.result,
      (record) => record.reason,
      (record) => record.extensions,
      (record) => record.leaseLost,
    ),
  ];
  await db.transact([{ text, values }], { hot: true });
}

/** For each operation, the ack that says most about it. */
function strongestAcks(records: readonly SettlementRecord[]): Map<string, SettlementRecord> {
  const acks = new Map<string, SettlementRecord>();
  for (const record of records) {
    const proves = record.result === 'confirmed' || record.result === 'accepted';
    if (record.disposition === 'acked' && (proves || !acks.has(record.operationId)))
      acks.set(record.operationId, record);
  }
  return acks;
}

function isPlain({ disposition, reason, extensions, leaseLost }: SettlementRecord): boolean {
  return disposition === 'acked' && reason === undefined && extensions === 0 && !leaseLost;
}
