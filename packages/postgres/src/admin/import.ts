import {
  type Bulk,
  checkFlag,
  checkKeys,
  checkText,
  type Identity,
  type ImportResult,
  type Intervention,
  invalidOption,
  type KeyImport,
  MAX_IDENTITY_BYTES,
  type Trace,
  type UnusedImport,
} from '@quittance/core';
import { columns } from '../database/columns.ts';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { effectUnsettled } from '../rules/calls.ts';
import { interventionLock, wakeGaps, wakeMessages } from '../rules/custody-due.ts';
import { isRunning } from '../rules/state.ts';
import { AS_IMPORTED, tombstoneOf, traceLeftBy } from '../rules/tombstones.ts';
import { recorded } from './actions.ts';
import { checkDecision } from './intervention.ts';
import { identityText } from './key-text.ts';
import { refuseDuringRebuild } from './rebuild.ts';

const BATCH = 2_000;

export type Name = Omit<Identity, 'workflow'>;

/** A key becomes a tombstone, which is small and is never pruned. Its operation is made when a message meets it. */
export async function importKeys(db: LedgerDb, given: KeyImport, decision: Intervention & Bulk): Promise<ImportResult> {
  checkKeys('import', given, ['workflow', 'tenant', 'keys']);
  checkDecision('import', decision, 'dryRun', 'onProgress');
  const workflows = [...new Set([given.workflow].flat())].map((name) =>
    checkText('import: workflow', name, { maxBytes: MAX_IDENTITY_BYTES.workflow }),
  );
  if (workflows.length === 0) throw invalidOption('import: workflow must be a name, or a list of at least one.');
  const dryRun = checkFlag('import: dryRun', decision.dryRun ?? false);
  await requireCurrentSchema(db);
  await refuseDuringRebuild(db, workflows, 'Nothing was imported');

  const batches = batchesOf(given);
  const result = { matched: 0, done: 0, open: 0 };
  let batch = await batches.next();
  const hasTenants = batch.value?.[0]?.tenant !== '';
  const work = async (): Promise<number> => {
    for (; !batch.done; batch = await batches.next()) {
      const { done, open } = dryRun ? { done: 0, open: 0 } : await importBatch(db, workflows, batch.value);
      Object.assign(result, {
        matched: result.matched + batch.value.length,
        done: result.done + done,
        open: result.open + open,
      });
      decision.onProgress?.({ ...result });
    }
    if (result.done > 0) await db.transact([wakeGaps(db.schema.sql, workflows)], { deadlineMs: SCAN_DEADLINE_MS });
    return result.done;
  };
  const { by, reason } = decision;
  const action = { action: 'import', terms: { workflows, tenant: given.tenant, hasTenants }, by, reason } as const;
  try {
    await (dryRun || batch.done ? work() : recorded(db, action, work));
  } finally {
    // A failure must not leave the caller's cursor or file open.
    await batches.return(undefined);
  }
  return result;
}

