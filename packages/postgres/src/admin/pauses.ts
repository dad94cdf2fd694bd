import { checkKeys, checkText, type Intervention, invalidOption, type Pause, type PauseTarget } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { requireKnown } from './names.ts';

export function pausesQuery(s: string): Query<{ pause: Stored<Pause> }> {
  return {
    text: `
      select json_build_object('kind', kind, 'name', name, 'by', actor, 'reason', reason, 'since', ${epochMs('at')}) as pause
        from ${s}.pauses order by at`,
    values: [],
  };
}

export function toPauses(rows: ReadonlyArray<{ pause: Stored<Pause> }>): Pause[] {
  return rows.map((row) => revive(row.pause));
}

/** Says whether it changed anything. */
export async function setPaused(
  db: LedgerDb,
  action: 'pause' | 'resume',
  target: PauseTarget,
  { by, reason }: Intervention,
): Promise<boolean> {
  const s = db.schema.sql;
  const { kind, name } = nameOf(action, target);
  const [paused] = await db.transact([pausesQuery(s)]);
  // A move can have paused a name that no worker has had yet.
  if (!toPauses(paused).some((pause) => pause.kind === kind && pause.name === name)) await requireKnown(db, kind, name);
  const change = {
    pause: `insert into ${s}.pauses (kind, name, actor, reason) values ($1, $2, $3, $4) on conflict do nothing`,
    resume: `delete from ${s}.pauses where kind = $1 and name = $2`,
  }[action];
  const query: Query<{ changed: boolean }> = {
    text: `
      with changed as (${change} returning 1), recorded as (
        insert into ${s}.actions (action, actor, reason, terms, done)
        select '${action}', $3::text, $4::text, json_build_object($1::text, $2::text), 1 from changed
      )
      select exists (select from changed) as changed`,
    values: [kind, name, by, reason],
  };
  const [[row]] = await db.transact([query]);
  return row?.changed === true;
}

function nameOf(call: string, target: PauseTarget): Pick<Pause, 'kind' | 'name'> {
  checkKeys(call, target, ['workflow', 'consumer']);
  const [given, another] = Object.entries(target).filter(([, name]) => name !== undefined);
  if (!given || another) throw invalidOption(`${call} takes either { workflow } or { consumer }.`);
  return { kind: given[0] as Pause['kind'], name: checkText(`${call}: ${given[0]}`, given[1]) };
}
