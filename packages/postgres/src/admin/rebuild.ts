import {
  checkKeys,
  checkText,
  type Intervention,
  invalidOption,
  QuittanceError,
  type Rebuild,
  type RebuildTarget,
} from '@quittance/core';
import { USERS_SQL_FAILED } from '../database/failures.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import type { Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { requireCurrentSchema, requireFinalized } from '../migrations/version.ts';
import { liveConsumers } from '../rules/holders.ts';
import { isRunning } from '../rules/state.ts';
import { openOperations } from '../rules/unfinished.ts';
import { checkIntervention } from './intervention.ts';
import { identityText } from './key-text.ts';
import { SCAN_DEADLINE_MS } from './list.ts';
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
  await requireRebuildable(db, workflows);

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
  await db.transact([...resets, start], { deadlineMs: SCAN_DEADLINE_MS });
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
  checkIntervention(call, intervention);
  checkKeys(call, intervention, ['by', 'reason']);
  if (!Array.isArray(workflows) || workflows.length === 0)
    throw invalidOption(`${call}: workflows must be a list of the workflows that write the projection.`);
  await requireCurrentSchema(db);
  for (const workflow of workflows) await requireKnown(db, 'workflow', checkText(`${call}: workflows`, workflow));
  return [...new Set(workflows)];
}

async function requireRebuildable(db: LedgerDb, workflows: readonly string[]): Promise<void> {
  const s = db.schema.sql;
  const query: Query<{ workflow: string; external: boolean; begun: boolean; busy: boolean }> = {
    text: `
      select name as workflow,
             exists (select from ${s}.contracts where terms ->> 'workflow' = name and terms ->> 'kind' = 'external') as external,
             exists (select from ${s}.rebuilds where workflow = name) as begun,
             exists (select from jsonb_array_elements(${liveConsumers(s)}) live
                      where live -> 'workflows' ? name and live ->> 'state' <> 'paused')
               or exists (select from ${openOperations(s)} where o.workflow = name and ${isRunning(s)}) as busy
        from unnest($1::text[]) name`,
    values: [workflows],
  };
  const [rows] = await db.transact([query], { deadlineMs: SCAN_DEADLINE_MS });
  for (const { workflow, external, begun, busy } of rows) {
    const refusal = `Nothing was rebuilt, because ${JSON.stringify(workflow)}`;
    if (external) throw invalidOption(`${refusal} has had an external handler, whose calls must not be repeated.`);
    if (begun)
      throw new QuittanceError('OPEN_WORK', `${refusal} is being rebuilt already. To start over, finish that first.`);
    if (busy)
      throw new QuittanceError('WORKER_STATE', `${refusal} is being consumed. Stop its workers, or pause it, first.`);
  }
}
