import {
  type BulkResult,
  checkFlag,
  checkKeys,
  checkText,
  type Identity,
  invalidOption,
  MAX_IDENTITY_BYTES,
  type Move,
  type MoveName,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { requireCurrentSchema, requireFinalized } from '../migrations/version.ts';
import { HAS_RECEIPT } from '../rules/binding.ts';
import { effectUnsettled } from '../rules/calls.ts';
import { renameConsumer } from '../rules/consumer-names.ts';
import { interventionLock } from '../rules/custody-due.ts';
import { isRunning } from '../rules/state.ts';
import { tombstoneOf, wouldHideTrace } from '../rules/tombstones.ts';
import { IS_OPEN, listAgain, openOperations } from '../rules/unfinished.ts';
import { recorded } from './actions.ts';
import { checkDecision } from './intervention.ts';
import { hasOnlyTrace, keepRename, moveTrace } from './move-pruned.ts';
import { requireKnown } from './names.ts';
import { refuseDuringRebuild } from './rebuild.ts';

const BATCH = 200;

export async function move(db: LedgerDb, from: MoveName, to: MoveName, decision: Move): Promise<BulkResult> {
  checkDecision('move', decision, 'dryRun', 'onProgress', 'finished', 'allowRepeats');
  checkNames(from, to);
  await requireCurrentSchema(db);
  const finished = checkFlag('move: finished', decision.finished ?? false);
  const allowRepeats = checkFlag('move: allowRepeats', decision.allowRepeats ?? false);
  const ofConsumer = from.consumer !== undefined;
  const kind = ofConsumer ? 'consumer' : 'workflow';
  if (!(await wasMovedTo(db, { [kind]: from[kind] }))) await requireKnown(db, kind, String(from[kind]));
  // The last release would send a moved operation's provider a key made from its new name.
  if (!ofConsumer) await requireFinalized(db, 'Moving operations');
  await refuseDuringRebuild(db, [from.workflow ?? [], to.workflow ?? []].flat(), 'Nothing was moved');

  const ids = await choose(db, from, finished);
  const traces = finished && from.key !== undefined && (await hasOnlyTrace(db, from)) ? 1 : 0;
  const matched = ids.length + traces;
  if (checkFlag('move: dryRun', decision.dryRun ?? false)) return { matched, done: 0 };
  const renamesPruned = finished && !ofConsumer && from.key === undefined;
  const renamesWorkflow = to.workflow !== undefined && (from.key ?? from.tenant) === undefined;
  // These three matter even where nothing waits under the old name yet.
  if (matched === 0 && !ofConsumer && !renamesPruned && !renamesWorkflow) return { matched, done: 0 };
  const { by, reason } = decision;
  const terms = { from, to, ...(finished && { finished }), ...(allowRepeats && { allowRepeats }) };
  const done = await recorded(db, { action: 'move', terms, by, reason }, async () => {
    await copyPause(db, from, to);
    if (ofConsumer) return moveCustody(db, String(from.consumer), String(to.consumer));
    if (renamesWorkflow) await moveGaps(db, String(from.workflow), String(to.workflow));
    if (renamesPruned) await keepRename(db, from, to);
    let count = traces > 0 ? await moveTrace(db, from, to) : 0;
    for (let start = 0; start < ids.length; start += BATCH) {
      const left = await moveOperations(db, ids.slice(start, start + BATCH), to, decision);
      // An import stays beside the operation that a copy has made of it.
      if (from.key !== undefined) for (const name of left) await moveTrace(db, name, to, 'imported');
      count += left.length;
      decision.onProgress?.({ matched, done: count });
    }
    return count;
  });
  return { matched, done };
}

/** An earlier move may have given work to a name that no worker has had. */
async function wasMovedTo(db: LedgerDb, to: MoveName): Promise<boolean> {
  const query: Query = {
    text: `select from ${db.schema.sql}.actions where action = 'move' and terms::jsonb @> $1::text::jsonb limit 1`,
    values: [JSON.stringify({ to })],
  };
  const [rows] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.length > 0;
}

function checkNames(from: MoveName, to: MoveName): void {
  for (const [side, name] of Object.entries({ from, to })) {
    checkKeys(`move: ${side}`, name, ['consumer', 'workflow', 'tenant', 'key']);
    for (const [part, value] of Object.entries(name)) {
      const maxBytes = { ...MAX_IDENTITY_BYTES, consumer: 500 }[part];
      if (value !== undefined && !(part === 'tenant' && value === ''))
        checkText(`move: ${side}.${part}`, value, { maxBytes });
    }
  }
  const given = (name: MoveName): string[] =>
    Object.entries(name).flatMap(([part, value]) => (value === undefined ? [] : part));
  const ofConsumers = [from, to].every((name) => given(name).join() === 'consumer');
  const ofOperations =
    from.workflow !== undefined && given(to).length > 0 && (from.consumer ?? to.consumer) === undefined;
  if (!ofConsumers && !ofOperations) {
    throw invalidOption(
      'move takes one consumer to another, or a workflow to a new workflow, tenant or key. Do one at a time.',
    );
  }
  if (to.key !== undefined && from.key === undefined)
    throw invalidOption('move: a new key needs the one key that it replaces.');
  if (ofConsumers && from.consumer === to.consumer) throw invalidOption('move: from and to are the same consumer.');
}

/**
 * The ids of the custody rows or the operations to move. Beside the open ones, those are the operations that a waiting
 * message will pass through again, and the abandoned ones, whose message may be sent back.
 */
async function choose(
  db: LedgerDb,
  { consumer, workflow, tenant, key }: MoveName,
  finished: boolean,
): Promise<string[]> {
  const s = db.schema.sql;
  const passedThrough = `
    o.id in (select operation_id from ${s}.custody union select unnest(earlier_steps) from ${s}.custody
             union select d.operation_id from ${s}.deliveries d
                   where d.disposition is distinct from 'acked' and d.id in (select o.delivery_id from ${openOperations(s)}))`;
  const query: Query<{ id: string }> =
    consumer === undefined
      ? {
          text: `
            select o.id::text as id from ${s}.operations o
            where o.workflow = $1 and o.tenant = coalesce($2, o.tenant) and o.key = coalesce($3, o.key)
              and (${finished} or ${IS_OPEN} or ${effectUnsettled(s)} or ${passedThrough})
            order by o.id`,
          values: [workflow, tenant ?? null, key ?? null],
        }
      : { text: `select id::text as id from ${s}.custody where consumer = $1`, values: [consumer] };
  const [rows] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map(({ id }) => id);
}

/**
 * The old name gets a tombstone, so that code which still uses it holds a copy of the message for a person. An operation
 * that can still run stays if its new name may have run before. Resolves to the names that were left.
 */
async function moveOperations(
  db: LedgerDb,
  ids: readonly string[],
  to: MoveName,
  { by, reason, allowRepeats = false }: Move,
): Promise<Identity[]> {
  const s = db.schema.sql;
  const lock: Query = {
    text: `select from ${s}.operations where id = any($1::bigint[]) order by id for update`,
    values: [ids],
  };
  const renamed = (column: string): string => `${column} = array_replace(${column}, m.workflow, m.new_workflow)`;
  const rename: Query<Identity> = {
    text: `
      with asked as (
        select o.id, o.workflow, o.tenant, o.key, given.workflow as new_workflow, given.tenant as new_tenant, given.key as new_key
        from ${s}.operations o, lateral (
          select coalesce($2, o.workflow) as workflow, coalesce($3, o.tenant) as tenant, coalesce($4, o.key) as key,
                 o.occurred_at) given
        where o.id = any($1::bigint[]) and not ${isRunning(s)}
          and ($7::boolean or ${HAS_RECEIPT} or not ${wouldHideTrace(s, 'given')})
      ), moving as (
        select distinct on (new_workflow, new_tenant, new_key) * from asked a
        where not exists (select from ${s}.operations where workflow = new_workflow and tenant = new_tenant and key = new_key)
        order by new_workflow, new_tenant, new_key, id
      ), moved as (
        update ${s}.operations o
        set workflow = new_workflow, tenant = new_tenant, key = new_key, owner = null,
            fence = o.fence + (${IS_OPEN})::int, state = case when ${IS_OPEN} then 'received' else o.state end
        from moving m where o.id = m.id
        returning o.id, o.fence, m.workflow, m.tenant, m.key
      ), buried as (
        insert into ${s}.tombstones (hash, left_by) select ${tombstoneOf('moved')}, id from moved order by 1
            on conflict (hash) do update set left_by = excluded.left_by
      ), recorded as (
        insert into ${s}.transitions (operation_id, fence, kind, actor, reason)
        select id, fence, 'moved', $5, format('It was %s %s%s: %s', workflow, to_json(key),
                                              ' of tenant ' || to_json(nullif(tenant, '')), $6::text)
        from moved
      ), rekeyed as (
        -- Search takes the ends of their new keys from that list.
        select id from moved where $4::text is not null
      ), listed as (${listAgain(s, 'rekeyed')}), woken as (
        update ${s}.custody c
        set ${['waived_in', 'done_in', 'separate_in'].map(renamed).join(', ')},
            due_at = case c.cause when 'unrouted' then now() else c.due_at end,
            cause_since = case c.cause when 'unrouted' then now() else c.cause_since end
        from (select distinct workflow, new_workflow from moving) m
        where c.operation_id = any(array(select id from moving)) or c.earlier_steps && array(select id from moving)
      )
      select workflow, tenant, key from moved`,
    values: [ids, to.workflow ?? null, to.tenant ?? null, to.key ?? null, by, reason, allowRepeats],
  };
  const [, , left] = await db.transact([lock, interventionLock(s), rename]);
  return left;
}

/** Work that a person has paused stays paused under its new name. */
async function copyPause(db: LedgerDb, from: MoveName, to: MoveName): Promise<void> {
  const kind = from.consumer === undefined ? 'workflow' : 'consumer';
  const s = db.schema.sql;
  const copy: Query = {
    text: `insert into ${s}.pauses (kind, name, at, actor, reason)
           select kind, $3, at, actor, reason from ${s}.pauses where kind = $1 and name = $2 on conflict do nothing`,
    values: [kind, from[kind], to[kind] ?? from[kind]],
  };
  await db.transact([copy]);
}

/** A message in a retention gap has no operation, so what a person decides about it is kept under the workflow's name. */
async function moveGaps(db: LedgerDb, from: string, to: string): Promise<void> {
  const rename: Query = {
    text: `
      update ${db.schema.sql}.custody
      set gap_in = case gap_in when $1 then $2 else gap_in end,
          waived_in = array_replace(waived_in, $1, $2), done_in = array_replace(done_in, $1, $2)
      where gap_in = $1::text or $1 = any(waived_in || done_in)`,
    values: [from, to],
  };
  await db.transact([rename], { deadlineMs: SCAN_DEADLINE_MS });
}

/** An ordering key moves whole or not at all. It stays while one of its rows is running, or the other has it already. */
async function moveCustody(db: LedgerDb, from: string, to: string): Promise<number> {
  const s = db.schema.sql;
  const lock: Query = { text: `select from ${s}.custody where consumer = $1 order by id for update`, values: [from] };
  const rename: Query<{ count: number }> = {
    text: `
      with judged as (
        select c.id, bool_or((c.claimed_until > clock_timestamp()) is true or exists (
                 select from ${s}.custody twin where twin.consumer = $2 and twin.content_hash = c.content_hash))
               over (partition by coalesce(c.ordering_hash, c.content_hash)) as stays
        from ${s}.custody c where c.consumer = $1
      ), moved as (
        update ${s}.custody set consumer = $2, claim_token = null, claimed_until = null
        where id in (select id from judged where not stays)
        returning id
      )
      select count(*)::int as count from moved`,
    values: [from, to],
  };
  const [, , [row]] = await db.transact([renameConsumer(s, from, to), lock, rename], { deadlineMs: SCAN_DEADLINE_MS });
  return row?.count ?? 0;
}
