import type { Arrival, Contract, Fingerprint, StoredScope } from '@quittance/core';
import type { Books, Query } from '../database/books.ts';

export async function register(
  books: Books,
  contracts: ReadonlyMap<string, Contract>,
  scopes: ReadonlyMap<string, StoredScope>,
): Promise<void> {
  const keep = (table: string, entries: ReadonlyMap<string, object>): Query => ({
    text: `
      insert into ${books.schema.sql}.${table}
      select hash, content::json from unnest($1::text[], $2::text[]) as entry (hash, content) order by hash
          on conflict do nothing`,
    values: [[...entries.keys()], [...entries.values()].map((content) => JSON.stringify(content))],
  });
  await books.transact([keep('contracts', contracts), keep('scopes', scopes)]);
}

export async function recordConflict(
  books: Books,
  operationId: string,
  fingerprint: Fingerprint,
  arrival: Arrival,
): Promise<void> {
  await books.transact([
    {
      text: `
        insert into ${books.schema.sql}.conflicts
               (operation_id, fingerprint_version, fingerprint, delivery_id, message_id)
        values ($1, $2, decode($3, 'hex'), $4, $5)
            on conflict do nothing`,
      values: [operationId, fingerprint.version, fingerprint.hash, arrival.id, arrival.messageId ?? null],
    },
  ]);
}
