import type { Arrival, Contract, Fingerprint, StoredScope } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';

export async function register(
  db: LedgerDb,
  contracts: ReadonlyMap<string, Contract>,
  scopes: ReadonlyMap<string, StoredScope>,
): Promise<void> {
  const keep = (table: string, entries: ReadonlyMap<string, object>): Query => ({
    text: `
      insert into ${db.schema.sql}.${table}
      select hash, content::json from unnest($1::text[], $2::text[]) as entry (hash, content) order by hash
          on conflict do nothing`,
    values: [[...entries.keys()], [...entries.values()].map((content) => JSON.stringify(content))],
  });
  await db.transact([keep('contracts', contracts), keep('scopes', scopes)]);
}

export async function recordConflict(
  db: LedgerDb,
  operationId: string,
  fingerprint: Fingerprint,
  arrival: Arrival,
): Promise<void> {
  await db.transact([
    {
      text: `
        insert into ${db.schema.sql}.conflicts
               (operation_id, fingerprint_version, fingerprint, delivery_id, message_id)
        values ($1, $2, decode($3, 'hex'), $4, $5)
            on conflict do nothing`,
      values: [operationId, fingerprint.version, fingerprint.hash, arrival.id, arrival.messageId ?? null],
    },
  ]);
}
