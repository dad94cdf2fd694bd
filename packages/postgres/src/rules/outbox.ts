import { epochMs } from '../database/time.ts';
import { unpublished } from './outbox-order.ts';

/** SQL for whether the operation `o` has an entry that is pending or blocked. */
export function hasUnpublished(s: string): string {
  // An aggregate is always read through the operation's index. EXISTS may be planned as a scan of the whole backlog.
  return `(select coalesce(bool_or(${unpublished('entry')}), false)
             from ${s}.outbox entry where entry.operation_id = o.id)`;
}

/** SQL for how far the entries of operation `o` have come, as a receipt says it. */
export function publication(s: string): string {
  return `(select case when bool_or(${unpublished('entry')}) then 'pending'
                       when bool_or(entry.state = 'discarded') then 'discarded' else 'complete' end
           from ${s}.outbox entry where entry.operation_id = o.id)`;
}

/** A query for the `position` and the `item` of evidence of each entry that the operation `o` added. */
export function publications(s: string): string {
  return `
    select e.position, json_build_object(
             'id', e.id, 'destination', e.destination, 'state', e.state, 'sends', e.sends,
             'unknownSends', e.unknown_sends, 'brokerId', e.broker_id, 'reason', e.reason,
             'at', ${epochMs('coalesce(e.finished_at, e.added_at)')}) as item
      from ${s}.outbox e where e.operation_id = o.id`;
}
