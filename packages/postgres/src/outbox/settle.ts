import type { OutboxClaim, SendRecord } from '@quittance/core';
import { columns } from '../database/columns.ts';
import { onlyFilter } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromNow } from '../database/time.ts';
import { headOf, lockDestination } from '../rules/outbox-order.ts';

/** SQL for how long a finished entry is kept. One that has an operation goes with the operation instead. */
export const RETAINED_UNTIL = `clock_timestamp() + interval '7 days'`;

export async function settle(db: LedgerDb, claim: OutboxClaim, records: readonly SendRecord[]): Promise<boolean> {
  const s = db.schema.sql;
  const values = [claim.token, records.map(({ id }) => id)];
  const [, , , held] = await db.transact([
    lockDestination(db.schema, claim.destination),
    mark(s, claim, records),
    { text: wakeHeads(s), values },
    { text: leaveClaim(s), values },
  ]);
  return held.length > 0;
}

/** The fence: SQL for those of the entries `$2` that the claim `$1` has, which are none once it has ended. */
function entriesOf(s: string): string {
  return `array(select unnest(entries) from ${s}.outbox_claims where token = $1 intersect select unnest($2::uuid[]))`;
}

function mark(s: string, { token }: OutboxClaim, records: readonly SendRecord[]): Query {
  return {
    text: `
      update ${s}.outbox e
         set state = case when r.kind in ('published', 'blocked') then r.kind else 'pending' end,
             sends = e.sends - (not r.sent)::integer,
             unknown_sends = e.unknown_sends + r.unknown::integer,
             failures = e.failures + (r.reason is not null)::integer,
             reason = case when r.kind = 'untouched' then e.reason else r.reason end,
             due_at = case when r.kind = 'untouched' and e.ordering_hash is null then e.added_at
                           else ${fromNow('r.delay_ms')} end,
             broker_id = r.broker_id,
             finished_at = case when r.kind = 'published' then clock_timestamp() end,
             retained_until = case when r.kind = 'published' then ${RETAINED_UNTIL} end,
             envelope = case when r.kind <> 'published' then e.envelope end,
             body = case when r.kind <> 'published' then e.body end
        from unnest($2::uuid[], $3::text[], $4::boolean[], $5::text[], $6::float8[], $7::text[], $8::boolean[])
             as r (id, kind, sent, reason, delay_ms, broker_id, unknown)
       where e.id = r.id and e.id = any (${entriesOf(s)})`,
    values: [
      token,
      ...columns(
        records,
        ({ id }) => id,
        ({ kind }) => kind,
        (record) => ('sent' in record ? record.sent : record.kind !== 'untouched'),
        (record) => ('reason' in record ? record.reason : null),
        (record) => ('delayMs' in record ? record.delayMs : null),
        (record) => ('brokerId' in record ? record.brokerId : null),
        (record) => record.kind === 'unknown' || (record.kind === 'blocked' && record.mayHaveArrived === true),
      ),
    ],
  };
}

/** Makes the next entry of each of their keys due, if it was set aside. */
function wakeHeads(s: string): string {
  return `
      with keys as (select distinct ordering_hash from ${s}.outbox where id = any (${entriesOf(s)}))
      update ${s}.outbox set due_at = added_at
       where id = any (array(select ${headOf(s, 'keys.ordering_hash')} from keys))
         and ${onlyFilter(`state = 'pending' and due_at is null`)}`;
}

/** Gives a row if the claim had any of the entries. */
function leaveClaim(s: string): string {
  return `
      with held as materialized (
        select array(select unnest(entries) except select unnest($2::uuid[])) as rest
          from ${s}.outbox_claims where token = $1 and entries && $2::uuid[]
      ), ended as (
        delete from ${s}.outbox_claims where token = $1 and (select cardinality(rest) = 0 from held)
      ), kept as (
        update ${s}.outbox_claims set entries = (select rest from held)
         where token = $1 and (select cardinality(rest) > 0 from held)
      )
      select 1 as found from held`;
}
