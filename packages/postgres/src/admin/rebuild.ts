import {
  checkKeys,
  checkText,
  type Intervention,
  invalidOption,
  QuittanceError,
  type Rebuild,
  type RebuildTarget,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { USERS_SQL_FAILED } from '../database/failures.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import type { Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { requireCurrentSchema, requireFinalized } from '../migrations/version.ts';
import { wakeGaps } from '../rules/custody-due.ts';
import { liveConsumers } from '../rules/holders.ts';
import { isRunning } from '../rules/state.ts';
import { subjectHash } from '../rules/tombstones.ts';
import { openOperations } from '../rules/unfinished.ts';
import { checkDecision } from './intervention.ts';
import { identityText } from './key-text.ts';
import { requireKnown } from './names.ts';

/** The reset and the start commit together. Apart, work between the two would be missing from the projection, or twice in it. */
export async function rebuild(db: LedgerDb, target: RebuildTarget, intervention: Intervention): Promise<void> {
  checkKeys('rebuild', target, ['workflows', 'tenant', 'reset']);
  const workflows = await checked(db, 'rebuild', target, intervention);
  const tenant = target.tenant === undefined ? null : identityText('rebuild: tenant', 'tenant', target.tenant);
  const reset = [target.reset].flat().map((text) => checkText('rebuild: reset', text));
  if (reset.length === 0) throw invalidOption('rebuild: reset must have the SQL that empties the projection.');
  // The last release would acknowledge the replay without running it.
  await requireFinalized(db, 'Rebuilding a projection');
  await refuseDuringRebuild(db, workflows, 'Nothing was rebuilt');
  const idleAt = await requireRebuildable(db, workflows, tenant);

  const s = db.schema.sql;
  const start: Query = {
    text: `
      with started as (insert into ${s}.rebuilds (workflow, tenant) select unnest($1::text[]), $2::text)
      insert into ${s}.actions (action, actor, reason, terms, done)
      values ('rebuild', $3, $4, $5::text::json, cardinality($1::text[]))`,
    values: [
      workflows,
      tenant,
      intervention.by,
      intervention.reason,
      JSON.stringify({ workflows, tenant: target.tenant }),
    ],
  };
  // Inside a block, a statement cannot end the transaction, and an error says whose it is.
  const resets = reset.map((text): Query => ({ text: asBlock(text), values: [] }));
  await db.transact([...resets, start, requireIdleSince(s, workflows, idleAt), wakeGaps(s, workflows)], {
    deadlineMs: SCAN_DEADLINE_MS,
  });
}

/** Nothing says whether the reset has removed the rows of an operation that ran beside it. */
function requireIdleSince(s: string, workflows: readonly string[], since: string): Query {
  const block = `
    begin
      if exists (select from ${s}.operations o
                  where o.workflow in (${workflows.map(dollarQuoted).join(', ')})
                    and (o.effect_at >= ${dollarQuoted(since)} or ${isRunning(s)})) then
        raise exception 'Nothing was rebuilt, because a worker began to consume during the reset. Stop it first.'
          using errcode = '${USERS_SQL_FAILED}';
      end if;
    end`;
  return { text: `do ${dollarQuoted(block)}`, values: [] };
}

/** A rebuild knows its operations by their names, and takes every trace to be from before its start. */
export async function refuseDuringRebuild(db: LedgerDb, workflows: readonly string[], refusal: string): Promise<void> {
  const query: Query<{ workflow: string }> = {
    text: `select workflow from ${db.schema.sql}.rebuilds where workflow = any($1::text[]) limit 1`,
    values: [workflows],
  };
  const [[row]] = await db.transact([query]);
  if (!row) return;
  throw new QuittanceError(
    'OPEN_WORK',
    `${refusal}, because ${JSON.stringify(row.workflow)} is being rebuilt already. Finish that first.`,
  );
}

function asBlock(statement: string): string {
  return `do ${dollarQuoted(`
    begin
      execute ${dollarQuoted(statement)};
    exception when others then
      raise exception 'Nothing was rebuilt, because the reset failed: %', sqlerrm using errcode = '${USERS_SQL_FAILED}';
    end`)}`;
}

export async function finishRebuild(
  db: LedgerDb,
  target: Pick<RebuildTarget, 'workflows'>,
  intervention: Intervention,
): Promise<boolean> {
  checkKeys('finishRebuild', target, ['workflows']);
  const workflows = await checked(db, 'finishRebuild', target, intervention);
  const s = db.schema.sql;
  const finish: Query = {
    text: `
      with finished as (delete from ${s}.rebuilds where workflow = any($1::text[]) returning workflow)
      insert into ${s}.actions (action, actor, reason, terms, done)
      select 'finish-rebuild', $2::text, $3::text, json_build_object('workflows', array_agg(workflow)), count(*)
        from finished having count(*) > 0
      returning id`,
    values: [workflows, intervention.by, intervention.reason],
  };
  const [rows] = await db.transact([finish]);
  return rows.length > 0;
}

export function rebuildsQuery(s: string): Query<{ rebuild: Stored<Rebuild> }> {
  return {
    text: `select json_build_object('workflow', workflow, 'tenant', tenant, 'since', ${epochMs('since')}) as rebuild
           from ${s}.rebuilds order by since`,
    values: [],
  };
}

async function checked(
  db: LedgerDb,
  call: string,
  { workflows }: Pick<RebuildTarget, 'workflows'>,
  intervention: Intervention,
): Promise<string[]> {
  checkDecision(call, intervention);
  if (!Array.isArray(workflows) || workflows.length === 0)
    throw invalidOption(`${call}: workflows must be a list of the workflows that write the projection.`);
  await requireCurrentSchema(db);
  for (const workflow of workflows) await requireKnown(db, 'workflow', checkText(`${call}: workflows`, workflow));
  return [...new Set(workflows)];
}

interface Findings {
  readonly workflow: string;
  readonly worksOutside: boolean;
  readonly movedTo: string | null;
  readonly hasTenant: boolean;
  readonly hasGaps: boolean;
  readonly busy: boolean;
  readonly at: string;
}

/** Resolves to a time at which no worker consumed any of them. */
async function requireRebuildable(db: LedgerDb, workflows: readonly string[], tenant: string | null): Promise<string> {
  const s = db.schema.sql;
  const hadContract = (condition: string): string =>
    `exists (select from ${s}.contracts where terms ->> 'workflow' = name and ${condition})`;
  const query: Query<Findings> = {
    text: `
      select name as workflow, to_json(now()) as at, ${hadContract(`terms ->> 'kind' <> 'transactional'`)} as "worksOutside",
             (select min(r.workflow) from ${s}.renames r
               where r.former_workflow = name and r.workflow <> name
                 and not exists (select from ${s}.operations where workflow = name)) as "movedTo",
             $2::text is null or ${hadContract(`terms ->> 'tenant' in ('function', $2)`)} as "hasTenant",
             exists (select from ${s}.watermarks where workflow = name and tenant = coalesce($2, tenant))
               and exists (select from ${s}.custody where cause = 'retention-gap' and gap_in = name
                              and coalesce($3::uuid = any(gap_for), true)) as "hasGaps",
             exists (select from jsonb_array_elements(${liveConsumers(s)}) live
                      where live -> 'workflows' ? name and live ->> 'state' <> 'paused')
               or exists (select from ${openOperations(s)} where o.workflow = name and ${isRunning(s)}) as busy
        from unnest($1::text[]) name`,
    values: [workflows, tenant, tenant === null ? null : subjectHash(tenant)],
  };
  const [rows] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  for (const { workflow, worksOutside, movedTo, hasTenant, hasGaps, busy } of rows) {
    const refusal = `Nothing was rebuilt, because ${JSON.stringify(workflow)}`;
    if (worksOutside)
      throw invalidOption(`${refusal} has had a reproducible or external handler, which works outside the database.`);
    if (movedTo !== null) throw invalidOption(`${refusal} has been moved to ${JSON.stringify(movedTo)}.`);
    if (!hasTenant) throw invalidOption(`${refusal} has never had that tenant.`);
    // Below a watermark, a first delivery cannot be told from a replay. To take it for one would drop what it publishes.
    if (hasGaps) {
      throw new QuittanceError(
        'OPEN_WORK',
        `${refusal} has messages in a retention gap, which may never have run, and would publish nothing. ` +
          'Discard them, or redrive them and let a worker run them, first.',
      );
    }
    if (busy)
      throw new QuittanceError('WORKER_STATE', `${refusal} is being consumed. Stop its workers, or pause it, first.`);
  }
  return String(rows[0]?.at);
}
