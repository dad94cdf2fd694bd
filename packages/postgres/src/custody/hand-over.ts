import { type CustodyReceipt, type Handover, issueReceipt, messageOf, type Unstorable } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { contentHash, idLabel, orderingHash, type StoredMessage, toStored } from '../database/stored-message.ts';
import { epochMicros } from '../database/time.ts';
import { dueAt, handoverLock } from '../rules/custody-due.ts';
import { idsLiteral, serialOf, serialsOf } from '../rules/operation-id.ts';

import { subjectHashes } from '../rules/tombstones.ts';
import { updateFormerRows } from './former-rows.ts';

type StoredRow = { id: string; stamp: string };

export async function handOver(
  db: LedgerDb,
  handovers: readonly Handover[],
): Promise<Array<CustodyReceipt | Unstorable>> {
  const sealed = await Promise.all(
    handovers.map(({ message }) =>
      toStored(db.bodies, message).catch((error): Unstorable => ({ unstorable: messageOf(error) })),
    ),
  );
  const receipts = await store(
    db,
    handovers.filter((_, index) => isSealed(sealed[index])),
    sealed.filter(isSealed),
  );
  return sealed.map((each) => (isSealed(each) ? (receipts.shift() as CustodyReceipt) : each));
}

function isSealed(sealed: StoredMessage | Unstorable | undefined): sealed is StoredMessage {
  return sealed !== undefined && 'envelope' in sealed;
}

async function store(
  db: LedgerDb,
  handovers: readonly Handover[],
  stored: readonly StoredMessage[],
): Promise<CustodyReceipt[]> {
  if (handovers.length === 0) return [];
  const s = db.schema.sql;
  const names = columns(
    handovers,
    ({ consumer }) => consumer,
    ({ message }) => contentHash(message),
  );
  // Rows must be inserted in the order given, which is their order in a key. Two workers with the same messages in
  // different orders would deadlock, so they take turns by consumer.
  const lockConsumers: Query = {
    text: `
      select pg_advisory_xact_lock(lock_key)
        from (select distinct hashtextextended($2 || consumer, 0) as lock_key from unnest($1::text[]) consumer order by 1) t`,
    values: [names[0], `${s}.custody `],
  };
  const existing = `(select id from ${s}.custody c where c.consumer = given.consumer and c.content_hash = given.content_hash)`;
  const lockExisting: Query = {
    text: `
      select from ${s}.custody
       where id = any(array(select ${existing} from unnest($1::text[], $2::bytea[]) as given (consumer, content_hash)))
      order by id for no key update`,
    values: names,
  };
  const insert = insertRows(db, names, handovers, stored);
  const former = handovers.some(({ message }) => message.formerly) ? [updateFormerRows(db, handovers, stored)] : [];
  const results = await db.transact([handoverLock(s), lockConsumers, lockExisting, ...former, insert], { hot: true });
  const rows = results.at(-1) as StoredRow[];
  return rows.map(({ id, stamp }, index) =>
    issueReceipt({ custodyId: id, stamp, deliveryId: (handovers[index] as Handover).deliveryId }),
  );
}

