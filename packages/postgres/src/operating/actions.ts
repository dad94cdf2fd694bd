import type { ActionRecord, Intervention } from '@quittance/core';
import type { Query, Tables } from '../database/tables.ts';
import { epochMs } from '../database/time.ts';
import { revive, type Stored } from '../evidence/stored.ts';
import type { Paging } from './paging.ts';

/** Records an action before `work` begins, and how much it changed once that has ended. */
export async function recorded(
  tables: Tables,
  { action, terms, by, reason }: Pick<ActionRecord, 'action' | 'terms'> & Intervention,
  work: () => Promise<number>,
): Promise<number> {
  const s = tables.schema.sql;
  const begin: Query<{ id: string }> = {
    text: `insert into ${s}.actions (action, actor, reason, terms) values ($1, $2, $3, $4::text::json) returning id::text as id`,
    values: [action, by, reason, JSON.stringify(terms)],
  };
  const [[row]] = await tables.transact([begin]);
  const done = await work();
  await tables.transact([{ text: `update ${s}.actions set done = $2 where id = $1`, values: [row?.id, done] }]);
  return done;
}

export async function listActions(tables: Tables, { after, limit }: Paging): Promise<ActionRecord[]> {
  const page: Query<{ action: Stored<ActionRecord> }> = {
    text: `
      select json_build_object('id', id::text, 'at', ${epochMs('at')}, 'action', action, 'by', actor, 'reason', reason,
                               'terms', terms::text, 'done', done) as action
        from ${tables.schema.sql}.actions where $1::bigint is null or id < $1 order by id desc limit ${limit}`,
    values: [after ?? null],
  };
  const [rows] = await tables.transact([page]);
  return rows.map((row) => revive(row.action));
}
