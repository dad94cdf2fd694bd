import { hash } from 'node:crypto';
import type { AnnouncedCall, Announcement } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { contentHashInHex } from '../database/stored-message.ts';
import { fromNow } from '../database/time.ts';
import type { Shard } from './options.ts';

/** It also removes up to twice as many that have expired, so they need no pruning of their own. */
export async function announce({ db }: Shard, calls: readonly Announcement[]): Promise<void> {
  const s = db.schema.sql;
  const remove: Query = {
    text: `delete from ${s}.announced_calls where hash = any(array(
             select hash from ${s}.announced_calls where retained_until < now()
             order by retained_until limit $1 for update skip locked))`,
    values: [2 * calls.length],
  };
  const insert: Query = {
    text: `insert into ${s}.announced_calls as kept
           select hash, ${fromNow('max(ms)')} from unnest($1::uuid[], $2::float8[]) as given (hash, ms) group by 1 order by 1
           on conflict (hash) do update set retained_until = greatest(kept.retained_until, excluded.retained_until)`,
    values: columns(calls, hashOf, ({ retentionMs }) => retentionMs),
  };
  await db.transact([insert, remove], { hot: true });
}

export async function wereAnnounced({ db }: Shard, calls: readonly AnnouncedCall[]): Promise<boolean[]> {
  const query: Query<{ found: boolean }> = {
    text: `select exists (select from ${db.schema.sql}.announced_calls where hash = asked.hash offset 0) as found
           from unnest($1::uuid[]) with ordinality as asked (hash, n) order by n`,
    values: [calls.map(hashOf)],
  };
  const [rows] = await db.transact([query], { hot: true });
  return rows.map(({ found }) => found);
}

function hashOf({ message, shard }: AnnouncedCall): string {
  return hash('sha256', contentHashInHex(message) + shard).slice(0, 32);
}
