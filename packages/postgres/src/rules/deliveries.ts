/** The columns of a delivery that its settlement fills, beside the disposition. */
export const SETTLEMENT_COLUMNS = [
  'settled_at',
  'result',
  'reason',
  'extensions',
  'lease_lost',
  'lease_start',
  'lease_end',
  'attempted_at',
];

/** The SET clause of an upsert that records a settlement. */
export const OVERWRITE_SETTLEMENT = ['disposition', ...SETTLEMENT_COLUMNS]
  .map((name) => `${name} = excluded.${name}`)
  .join(', ');

/**
 * SQL that records an anomaly for each of the deliveries in `arrived` whose message the broker had taken an ack for. It
 * is judged by the strongest such ack, under the scope label that this ack was made with.
 */
export function recordRedeliveries(s: string, arrived: string): string {
  return `
    insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
    select a.operation_id, 'redelivery-after-ack', a.id::text, ack.result = 'accepted',
           format('The message came again after the broker had %s its ack. The scope label allows that through: %s.',
                  ack.result,
                  coalesce((select label ->> 'redeliveredBy' from ${s}.scopes where hash = ack.scope), 'unknown'))
    from ${arrived} a, lateral (
      select d.result, d.scope from ${s}.deliveries d
      where d.operation_id = a.operation_id and d.consumer = a.consumer and d.message_id = a.message_id
        and d.via = 'broker' and d.disposition in ('acked', 'compensated', 'handed-over') and d.result in ('confirmed', 'accepted')
        and d.id <> a.id and d.received_at <= a.received_at
      order by d.result = 'confirmed' desc, d.position desc limit 1) ack
    where a.via = 'broker'
    on conflict do nothing`;
}
