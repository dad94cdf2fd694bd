import type { OperationRef } from '@quittance/core';
import type { Query } from '../../database/ledger-db.ts';
import { isStorable } from '../../database/schema.ts';
import { epochMs } from '../../database/time.ts';
import { tenantHash } from '../../rules/placements.ts';
import type { Shard } from '../options.ts';

/** Whether the tenant's first place was this shard, and still is. No other can then have an operation of it. */
export async function hasNeverMoved({ name, db }: Shard, tenant: string): Promise<boolean> {
  const query: Query = {
    text: `select from ${db.schema.sql}.placements where tenant = $1 and shard = $2 and version = 1`,
    values: [tenantHash(tenant), name],
  };
  return (await db.transact([query]))[0].length > 0;
}

export async function hasOperation({ db }: Shard, operation: OperationRef): Promise<boolean> {
  const values = [operation?.workflow, operation?.key, operation?.tenant ?? ''];
  const text = `select from ${db.schema.sql}.operations where workflow = $1 and key = $2 and tenant = $3`;
  return values.every(isStorable) && (await db.transact([{ text, values }]))[0].length > 0;
}

/** When each of these outbox entries was added, for those that the shard has. An entry's id is its message's, and names no shard. */
export async function entryTimes({ db }: Shard, ids: readonly string[]): Promise<Map<string, number>> {
  const query: Query<{ id: string; ms: number }> = {
    text: `select id::text, ${epochMs('added_at')} as ms from ${db.schema.sql}.outbox where id = any($1::uuid[])`,
    values: [ids],
  };
  const [rows] = await db.transact([query]);
  return new Map(rows.map(({ id, ms }) => [id, ms]));
}