export async function* batchesOf({ keys, tenant }: KeyImport): AsyncGenerator<Name[], undefined> {
  // A string is iterable too, and its letters would pass for keys.
  if (typeof keys !== 'object' || keys === null || !(Symbol.iterator in keys || Symbol.asyncIterator in keys))
    throw invalidOption('import: keys must be a list, an iterable or an async iterable.');
  const common = tenant === undefined || tenant === '' ? '' : identityText('import: tenant', 'tenant', tenant);
  let batch: Name[] = [];
  let place = 0;
  for await (const item of keys) {
    const where = `import: keys[${place++}]`;
    batch.push(
      typeof item === 'object' && item !== null
        ? {
            key: identityText(`${where}.key`, 'key', item.key),
            tenant: identityText(`${where}.tenant`, 'tenant', item.tenant),
          }
        : { key: identityText(where, 'key', item), tenant: common },
    );
    if (batch.length < BATCH) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

/**
 * A key is imported for all its workflows at once, so that no message passes one step of its list and then runs the next.
 * An operation here that has had no effect, as after a return to the earlier system, is done by the import too.
 */
export async function importBatch(
  db: LedgerDb,
  workflows: readonly string[],
  names: readonly Name[],
): Promise<Omit<ImportResult, 'matched'>> {
  const s = db.schema.sql;
  const given =
    '(select distinct * from unnest($1::text[]) workflow, unnest($2::text[], $3::text[]) as a (key, tenant)) given';
  const values = [
    workflows,
    ...columns(
      names,
      ({ key }) => key,
      ({ tenant }) => tenant,
    ),
  ];
  const bury: Query<{ done: number; unfinished: string[] }> = {
    text: `
      with buried as (
        insert into ${s}.tombstones as t (hash, kind) select ${tombstoneOf('given')}, 'imported' from ${given} order by 1
            on conflict (hash) do update set kind = 'imported' where t.kind is null or t.kind = 'failed'
        returning 1
      )
      select (select count(*)::int from buried) as done, to_json(array(
        select o.id::text from ${given}, lateral (
          select id from ${s}.operations
          where workflow = given.workflow and key = given.key and tenant = given.tenant and effect_id is null
            and rebuilt is null offset 0) o
      )) as unfinished`,
    values,
  };
  const [[row]] = await db.transact([bury]);
  const { done = 0, unfinished = [] } = row ?? {};
  return { done, open: unfinished.length === 0 ? 0 : await finish(db, unfinished) };
}

/** Resolves to how many must stay as they are. */
async function finish(db: LedgerDb, ids: readonly string[]): Promise<number> {
  const s = db.schema.sql;
  const lock = `select from ${s}.operations where id = any($1::bigint[]) order by id for no key update`;
  const confirm: Query<{ open: number }> = {
    text: `
      with finished as (
        update ${s}.operations o
           set ${AS_IMPORTED}, fence = o.fence + 1, reason = null, retry_at = null, review_since = null,
               deferred_since = null, failure = null
         where o.id = any($1::bigint[]) and o.effect_id is null and o.on_failure_at is null
           and not ${isRunning(s)} and not ${effectUnsettled(s)}
        returning o.id
      ), woken as (${wakeMessages(s, 'any(array(select id from finished))')})
      select (count(*) - (select count(*) from finished))::int as open
        from ${s}.operations where id = any($1::bigint[]) and effect_id is null`,
    values: [ids],
  };
  const [, , [row]] = await db.transact([{ text: lock, values: [ids] }, interventionLock(s), confirm]);
  return row?.open ?? 0;
}

export async function unusedImports(db: LedgerDb): Promise<UnusedImport[]> {
  const s = db.schema.sql;
  const query: Query<UnusedImport> = {
    text: `
      select distinct workflow, (a.terms ->> 'hasTenants')::boolean as "hasTenants"
        from ${s}.actions a, json_array_elements_text(a.terms -> 'workflows') workflow
       where a.action = 'import' and a.at > now() - interval '7 days' and not exists (
         select from ${s}.contracts c
          where c.terms ->> 'workflow' = workflow
            and (c.terms ->> 'tenant' is not null) = (a.terms ->> 'hasTenants')::boolean offset 0)`,
    values: [],
  };
  const [rows] = await db.transact([query]);
  return rows;
}

export async function traceOf(db: LedgerDb, { workflow, key, tenant }: Identity): Promise<Trace | undefined> {
  if (![workflow, key, tenant].every(isStorable)) return undefined;
  const query: Query<{ trace: Trace | null }> = {
    text: `select ${traceLeftBy(db.schema.sql, 'given')} as trace
           from (select $1::text as workflow, $2::text as key, $3::text as tenant) given`,
    values: [workflow, key, tenant],
  };
  const [[row]] = await db.transact([query]);
  return row?.trace ?? undefined;
}
