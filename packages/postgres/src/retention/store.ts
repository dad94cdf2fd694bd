import type { RetentionStore } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs, fromNow } from '../database/time.ts';
import { ENDS_LIST } from '../rules/binding.ts';
import { isFinished, locksEvidence, RETENTION_AGO, removeEvidence } from '../rules/prunable.ts';
import { knownAs, tombstoneOf } from '../rules/tombstones.ts';

/** Carries the locked ids from one statement to the next, and ends with the transaction. */
const BATCH = `'quittance.pruning'`;

/**
 * A pruner waits for no row that traffic can hold. It waits only for another pruner's watermarks, and those are taken
 * in one order, so it is never part of a deadlock.
 */
export function retentionStore(db: LedgerDb, workflow?: string): RetentionStore {
  const s = db.schema.sql;
  // Where the last full batch ended, so that the next need not step over owned rows and dead index entries again.
  let resumeAtMs: number | undefined;
  let handoversAfter = '0';

  return {
    async prune(limit: number): Promise<{ pruned: number; more: boolean }> {
      const fromMs = resumeAtMs;
      // Judged apart from the lock, because only a later snapshot shows all that was committed before it was taken.
      const [, [batch], [removed], [entries], [handovers]] = await db.transact([
        IN_INDEX_ORDER,
        lockExpired(s, limit, fromMs, workflow),
        removeFinished(s),
        removeLoneEntries(s, limit),
        removeLoneHandovers(s, limit, handoversAfter),
      ]);
      handoversAfter = handovers?.last ?? '0';
      const full = batch?.size === limit;
      resumeAtMs = full ? batch.last_ms : undefined;
      // Only a look from the very start can show that nothing is left.
      return { pruned: removed?.count ?? 0, more: full || fromMs !== undefined || entries?.count === limit };
    },
  };
}

export async function countPrunable(db: LedgerDb, workflow: string | undefined): Promise<number> {
  const s = db.schema.sql;
  const query: Query<{ count: number }> = {
    text: `
      select count(*)::int as count from ${s}.operations o
       where retained_until <= now() and owner is null and ($1::text is null or workflow = $1) and ${isFinished(s)}`,
    values: [workflow ?? null],
  };
  const [[row]] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  return row?.count ?? 0;
}

/** It leaves an owned row alone: a write there would fail its owner's REPEATABLE READ. */
function lockExpired(
  s: string,
  limit: number,
  fromMs: number | undefined,
  workflow: string | undefined,
): Query<{ size: number; last_ms: number }> {
  return {
    text: `
      select count(*)::int as size, ${epochMs('max(retained_until)')} as last_ms,
             set_config(${BATCH}, coalesce(array_agg(id), '{}')::text, true) is null
        from (select id, retained_until from ${s}.operations
               where retained_until between to_timestamp($2::float8 / 1000) and now() and owner is null
                 and ($3::text is null or workflow = $3)
               order by retained_until limit $1
                 for update skip locked) expired`,
    values: [limit, fromMs ?? 0, workflow ?? null],
  };
}

/**
 * What must stay is put off for a tenth of its retention, which takes it out of the way of later batches. A watermark
 * never comes nearer than the retention: a message time later than that is wrong, and gets a tombstone instead. So does
 * an operation that has failed or has ended its list, which a watermark could not say, and one whose name another has left
 * or has failed under, since that tombstone would speak for it.
 */
function removeFinished(s: string): Query<{ count: number }> {
  const hadNoEffect = `o.state = 'terminal-failure' and o.rebuilt is null`;
  return {
    text: `
      with judged as (
        select o.id, case when ${isFinished(s)} then ${locksEvidence(s)} else false end as goes
          from ${s}.operations o
         where o.id = any(current_setting(${BATCH})::bigint[])
      ), put_off as (
        update ${s}.operations set retained_until = ${fromNow('greatest(retention_ms / 10, 1000)')}
         where id = any(array(select id from judged where not goes))
      ), gone as (
        delete from ${s}.operations o
         where id = any(array(select id from judged where goes))
        returning id, workflow, key, tenant, nullif(${ENDS_LIST}, false) as ended_list,
                  case when ${hadNoEffect} then 'failed' end as kind,
                  case when occurred_at <= ${RETENTION_AGO} and not (${ENDS_LIST} or ${hadNoEffect})
                       then occurred_at end as occurred_at
      ), ${removeEvidence(s)}, buried as (
        insert into ${s}.tombstones as t (hash, ended_list, kind)
        select ${tombstoneOf('gone')}, ended_list, kind from gone
         where occurred_at is null
            or exists (select from ${s}.tombstones where hash = ${tombstoneOf('gone')} and left_by is not null offset 0)
            or exists (select from ${knownAs(s, 'gone')}
                        where (select kind from ${s}.tombstones where hash = ${tombstoneOf('known')}) = 'failed' offset 0)
            on conflict (hash) do update
           set ended_list = excluded.ended_list, kind = coalesce(nullif(t.kind, 'failed'), excluded.kind), left_by = null
         where (t.ended_list, t.kind) is distinct from (excluded.ended_list, excluded.kind) or t.left_by is not null
      ), raised as (
        insert into ${s}.watermarks as w (workflow, tenant, occurred_at)
        select workflow, tenant, max(occurred_at) from gone where occurred_at is not null
         group by workflow, tenant order by workflow, tenant
            on conflict (workflow, tenant) do update set occurred_at = excluded.occurred_at
         where w.occurred_at < excluded.occurred_at
      )
      select count(*)::int as count from gone`,
    values: [],
  };
}

/** Outbox entries that were added outside any handler, and so have no operation to leave with. */
function removeLoneEntries(s: string, limit: number): Query<{ count: number }> {
  return {
    text: `
      with gone as (
        delete from ${s}.outbox
         where id = any(array(
                 select id from ${s}.outbox
                  where operation_id is null and state in ('published', 'discarded') and retained_until <= now()
                  order by retained_until limit $1
                    for update skip locked))
        returning id
      )
      select count(*)::int as count from gone`,
    values: [limit],
  };
}

/**
 * Deliveries whose custody row has left without them, as when it was discarded before it came to an operation. Each
 * batch looks at the next few, and returns the last custody id unless it has come to the end.
 */
function removeLoneHandovers(s: string, limit: number, afterId: string): Query<{ last: string | null }> {
  return {
    text: `
      with next as materialized (
        select id, custody_id from ${s}.handovers where custody_id > $2::bigint order by custody_id limit $1
      ), gone as (
        delete from ${s}.handovers
        where id = any(array(
          select id from ${s}.handovers h
          where id = any(array(select id from next)) and received_at < now() - interval '1 day'
            and not exists (select from ${s}.custody c where c.id = h.custody_id offset 0)
          for update skip locked))
      )
      select case when count(*) = $1 then max(custody_id)::text end as last from next`,
    values: [limit, afterId],
  };
}
