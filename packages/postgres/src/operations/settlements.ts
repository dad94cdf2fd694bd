import type { SettlementRecord } from '@quittance/core';
import { columns, compareIds } from '../database/columns.ts';
import type { LedgerDb } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { OVERWRITE_SETTLEMENT, SETTLEMENT_COLUMNS } from '../rules/deliveries.ts';
import { serialPart, stampOf, stampPart } from '../rules/operation-id.ts';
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
  const acks = [...strongest].sort(([a], [b]) => compareIds(a, b)).map(([, ack]) => ack);
  const others = records.filter(
    (record) => !isPlain(record) || strongest.get(serialPart(record.operationId)) !== record,
  );
  const ofAck = (column: string): string => `(${column})[width_bucket(o.id, $1::bigint[])]`;
  const isFirst = `o.delivery_id = ${ofAck('$2::uuid[]')}`;
  const ofFirst = (column: string, value: string): string =>
    `${column} = case when ${isFirst} then ${value} else o.${column} end`;
  const result = ofAck('$3::text[]');
  const text = `
    with acknowledged as (
      update ${s}.operations o
      set state = case when ${result} in ('confirmed', 'accepted') or o.state = 'acknowledged' then 'acknowledged'
                       else 'ack-pending' end,
          ${ofFirst('acked_at', 'clock_timestamp()')}, ${ofFirst('ack_result', result)},
          ${ofFirst('lease_start', at(ofAck('$4::float8[]')))}, ${ofFirst('lease_end', at(ofAck('$5::float8[]')))},
          ${ofFirst('attempted_at', at(ofAck('$6::float8[]')))},
          retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})
      where o.id = any($1::bigint[]) and ${stampOf('o')} = ${ofAck('$7::bigint[]')}
        and o.state in ('effect-confirmed', 'ack-pending', 'acknowledged')
      returning o.id, ${isFirst} as complete
    ), rest as (
      select distinct on (operation_id, id) * from (
        select plain.*, 'acked' as disposition, null as reason, 0 as extensions, false as lease_lost
        from unnest($1::bigint[], $2::uuid[], $3::text[], $4::float8[], $5::float8[], $6::float8[], $7::bigint[])
          as plain (operation_id, id, result, lease_start, lease_end, attempt, stamp)
        where id is not null and operation_id not in (select id from acknowledged where complete)
        union all
        select * from unnest($8::bigint[], $9::uuid[], $10::text[], $11::float8[], $12::float8[], $13::float8[],
                             $14::bigint[], $15::text[], $16::text[], $17::int[], $18::boolean[])
      ) settled order by operation_id, id
    )
    insert into ${s}.further_deliveries (operation_id, id, position, received_at, receive_count, consumer, via, message_id,
                                         scope, disposition, ${SETTLEMENT_COLUMNS.join(', ')})
    select d.operation_id, d.id, d.position, d.received_at, d.receive_count, d.consumer, d.via, d.message_id,
           d.scope, r.disposition, clock_timestamp(), r.result, r.reason, r.extensions, r.lease_lost,
           ${at('r.lease_start')}, ${at('r.lease_end')}, ${at('r.attempt')}
    from rest r, lateral (select * from ${s}.deliveries where operation_id = r.operation_id and id = r.id offset 0) d
    where exists (select from ${s}.operations o
                  where o.id = r.operation_id and ${stampOf('o')} = r.stamp
                    and (o.id in (select id from acknowledged) or ${keptFromPruning(s)}) offset 0)
    on conflict (operation_id, id) do update set ${OVERWRITE_SETTLEMENT}`;
  const values = [
    ...commonColumns(acks, (ack) => (isPlain(ack) ? ack.arrivalId : null)),
    ...commonColumns(others, ({ arrivalId }) => arrivalId),
    ...columns(
      others,
      (record) => record.disposition,
      (record) => record.reason,
      (record) => record.extensions,
      (record) => record.leaseLost,
    ),
  ];
  await db.transact([{ text, values }], { hot: true });
}

/** SQL for a moment that a worker gave in milliseconds from when it sent this. */
function at(ms: string): string {
  return `now() + ${ms} * interval '1 millisecond'`;
}

function commonColumns(
  records: readonly SettlementRecord[],
  arrival: (record: SettlementRecord) => string | null,
): unknown[][] {
  return columns(
    records,
    ({ operationId }) => serialPart(operationId),
    arrival,
    ({ result }) => result,
    ({ times }) => times?.leaseStart,
    ({ times }) => times?.leaseEnd,
    ({ times }) => times?.attempt,
    ({ operationId }) => stampPart(operationId),
  );
}

/** For each serial id, the ack that says most about its operation. Of two operations that have had the id, the later. */
function strongestAcks(records: readonly SettlementRecord[]): Map<string, SettlementRecord> {
  const acks = new Map<string, SettlementRecord>();
  for (const record of records) {
    if (record.disposition !== 'acked') continue;
    const serial = serialPart(record.operationId);
    const known = acks.get(serial)?.operationId ?? '';
    const proves = record.result === 'confirmed' || record.result === 'accepted';
    if (record.operationId > known || (record.operationId === known && proves)) acks.set(serial, record);
  }
  return acks;
}

function isPlain({ disposition, reason, extensions, leaseLost }: SettlementRecord): boolean {
  return disposition === 'acked' && reason === undefined && extensions === 0 && !leaseLost;
}
