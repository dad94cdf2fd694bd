import type { ActionRecord, Intervention } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import type { Paging } from './paging.ts';

/** Records an action before `work` begins, and how much it changed once that has ended. */
export async function recorded(
  db: LedgerDb,
  { action, terms, by, reason }: Pick<ActionRecord, 'action' | 'terms'> & Intervention,
  work: () => Promise<number>,
): Promise<number> {
  const s = db.schema.sql;
  const begin: Query<{ id: string }> = {
    text: `insert into ${s}.actions (action, actor, reason, terms) values ($1, $2, $3, $4::text::json) returning id::text as id`,
    values: [action, by, reason, JSON.stringify(terms)],
  };
  const [[row]] = await db.transact([begin]);
  const done = await work();
  await db.transact([{ text: `update ${s}.actions set done = $2 where id = $1`, values: [row?.id, done] }]);
  return done;
}

export async function listActions(db: LedgerDb, { after, limit }: Paging): Promise<ActionRecord[]> {
  const page: Query<{ action: Stored<ActionRecord> }> = {
    text: `
      select json_build_object('id', id::text, 'at', ${epochMs('at')}, 'action', action, 'by', actor, 'reason', reason,
                               'terms', terms::text, 'done', done) as action
        from ${db.schema.sql}.actions where $1::bigint is null or id < $1 order by id desc limit ${limit}`,
    values: [after ?? null],
  };
  const [rows] = await db.transact([page]);
  return rows.map((row) => revive(row.action));
}
