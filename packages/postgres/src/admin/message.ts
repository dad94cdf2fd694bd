import type { CustodyRef } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { type CustodyMessage, fromStored, type MessageRow } from '../database/stored-message.ts';
import { checkId } from './paging.ts';

/** A message in custody, or with the prefix its draft. */
export async function readMessage(
  db: LedgerDb,
  { custodyId }: CustodyRef,
  prefix: '' | 'draft_' = '',
): Promise<CustodyMessage | undefined> {
  const query: Query<MessageRow> = {
    text: `
      select encode(${prefix}envelope, 'base64') as envelope, encode(${prefix}body, 'base64') as body,
             ${prefix}encrypted as encrypted
        from ${db.schema.sql}.custody where id = $1 and ${prefix}envelope is not null`,
    values: [checkId('custodyId', custodyId)],
  };
  const [[row]] = await db.transact([query]);
  return row && fromStored(db.bodies, row);
}
