import type { CustodyReceipt, Message, OperatingStore } from '@quittance/core';
import { fromStored } from '../custody/envelope.ts';
import type { Query, Tables } from '../database/tables.ts';
import { arrivals } from './arrivals.ts';
import { facts } from './facts.ts';
import { checkId } from './paging.ts';
import { attention } from './status.ts';
import { leave, report } from './workers.ts';

export function operatingStore(tables: Tables): OperatingStore {
  return {
    report: (worker, forMs) => report(tables, worker, forMs),
    leave: (workerId) => leave(tables, workerId),
    attention: () => attention(tables),
    facts: () => facts(tables),
    arrivals: (spanMs, spans) => arrivals(tables, spanMs, spans),
    message: (row) => message(tables, row),
  };
}

async function message(tables: Tables, { custodyId }: CustodyReceipt): Promise<Message | undefined> {
  const query: Query<{ envelope: string; body: string | null; encrypted: boolean }> = {
    text: `
      select encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted
        from ${tables.schema.sql}.custody where id = $1`,
    values: [checkId('custodyId', custodyId)],
  };
  const [[row]] = await tables.transact([query]);
  if (!row) return undefined;
  const body = row.body === null ? null : Buffer.from(row.body, 'base64');
  return fromStored(tables.bodies, { envelope: Buffer.from(row.envelope, 'base64'), body }, row.encrypted);
}
