import type { CustodyReceipt, Message, OperatingStore } from '@quittance/core';
import { fromStored } from '../custody/envelope.ts';
import type { Books, Query } from '../database/books.ts';
import { arrivals } from './arrivals.ts';
import { facts } from './facts.ts';
import { checkId } from './paging.ts';
import { attention } from './status.ts';
import { leave, report } from './workers.ts';

export function operatingStore(books: Books): OperatingStore {
  return {
    report: (worker, forMs) => report(books, worker, forMs),
    leave: (workerId) => leave(books, workerId),
    attention: () => attention(books),
    facts: () => facts(books),
    arrivals: (spanMs, spans) => arrivals(books, spanMs, spans),
    message: (row) => message(books, row),
  };
}

async function message(books: Books, { custodyId }: CustodyReceipt): Promise<Message | undefined> {
  const query: Query<{ envelope: string; body: string | null; encrypted: boolean }> = {
    text: `
      select encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted
        from ${books.schema.sql}.custody where id = $1`,
    values: [checkId('custodyId', custodyId)],
  };
  const [[row]] = await books.transact([query]);
  if (!row) return undefined;
  const body = row.body === null ? null : Buffer.from(row.body, 'base64');
  return fromStored(books.bodies, { envelope: Buffer.from(row.envelope, 'base64'), body }, row.encrypted);
}
