import type { Unblocking } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { RETAINED_UNTIL } from '../outbox/settle.ts';
import { lockDestination, unpublished } from '../rules/outbox-order.ts';
import { recordAction } from './actions.ts';

const ACTIONS = {
  redrive: {
    kind: 'redriven',
    change: `state = 'pending', failures = 0, added_at = least(added_at, now()), due_at = least(added_at, now())`,
  },
  discard: {
    kind: 'discarded',
    change: `state = 'discarded', due_at = null, envelope = null, body = null,
             finished_at = clock_timestamp(), retained_until = ${RETAINED_UNTIL}`,
  },
} as const;

/** The decision is also kept on the entry, and in the history of its operation if it has one. */
export async function unblock(db: LedgerDb, id: string, { action, by, reason }: Unblocking): Promise<boolean> {
  const s = db.schema.sql;
  const find: Query<{ destination: string }> = {
    text: `select destination from ${s}.outbox where id = $1`,
    values: [id],
  };
  const [[entry]] = await db.transact([find]);
  if (entry === undefined) return false;

  const { kind, change } = ACTIONS[action];
  const ownAction = recordAction(s, {
    action: '$2::text',
    by: '$3',
    reason: '$4',
    terms: `jsonb_build_object('entry', id, 'destination', destination)`,
    operationId: 'operation_id',
    from: 'decided',
  });
  const decide: Query = {
    text: `
      with decided as (
        update ${s}.outbox
           set ${change}, interventions = coalesce(interventions, '[]') || jsonb_build_object(
                 'action', $2::text, 'by', $3::text, 'reason', $4::text, 'at', clock_timestamp())
         where id = $1 and (state = 'blocked' or state = 'pending' and added_at > clock_timestamp())
        returning id, state, position, operation_id, ordering_hash, destination
      ), own_action as (${ownAction}
      ), recorded as (
        insert into ${s}.transitions (operation_id, fence, kind, actor, reason)
        select o.id, o.fence, $5::text, $3::text, 'outbox entry ' || decided.id || ': ' || $4::text
          from decided join ${s}.operations o on o.id = decided.operation_id
      ), woken as (
        update ${s}.outbox set due_at = added_at
         where id = (select (select f.id from ${s}.outbox f
                              where f.ordering_hash = d.ordering_hash and f.position > d.position
                                and ${unpublished('f')}
                              order by f.position limit 1)
                       from decided d where d.state = 'discarded')
      )
      select id from decided`,
    values: [id, action, by, reason, kind],
  };
  const [, decided] = await db.transact([lockDestination(db.schema, entry.destination), decide]);
  return decided.length > 0;
}
