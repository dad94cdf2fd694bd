import type { LedgerDb, Query } from '../database/ledger-db.ts';

/** It is asked before any check of the schema, so the table may not be there. */
export async function otherShards(db: LedgerDb): Promise<string[]> {
  const table = `${db.schema.sql}.shard`;
  const [found] = await db.transact([{ text: 'select where to_regclass($1) is not null', values: [table] }]);
  const others: Query<{ name: string }> = {
    text: `select member ->> 'name' as name from ${table} own, jsonb_array_elements(members) member
           where member ->> 'name' <> own.name`,
    values: [],
  };
  return found.length === 0 ? [] : (await db.transact([others]))[0].map(({ name }) => name);
}
