import type { Attention, Status, WorkflowStatus } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { attentionOf } from '../rules/holders.ts';
import { unpublished } from '../rules/outbox-order.ts';
import { publicState } from '../rules/state.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { allIncidents } from './incidents.ts';
import { SCAN_DEADLINE_MS, summaryJson, withUnpublished } from './list.ts';
import { pausesQuery, toPauses } from './pauses.ts';
import { liveWorkers, toWorkers } from './workers.ts';

export async function status(db: LedgerDb): Promise<Status> {
  const s = db.schema.sql;
  const [workflows, [waiting], workers, pauses] = await db.transact(
    [countsQuery(s), attentionQuery(s), liveWorkers(s), pausesQuery(s)],
    { deadlineMs: SCAN_DEADLINE_MS },
  );
  return {
    ...revive<Attention>(waiting?.attention ?? {}),
    workflows: workflows.map((row) => revive(row.status)),
    workers: toWorkers(workers),
    pauses: toPauses(pauses),
  };
}

export async function attention(db: LedgerDb): Promise<Attention> {
  const [[row]] = await db.transact([attentionQuery(db.schema.sql)], { deadlineMs: SCAN_DEADLINE_MS });
  return revive<Attention>(row?.attention ?? {});
}

/**
 * An index on the state would cost every message two index writes, so this reads the table, once and as plainly as it
 * can. The few operations whose state may be a derived one are then counted again.
 */
function countsQuery(s: string): Query<{ status: Stored<WorkflowStatus> }> {
  return {
    text: `
      with stored as materialized (
        select workflow, state, count(*) as n, array_agg(id) filter (where ${IS_OPEN}) as open_ids
          from ${s}.operations o group by workflow, state
      ), unfinished as materialized (
        select o.id, o.workflow, o.state as stored_state, ${publicState(s)} as state
          from ${s}.operations o
         where o.id = any(array(select unnest(open_ids) from stored union ${withUnpublished(s)}))
           and (${IS_OPEN} or o.awaits_publication)
      ), counted as (
        select workflow, state, sum(n) as n
          from (select workflow, state, n from stored
                union all select workflow, stored_state, -1 from unfinished
                union all select workflow, state, 1 from unfinished
                union all select o.workflow, 'conflicting', 1
                            from ${s}.custody c join ${s}.operations o on o.id = c.operation_id
                           where c.cause = 'conflict' and c.due_at is null) parts
         group by workflow, state having sum(n) > 0
      )
      select json_build_object(
               'workflow', workflow, 'counts', json_object_agg(state, n),
               'oldestOpen', (select ${summaryJson(s)} from ${s}.operations o
                               where o.id = (select min(id) from unfinished u where u.workflow = counted.workflow))
             ) as status
        from counted group by workflow order by workflow`,
    values: [],
  };
}

function attentionQuery(s: string): Query<{ attention: Stored<Attention> }> {
  return {
    text: `
      with destinations as (
        select destination, count(*) filter (where state = 'pending') as pending, min(added_at) as since,
               count(*) filter (where state = 'blocked') as blocked,
               min(added_at) filter (where state = 'blocked') as blocked_since,
               min(added_at) filter (where state = 'pending') as pending_since,
               min(added_at) filter (where state = 'pending') < now() - interval '1 minute' and not exists (
                 select from ${s}.workers w
                 where w.expires_at > now() and (w.report -> 'relays')::jsonb ? destination) as unrelayed
          from ${s}.outbox e where ${unpublished('e')} group by destination
      ), causes as (
        select cause, count(*) as n, min(since) as since
        from (select cause, stored_at as since from ${s}.custody where due_at is null
              union all
              select ${attentionOf(s)}, c.stored_at
              from ${s}.custody c left join ${s}.operations o on o.id = c.operation_id where c.due_at is not null
              union all
              select cause, since from (${allIncidents(s)}) incidents offset 0) waiting
        where cause is not null group by cause
        union all
        select 'unrelayed', sum(pending), min(pending_since) from destinations where unrelayed having count(*) > 0
         union all
        select 'blocked', sum(blocked), min(blocked_since) from destinations having sum(blocked) > 0
      )
      select json_build_object(
        'at', ${epochMs('clock_timestamp()')},
        'needsPerson', array(select json_build_object('cause', cause, 'count', n, 'since', ${epochMs('since')})
                               from causes order by since),
        'outbox', array(select json_build_object('destination', destination, 'pending', pending, 'blocked', blocked,
                                                 'lagMs', ${epochMs('clock_timestamp() - since')}, 'unrelayed', nullif(unrelayed, false))
                          from destinations order by destination)
      ) as attention`,
    values: [],
  };
}
