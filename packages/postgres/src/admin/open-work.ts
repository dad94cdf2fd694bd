import type { Contract, ServingConsumer, UnservedWork } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { inCustody } from '../rules/binding.ts';
import { isOfConsumer } from '../rules/consumer-names.ts';
import { isListed, isServed, liveConsumers } from '../rules/holders.ts';
import { oldestOpen } from '../rules/unfinished.ts';
import { BOUNDED } from './bounds.ts';
import { custodyConsumers } from './custody-rows.ts';

/** Every start asks what its code cannot serve. Rows are taken in the order of their hashes, and so evenly. */
const MOST_JUDGED = 5_000;

export async function consumersOf(db: LedgerDb, workflows: readonly string[]): Promise<string[]> {
  const s = db.schema.sql;
  const query: Query<{ name: string }> = {
    text: `
      select name from (${consumersRunning(s, '$1::text[]')}) known
      order by ${isListed(liveConsumers(s), 'name')} desc, name in (select value from ${custodyConsumers(s)} each) desc, name`,
    values: [workflows],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query]);
  return rows.map(({ name }) => name);
}

export async function namesOf(db: LedgerDb, consumer: string): Promise<string[]> {
  const s = db.schema.sql;
  const query: Query<{ name: string }> = {
    text: `select former as name from ${s}.consumer_renames where consumer = $1
           union select $1 from ${s}.contracts where terms ->> 'consumer' = $1 order by 1`,
    values: [consumer],
  };
  const [rows] = await db.transact([query]);
  return rows.map(({ name }) => name);
}

export async function contractsOf(db: LedgerDb, consumer: string): Promise<Contract[]> {
  const s = db.schema.sql;
  const query: Query<{ terms: Contract }> = {
    text: `select terms from ${s}.contracts
           where ${isOfConsumer(s, '$1', `(terms ->> 'consumer')`, 'first_seen_at')} order by hash`,
    values: [consumer],
  };
  const [rows] = await db.transact([query]);
  return rows.map(({ terms }) => terms);
}

/** A query for the `name` of each consumer that has run one of these workflows. */
function consumersRunning(s: string, workflows: string): string {
  return `select distinct (terms ->> 'consumer') collate "C" as name from ${s}.contracts where terms ->> 'workflow' = any(${workflows})`;
}

export async function unserved(db: LedgerDb, consumers: readonly ServingConsumer[]): Promise<UnservedWork[]> {
  const s = db.schema.sql;
  const ours = '(select $1::text::jsonb)';
  const query: Query<{ work: Stored<UnservedWork> }> = {
    text: `
      with held as (
        select c.* from ${custodyConsumers(s)} g, lateral (
          select *, count(*) over () = ${MOST_JUDGED} as cut
          from (select consumer, cause, operation_id from ${s}.custody where consumer = g.value
                order by content_hash limit ${MOST_JUDGED}) some_rows) c
        where g.value = any($2::text[] || array(${consumersRunning(s, '$3::text[]')}))
      ), work as (
        select c.consumer, o.workflow, cut
        from held c left join lateral (
          select * from ${s}.operations where id = c.operation_id and c.cause <> 'conflict' offset 0) o on true
        where case when c.consumer = any($2) then not ${isServed(ours, 'c.consumer')}
                   else not ${isListed(liveConsumers(s), 'c.consumer')} end
        union all
        select o.consumer, o.workflow, cut
        from (select *, count(*) over () >= ${MOST_JUDGED} as cut from ${oldestOpen(s, MOST_JUDGED)}) o
        where o.consumer = any($2) and not ${isServed(ours, 'o.consumer')} and not ${inCustody(s)}
      )
      select json_build_object('consumer', consumer, 'workflow', workflow, 'count', count(*),
                               'atLeast', nullif(bool_or(cut), false)) as work
      from work group by consumer, workflow order by consumer, workflow`,
    values: [
      JSON.stringify(consumers),
      consumers.map(({ name }) => name),
      consumers.flatMap(({ serves }) => serves.map(({ workflow }) => workflow)),
    ],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map((row) => revive(row.work));
}

export async function countCustody(db: LedgerDb, consumers: readonly string[]): Promise<number> {
  const query: Query<{ count: number }> = {
    text: `select count(*)::int as count
           from (select from ${db.schema.sql}.custody where consumer = any($1::text[])
                 order by consumer limit ${BOUNDED.counted}) held`,
    values: [consumers],
  };
  const [, [row]] = await db.transact([IN_INDEX_ORDER, query]);
  return row?.count ?? 0;
}
