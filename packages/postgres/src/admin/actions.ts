import type { ActionRecord, Intervention } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import type { Paging } from './paging.ts';

/** Records an action before `work` begins, and how much it changed once that has ended. */
export async function recorded(
  db: LedgerDb,
  { action, terms, by, reason }: Pick<ActionRecord, 'action' | 'terms'> & Intervention,
  work: (actionId: string) => Promise<number>,
): Promise<number> {
  const s = db.schema.sql;
  const begin: Query<{ id: string }> = {
    text: `insert into ${s}.actions (action, actor, reason, terms) values ($1, $2, $3, $4::text::json) returning id::text as id`,
    values: [action, by, reason, JSON.stringify(terms)],
  };
  const [[row]] = await db.transact([begin]);
  const done = await work(String(row?.id));
  await db.transact([{ text: `update ${s}.actions set done = $2 where id = $1`, values: [row?.id, done] }]);
  return done;
}

/** Who acts on messages in custody. */
export interface Actor extends Intervention {
  /** The bulk action that this is a part of. Without one, it is an action of its own. */
  readonly actionId?: string | undefined;
}

/**
 * CTEs that keep the id and cause of each custody row in the CTE `letter`, under the action that touched it. They take
 * who as `$1`, why as `$2`, and the id of a bulk action or null as `$3`.
 */
export function recordLetters(s: string, action: 'redrive' | 'discard' | 'return'): string {
  return `
    own_action as (
      insert into ${s}.actions (action, actor, reason, terms, done)
      select '${action}', $1::text, $2::text, json_build_object('custodyId', min(id)::text), count(*) from letter
      having $3::bigint is null and count(*) > 0
      returning id
    ), touched as (
      insert into ${s}.action_messages (action_id, custody_id, consumer, message_id, cause)
      select coalesce($3, (select id from own_action)), id, consumer, message_id, cause from letter
      on conflict do nothing
    )`;
}

export async function listActions(db: LedgerDb, { after, limit }: Paging): Promise<ActionRecord[]> {
  const page: Query<{ action: Stored<ActionRecord> }> = {
    text: `
      select json_build_object('id', id::text, 'at', ${epochMs('at')}, 'action', action, 'by', actor, 'reason', reason,
                               'terms', terms::text, 'done', done, 'messages', (
        select json_agg(json_build_object('custodyId', custody_id::text, 'consumer', consumer, 'messageId', message_id, 'cause', cause))
        from (select * from ${db.schema.sql}.action_messages where action_id = actions.id order by custody_id limit 100) touched
      )) as action
      from ${db.schema.sql}.actions where $1::bigint is null or id < $1 order by id desc limit ${limit}`,
    values: [after ?? null],
  };
  const [rows] = await db.transact([page]);
  return rows.map((row) => revive(row.action));
}
