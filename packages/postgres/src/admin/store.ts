import type { CustodyRef, Message, OperatingStore } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored } from '../database/stored-message.ts';
import { arrivals } from './arrivals.ts';
import { facts } from './facts.ts';
import { checkId } from './paging.ts';
import { attention } from './status.ts';
import { leave, report } from './workers.ts';

export function operatingStore(db: LedgerDb): OperatingStore {
  return {
    report: (worker, forMs) => report(db, worker, forMs),
    leave: (workerId) => leave(db, workerId),
    attention: () => attention(db),
    facts: () => facts(db),
    arrivals: (spanMs, spans) => arrivals(db, spanMs, spans),
    message: (row) => message(db, row),
  };
}

async function message(db: LedgerDb, { custodyId }: CustodyRef): Promise<Message | undefined> {
  const query: Query<{ envelope: string; body: string | null; encrypted: boolean }> = {
    text: `
      select encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted
        from ${db.schema.sql}.custody where id = $1`,
    values: [checkId('custodyId', custodyId)],
  };
  const [[row]] = await db.transact([query]);
  if (!row) return undefined;
  const body = row.body === null ? null : Buffer.from(row.body, 'base64');
  return fromStored(db.bodies, { envelope: Buffer.from(row.envelope, 'base64'), body }, row.encrypted);
}
