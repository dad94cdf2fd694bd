import type { BulkProgress } from '@quittance/core';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';

/** Says that an action goes on, or that it has stopped short. */
export async function noteActivity(db: LedgerDb, actionId: string, state: 'running' | 'stopped'): Promise<void> {
  const at = state === 'running' ? 'clock_timestamp()' : `'-infinity'`;
  await db.transact([
    { text: `update ${db.schema.sql}.actions set active_at = ${at} where id = $1`, values: [actionId] },
  ]);
}

/** Each batch records its messages as it commits, so the count is right even if the action was killed. */
export async function progressOf(db: LedgerDb, token: string): Promise<BulkProgress | undefined> {
  if (!isStorable(token)) return undefined;
  const s = db.schema.sql;
  const query: Query<{ progress: Stored<BulkProgress> }> = {
    text: `
      select json_build_object(
        'at', ${epochMs('at')}, 'by', actor, 'reason', reason, 'matched', terms -> 'matched',
        'done', coalesce(done, (select count(*) from ${s}.action_messages where action_id = a.id)),
        'state', case when done is not null then 'finished'
                      when coalesce(active_at, at) > now() - interval '1 minute' then 'running' else 'stopped' end) as progress
      from ${s}.actions a where md5(terms ->> 'preview') = md5($1) and action in ('redrive', 'discard')`,
    values: [token],
  };
  const [, [row]] = await db.transact([IN_INDEX_ORDER, query]);
  return row && revive(row.progress);
}
