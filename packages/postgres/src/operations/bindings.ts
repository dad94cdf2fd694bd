import type { BoundOperation, ConsumedMessage } from '@quittance/core';
import { columns, orFirst, steadyColumns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { contentHashInHex, formerHash } from '../database/stored-message.ts';
import { boundJson, reachedBy, storedCopyIds } from '../rules/binding.ts';

export async function bindings(db: LedgerDb, messages: readonly ConsumedMessage[]): Promise<BoundOperation[][]> {
  const s = db.schema.sql;
  const hash = `decode(m.hash, 'hex')`;
  const query: Query<{ index: number; bound: BoundOperation[] }> = {
    text: `
      with reached as materialized (
        select n, ${reachedBy(s, 'm.consumer', hash)} || ${storedCopyIds(s, 'm.consumer', hash)}
                  || case when m.former is not null then ${storedCopyIds(s, 'm.consumer', `decode(m.former, 'hex')`)} end as ids
        from (select hash, former, n, ${orFirst('consumer', '$2::text[]')}
              from unnest($1::text[], $2::text[], $3::text[]) with ordinality as given (hash, consumer, former, n)) m
      )
      select n::int - 1 as index, ${boundJson(s, 'reached.ids')} as bound from reached where ids <> '{}'`,
    values: [
      ...columns(messages, ({ message }) => contentHashInHex(message)),
      ...steadyColumns(messages, ({ consumer }) => consumer),
      ...columns(messages, ({ message }) => formerHash(message)?.toString('hex')),
    ],
  };
  const [rows] = await db.transact([query], { hot: true });
  const found = new Map(rows.map(({ index, bound }) => [index, bound]));
  return messages.map((_, index) => found.get(index) ?? []);
}
