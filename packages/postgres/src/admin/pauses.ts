import { checkKeys, checkText, type Intervention, invalidOption, type Pause, type PauseTarget } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { recordAction } from './actions.ts';
import { requireKnown } from './names.ts';

export function pausesQuery(s: string): Query<{ pause: Stored<Pause> }> {
  return {
    text: `
      select json_build_object('kind', kind, 'name', name, 'by', actor, 'reason', reason, 'since', ${epochMs('at')},
                               'also', also) as pause
        from ${s}.pauses order by at`,
    values: [],
  };
}

export function toPauses(rows: ReadonlyArray<{ pause: Stored<Pause> }>): Pause[] {
  return rows.map((row) => revive(row.pause));
}

/** Says whether it changed anything. A further pause is recorded too, unless it repeats a name and a reason. */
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
  const asked = `jsonb_build_object('by', $3::text, 'reason', $4::text)`;
  const change = {
    pause: `
      insert into ${s}.pauses as p (kind, name, actor, reason) values ($1, $2, $3, $4)
      on conflict (kind, name) do update
        set also = coalesce(p.also, '[]') || (${asked} || jsonb_build_object('since', ${epochMs('clock_timestamp()')}))
        where (p.actor, p.reason) <> ($3, $4) and (p.also @> jsonb_build_array(${asked})) is not true
      returning also is null as changed`,
    resume: `delete from ${s}.pauses where kind = $1 and name = $2 returning true as changed`,
  }[action];
  const noted = recordAction(s, {
    action: `'${action}'`,
    by: '$3',
    reason: '$4',
    terms: 'jsonb_build_object($1::text, $2::text)',
    done: 'changed::int',
    from: 'decided',
  });
  const query: Query<{ changed: boolean }> = {
    text: `with decided as (${change}), noted as (${noted}) select changed from decided`,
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