function insertRows(
  db: LedgerDb,
  names: unknown[][],
  handovers: readonly Handover[],
  stored: readonly StoredMessage[],
): Query<StoredRow> {
  const s = db.schema.sql;
  const due = dueAt(s, { cause: 'handover.cause', dueInMs: 'soonest_ms', operationId: 'handover.operation_id' });
  // Bodies go as one binary value and are cut apart by the server: in an array they would travel as hex.
  const bodies = stored.map(({ body }) => body ?? new Uint8Array());
  return {
    text: `
      with handover as (
        select h.*, (sum(bytes) over (order by n) - bytes + 1)::int as body_start,
               min(n) over same as first_n, min(due_in_ms) over same as soonest_ms
          from unnest($1::text[], $2::bytea[], $3::bytea[], $4::text[], $5::bytea[], $6::int[], $7::text[], $8::text[],
                      $9::float8[], $10::boolean[], $11::text[], $12::text[], $13::text[], $16::uuid[], $17::text[],
                    $18::bigint[], $19::text[], $20::text[]) with ordinality
            as h (consumer, content_hash, ordering_hash, message_id, envelope, bytes, cause, reason, due_in_ms,
                  holds_followers, operation_id, earlier_steps, gap_in, arrival_id, scope, receive_count, gap_for,
                  waits_for, n)
        window same as (partition by consumer, content_hash)
      ), stored as (
        insert into ${s}.custody as c (consumer, content_hash, ordering_hash, message_id, envelope, body, cause, reason,
                                       due_at, holds_followers, operation_id, earlier_steps, gap_in, gap_for, encrypted,
                                       waits_for)
        select consumer, content_hash, ordering_hash, message_id, envelope, substring($14::bytea, body_start, bytes),
               cause, reason, ${due}, holds_followers, ${serialOf(s, 'handover.operation_id')},
               ${serialsOf(s, 'handover.earlier_steps::text[]')}, gap_in, gap_for::uuid[], $15, waits_for
          from handover where n = first_n order by n
            on conflict (consumer, content_hash) do update
           -- A row that waits on terms that no longer hold is made due, so that a worker writes the new ones. Only a
           -- person ends a retention gap, which other code might not see.
           set due_at = case when c.due_at is not null or c.cause <> 'retention-gap' then least(c.due_at, excluded.due_at, case
                 when c.due_at is null and c.operation_id is distinct from excluded.operation_id and excluded.due_at is null
                 then clock_timestamp() end) end,
               -- The row stays bound to all that either copy has been to.
            earlier_steps = nullif(array(
              select distinct step from unnest(c.earlier_steps || excluded.earlier_steps
                                               || case when excluded.cause <> 'conflict' then excluded.operation_id end) step
              where step is not null and step is distinct from c.operation_id), '{}')
        returning id, ${epochMicros('stored_at')} as stamp, consumer, content_hash
      ), placed as (
        -- A join of the two lists would compare each message with every row.
        select n, consumer, arrival_id, message_id, receive_count, scope,
               max(id) over same as id, max(stamp) over same as stamp
        from (select consumer, content_hash, n, arrival_id, message_id, receive_count, scope, null as id, null as stamp
              from handover
              union all
              select consumer, content_hash, null, null, null, null, null, id, stamp from stored) both_lists
        window same as (partition by consumer, content_hash)
      ), arrived as (
        insert into ${s}.handovers (id, custody_id, custody_stamp, consumer, message_id, receive_count, scope)
        select arrival_id, id, stamp, consumer, message_id, receive_count, scope from placed where arrival_id is not null
        on conflict do nothing
      )
      select id::text as id, stamp::text from placed where n is not null order by n`,
    values: [
      ...names,
      ...columns(
        handovers,
        ({ message, terms }) => (terms.releasesKey ? null : orderingHash(message.orderingKey)),
        ({ message }) => idLabel(message),
      ),
      ...columns(
        stored,
        ({ envelope }) => envelope,
        ({ body }) => body?.byteLength,
      ),
      ...columns(
        handovers,
        ({ terms }) => terms.cause,
        ({ terms }) => terms.reason,
        ({ terms }) => terms.dueInMs,
        ({ terms }) => terms.holdsFollowers,
        ({ terms }) => terms.operationId,
        ({ terms }) => idsLiteral(terms.earlierSteps),
        ({ terms }) => terms.gapIn,
      ),
      Buffer.concat(bodies),
      db.bodies.encrypted,
      ...columns(
        handovers,
        ({ arrival }) => arrival?.id,
        ({ arrival }) => arrival?.scope,
        ({ arrival }) => arrival?.receiveCount,
        ({ terms }) => subjectHashes(terms.gapFor),
        ({ terms }) => terms.waitsFor,
      ),
    ],
  };
}
