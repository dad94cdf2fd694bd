import type { ServingConsumer, UnservedWork } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { inCustody } from '../rules/binding.ts';
import { isListed, isServed, liveConsumers } from '../rules/holders.ts';
import { openOperations } from '../rules/unfinished.ts';
import { SCAN_DEADLINE_MS } from './list.ts';

export async function consumersOf(db: LedgerDb, workflows: readonly string[]): Promise<string[]> {
  const s = db.schema.sql;
  const query: Query<{ name: string }> = {
    text: `
      select name from (${consumersRunning(s, '$1::text[]')}) known
      order by ${isListed(liveConsumers(s), 'name')} desc, exists (select from ${s}.custody where consumer = name) desc, name`,
    values: [workflows],
  };
  const [rows] = await db.transact([query]);
  return rows.map(({ name }) => name);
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
      with work as (
        select c.consumer, o.workflow
        from ${s}.custody c left join ${s}.operations o on o.id = c.operation_id and c.cause <> 'conflict'
        where c.consumer = any($2::text[] || array(${consumersRunning(s, '$3::text[]')}))
          and case when c.consumer = any($2) then not ${isServed(ours, 'c.consumer')}
                   else not ${isListed(liveConsumers(s), 'c.consumer')} end
        union all
        select o.consumer, o.workflow from ${openOperations(s)}
        where o.consumer = any($2) and not ${isServed(ours, 'o.consumer')} and not ${inCustody(s)}
      )
      select json_build_object('consumer', consumer, 'workflow', workflow, 'count', count(*)) as work
      from work group by consumer, workflow order by consumer, workflow`,
    values: [
      JSON.stringify(consumers),
      consumers.map(({ name }) => name),
      consumers.flatMap(({ serves }) => serves.map(({ workflow }) => workflow)),
    ],
  };
  const [rows] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map((row) => revive(row.work));
}

export async function countCustody(db: LedgerDb, consumers: readonly string[]): Promise<number> {
  const query: Query<{ count: number }> = {
    text: `select count(*)::int as count from ${db.schema.sql}.custody where consumer = any($1::text[])`,
    values: [consumers],
  };
  const [[row]] = await db.transact([query]);
  return row?.count ?? 0;
}
