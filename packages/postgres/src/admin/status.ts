import { type Attention, lagOf, type Status, type WorkflowStatus } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER, valuesOf } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { attentionOf, liveConsumers } from '../rules/holders.ts';
import { unpublished } from '../rules/outbox-order.ts';
import { publicState } from '../rules/state.ts';
import { oldestOpen } from '../rules/unfinished.ts';
import { BOUNDED, type Bounds } from './bounds.ts';
import {
  consumersThatAre,
  deadLetterCauses,
  deadLetters,
  nextDue,
  waitingRows,
  withOperation,
} from './custody-rows.ts';
import { allIncidents } from './incidents.ts';
import { summaryJson } from './list.ts';
import { pausesQuery, toPauses } from './pauses.ts';
import { rebuildsQuery } from './rebuild.ts';
import { liveWorkers, toWorkers } from './workers.ts';

export async function status(db: LedgerDb, bounds: Bounds): Promise<Status> {
  const s = db.schema.sql;
  const [, workflows, [waiting], workers, pauses, rebuilds] = await db.transact(
    [
      IN_INDEX_ORDER,
      countsQuery(s, bounds),
      attentionQuery(s, bounds),
      liveWorkers(s),
      pausesQuery(s),
      rebuildsQuery(s),
    ],
    { deadlineMs: SCAN_DEADLINE_MS },
  );
  const attention = revive<Attention>(waiting?.attention ?? {});
  const live = toWorkers(workers);
  const lag = lagOf(live, attention.at);
  return {
    ...attention,
    workflows: workflows.map((row) => revive(row.status)),
    workers: live,
    pauses: toPauses(pauses),
    ...(rebuilds.length > 0 && { rebuilds: rebuilds.map((row) => revive(row.rebuild)) }),
    ...(lag.length > 0 && { lag }),
  };
}

export async function attention(db: LedgerDb): Promise<Attention> {
  const [, [row]] = await db.transact([IN_INDEX_ORDER, attentionQuery(db.schema.sql, BOUNDED)], {
    deadlineMs: SCAN_DEADLINE_MS,
  });
  return revive<Attention>(row?.attention ?? {});
}

/** An index on the state would cost every message two index writes, so this reads the newest, and the oldest open. */
function countsQuery(s: string, { counted, tallied, judged }: Bounds): Query<{ status: Stored<WorkflowStatus> }> {
  const isOpen = `state in ('received', 'reserved', 'pending-effect', 'effect-indeterminate')`;
  return {
    text: `
      with newest as materialized (
        select workflow, state, count(*) as n, min(id) as first_id, count(handled) as compensated
        from (select o.id, o.workflow, o.handled, ${publicState(s)} as state from ${s}.operations o order by o.id desc limit ${tallied}) o
        group by workflow, state
      ), cut as materialized (
        select first_id as before_id from (select min(first_id) as first_id from newest) oldest
        where first_id > (select min(id) from ${s}.operations)
      ), counted as (
        select workflow, state, sum(n) as n, min(first_id) as first_id, sum(compensated) as compensated
        from (select * from newest
              union all
              select o.workflow, ${publicState(s)}, 1, o.id, 0 from ${oldestOpen(s, judged)}
              where exists (select from cut) and o.id < (select before_id from cut)
              union all
              select o.workflow, 'conflicting', 1, null, 0
              from (${deadLetters(s, `'conflict'`)} limit ${counted}) c ${withOperation(s)} where o.id is not null
              union all
              -- A quiet workflow may have none of the newest.
              select jsonb_array_elements_text(live -> 'workflows'), null, 0, null, 0
              from cut, jsonb_array_elements(${liveConsumers(s)}) live) parts
        group by workflow, state
      )
      select json_build_object(
               'workflow', workflow, 'counts', counts, 'compensated', nullif(compensated, 0), 'atLeast', (select true from cut),
               'oldestOpen', (select ${summaryJson(s)} from ${s}.operations o where o.id = open_id)
             ) as status
      from (select workflow, coalesce(json_object_agg(state, n order by state) filter (where n > 0), '{}') as counts,
                   sum(compensated) as compensated,
                   min(first_id) filter (where ${isOpen}) as open_id
            from counted group by workflow) workflows
      order by workflow`,
    values: [],
  };
}

/**
 * CTEs that end in the unpublished `entries`. Past the bound they are some of them, with the first of every destination:
 * the head of a key is due, claimed or blocked.
 */
