import { orderingHash } from '../../packages/postgres/src/database/stored-message.ts';
import type { Database } from '../servers/index.ts';

const WAITING = 1_000_000;
export const FOLLOWERS = 30_000;
/** In each other table that can grow. It is more than any count's bound. */
const MANY = 120_000;

/** Fills a ledger on which the traffic has run: all in one consumer, one tenant and one destination, and a hot key. */
export async function addBacklog(database: Database): Promise<void> {
  const custody = (cause: string, dueAt: string, key: string, operation: string, count: number): string => `
    insert into custody (operation_id, due_at, holds_followers, consumer, content_hash, ordering_hash, cause, reason, envelope)
    select ${operation}, ${dueAt}, true, 'orders', ('${cause} ' || lpad(n::text, 7))::bytea, ${key}, '${cause}', '', ''
    from generate_series(1, ${count}) n`;
  const hotKey = `'\\x${Buffer.from(orderingHash('hot') ?? []).toString('hex')}'::bytea`;
  const ofOperation = `case when n <= ${MANY} then n + (select max(id) - ${MANY} from operations) end`;
  const statements = [
    'set search_path = quittance',
    `insert into operations (created_at, workflow, state, lease_started_at, lease_expires_at, retained_until, retention_ms,
                             retry_at, fingerprint_version, key, tenant, fingerprint, contract, delivery_id, consumer, via, scope)
     select now() - interval '1 hour', workflow, 'received', now(), now(), now() + interval '9 days', retention_ms,
            now() + interval '1 day', fingerprint_version, 'waits-' || n, tenant, fingerprint, contract, gen_random_uuid(),
            consumer, via, scope
     from (select * from operations where workflow = 'record' and tenant = 'hot' limit 1) model, generate_series(1, ${MANY}) n`,
    `insert into unfinished (operation_id, delivery_id) select id, delivery_id from operations where state = 'received'
     on conflict do nothing`,
    'update unfinished_cursor set (added_to, indexed_to) = (select max(id), max(id) from operations), checked_to = 1',
    `insert into transitions (operation_id, kind) select id, 'failed' from operations`,
    `insert into calls (operation_id, fence, deadline, provider_key, result, consumer, content_hash)
     select id, 0, now(), '', 'not-applied', consumer, key::bytea from operations where key like 'waits-%'`,
    `insert into further_deliveries (operation_id, id, received_at, consumer, via, scope)
     select id, delivery_id, created_at, consumer, via, scope from operations where key like 'waits-%'`,
    custody('retry', `now() + interval '1 day'`, `case when n <= ${MANY} then int4send(n) end`, ofOperation, WAITING),
    custody('invalid', 'null::timestamptz', `case when n = 1 then ${hotKey} end`, 'null::bigint', MANY),
    custody('follower', 'now()', hotKey, 'null::bigint', FOLLOWERS),
    `insert into handovers (id, custody_id, custody_stamp, consumer, scope, received_at)
     select gen_random_uuid(), id, 0, consumer, '', now() - interval '2 days' from custody where cause = 'invalid'`,
    `insert into outbox (id, encrypted, destination, ordering_hash, state, envelope)
     select gen_random_uuid(), false, 'events', 'hot', case n when 1 then 'blocked' else 'pending' end, ''
     from generate_series(1, ${MANY}) n`,
  ];
  await database.query(statements.join(';\n'));
}
