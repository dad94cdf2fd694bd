import {
  checkCount,
  checkKeys,
  checkText,
  invalidOption,
  type OutboxActions,
  type OutboxEntry,
  type OutboxFilter,
  type Unblocking,
} from '@quittance/core';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { unpublished } from '../rules/outbox-order.ts';
import { operationName } from './actions.ts';
import { checkDecision } from './intervention.ts';
import { unblock } from './unblock.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** The outbox as people use it. Their arguments are checked here. */
export function outboxActions(db: LedgerDb): OutboxActions {
  return {
    async outbox(filter: OutboxFilter = {}): Promise<OutboxEntry[]> {
      checkKeys('outbox', filter, ['destination', 'state', 'after', 'limit']);
      if (filter.destination !== undefined) checkText('outbox: destination', filter.destination);
      if (filter.state !== undefined) checkEither('outbox: state', filter.state, 'pending', 'blocked');
      if (filter.after !== undefined) checkEntryId('outbox: after', filter.after);
      if (filter.limit !== undefined) checkCount('outbox: limit', filter.limit);
      await requireCurrentSchema(db);
      return list(db, filter);
    },

    async unblock(entry: { readonly id: string }, decision: Unblocking): Promise<boolean> {
      checkEntryId('unblock: id', entry?.id);
      checkDecision('unblock', decision, 'action');
      checkEither('unblock: action', decision.action, 'redrive', 'discard');
      await requireCurrentSchema(db);
      return unblock(db, entry.id, decision);
    },
  };
}

async function list(db: LedgerDb, { destination, state, after, limit = 100 }: OutboxFilter): Promise<OutboxEntry[]> {
  const s = db.schema.sql;
  const query: Query<{ entry: Stored<OutboxEntry> }> = {
    text: `
      select json_build_object(
               'id', e.id, 'destination', e.destination, 'state', e.state,
               'operation', ${operationName(s, 'e.operation_id')},
               'ageMs', greatest(0, floor(extract(epoch from clock_timestamp() - e.added_at) * 1000)),
               'sends', e.sends, 'unknownSends', e.unknown_sends, 'reason', e.reason,
               'deliverAt', case when e.added_at > clock_timestamp() then ${epochMs('e.added_at')} end,
               'behind', case when e.failures = 0 and e.added_at <= clock_timestamp() then 0 else (
                 select count(*) from ${s}.outbox f
                  where f.ordering_hash = e.ordering_hash and f.position > e.position and ${unpublished('f')}) end
             ) as entry
        from (select * from ${s}.outbox listed
               where ${unpublished('listed')}
                 and ($1::text is null or destination = $1) and ($2::text is null or state = $2)
                 and position > coalesce((select position from ${s}.outbox where id = $3::uuid), 0)
               order by position limit $4) e
       order by e.position`,
    values: [destination ?? null, state ?? null, after ?? null, limit],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query]);
  return rows.map(({ entry }) => revive(entry));
}

export function checkEntryId(option: string, id: unknown): void {
  if (typeof id === 'string' && UUID.test(id)) return;
  throw invalidOption(`${option} must be the id of an entry from ledger.outbox(), which is a UUID.`);
}

function checkEither(option: string, value: unknown, one: string, other: string): void {
  if (value !== one && value !== other) throw invalidOption(`${option} must be '${one}' or '${other}'.`);
}