function outboxEntries(s: string, { counted, judged }: Bounds): string {
  const entry = `select id, destination, state, added_at from ${s}.outbox e`;
  return `
    some_entries as materialized (
      ${entry} where ${unpublished('e')} order by ordering_hash, position limit ${counted}
    ), cut as materialized (
      select from some_entries having count(*) = ${counted}
    ), entries as (
      select * from some_entries
      union
      select * from (
        (${entry} where state = 'blocked' order by position limit ${counted})
        union all
        ${entry} where id = any(array(select unnest(entries) from ${s}.outbox_claims))
        union all
        select next.* from ${valuesOf(`${s}.outbox`, 'destination', 'due_at is not null')} g, lateral (
          ${entry} where destination = g.value and due_at is not null order by due_at, position limit ${judged}) next
      ) heads where exists (select from cut)
    )`;
}

/** A query for each `cause` that custody rows have for needing a person, and whether its bound was reached. */
function custodyCauses(s: string, { counted, judged }: Bounds): string {
  const totals = 'count(*) as n, min(stored_at) as since';
  return `
    select g.value as cause, n, since, n = ${counted} as cut
    from ${deadLetterCauses(s)} g, lateral (select ${totals} from (${deadLetters(s, 'g.value')} limit ${counted}) c) totals
    union all
    select 'unserved', n, since, seen = ${counted}
    from ${consumersThatAre(s, false)} g, lateral (
      select count(*) as seen, count(*) filter (where free) as n, min(stored_at) filter (where free) as since
      from (select stored_at, (claimed_until > now()) is not true or cause = 'unrouted' as free
            from (${waitingRows(s, 'g.value')} limit ${counted}) c) c) totals
    where n > 0
    union all
    select cause, 1, stored_at, seen = ${judged}
    from ${consumersThatAre(s, true)} g, lateral (
      select ${attentionOf(s)} as cause, c.stored_at, count(*) over () as seen
      from (${nextDue(s, 'g.value', judged)}) c ${withOperation(s)}) next
    where cause is not null`;
}

function attentionQuery(s: string, bounds: Bounds): Query<{ attention: Stored<Attention> }> {
  return {
    text: `
      with ${outboxEntries(s, bounds)}, destinations as (
        select destination, count(*) filter (where state = 'pending') as pending, min(added_at) as since,
               count(*) filter (where state = 'blocked') as blocked,
               min(added_at) filter (where state = 'blocked') as blocked_since,
               min(added_at) filter (where state = 'pending') as pending_since,
               min(added_at) filter (where state = 'pending') < now() - interval '1 minute' and not exists (
                 select from ${s}.workers w
                 where w.expires_at > now() and (w.report -> 'relays')::jsonb ? destination) as unrelayed
          from entries group by destination
      ), causes as (
        select cause, sum(n) as n, min(since) as since, bool_or(cut) as cut
        from (${custodyCauses(s, bounds)}
              union all
              select cause, count(*), min(since), count(*) >= ${bounds.judged}
              from (${allIncidents(s, bounds.judged)}) incidents group by cause
              union all
              select 'stalled', 1, w.seen_at - coalesce((c ->> 'stuckForMs')::float8, 0) * interval '1 millisecond', false
              from ${s}.workers w, json_array_elements(w.report -> 'consumers') c
              where w.expires_at > now() and (c ->> 'state' = 'stalled' or c ->> 'stuckForMs' is not null)
              union all
              select 'unrelayed', pending, pending_since, exists (select from cut) from destinations where unrelayed
              union all
              select 'blocked', blocked, blocked_since, blocked >= ${bounds.counted} from destinations where blocked > 0) waiting
        group by cause
      )
      select json_build_object(
        'at', ${epochMs('clock_timestamp()')},
        'needsPerson', array(select json_build_object('cause', cause, 'count', n, 'atLeast', nullif(cut, false), 'since', ${epochMs('since')})
                               from causes order by since),
        'outbox', array(select json_build_object('destination', destination, 'pending', pending, 'blocked', blocked,
                                                 'atLeast', (select true from cut), 'lagMs', greatest(0, ${epochMs('clock_timestamp() - since')}), 'unrelayed', nullif(unrelayed, false))
                          from destinations order by destination)
      ) as attention`,
    values: [],
  };
}
