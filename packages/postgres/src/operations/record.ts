import type { Arrival, Contract, Fingerprint, Identity, Reservation, StoredScope } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { isOperation } from '../rules/operation-id.ts';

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
        select o.id, $2, decode($3, 'hex'), $4, $5 from ${db.schema.sql}.operations o
        where ${isOperation('o', '$1')} and o.fingerprint <> decode($3, 'hex')
            on conflict do nothing`,
      values: [operationId, fingerprint.version, fingerprint.hash, arrival.id, arrival.messageId ?? null],
    },
  ]);
}

export async function recordLateWrite(db: LedgerDb, { operationId, fence }: Reservation): Promise<void> {
  const s = db.schema.sql;
  const text = `
    insert into ${s}.anomalies (operation_id, kind, subject, within_scope, reason)
    select o.id, 'late-write', $2, false, 'Its handler tried to write after the commit, so that write is missing.'
    from ${s}.operations o where ${isOperation('o', '$1')}
    on conflict do nothing`;
  await db.transact([{ text, values: [operationId, String(fence)] }]);
}

/**
 * An operation that already runs this payload comes first, since format version 4 noted no key with the conflict. That
 * can be the first operation itself, if a person has let the payload replace its own.
 */
export async function separateKey(
  db: LedgerDb,
  { workflow, key, tenant }: Identity,
  fingerprints: readonly Fingerprint[],
  proposed: string,
): Promise<string> {
  const s = db.schema.sql;
  const isSame = `(fingerprint_version, encode(fingerprint, 'hex')) in (select * from unnest($4::int[], $5::text[]))`;
  const query: Query<{ key: string }> = {
    text: `
      with running as (
        select min(key) as key from ${s}.operations
        where (key = $2 or key between $2 || '#' and $2 || '#g' and length(key) = length($6))
          and workflow = $1 and tenant = $3 and ${isSame}
      ), agreed as (
        update ${s}.conflicts set separate_key = coalesce(separate_key, (select key from running), $6)
        where operation_id = (select id from ${s}.operations where workflow = $1 and key = $2 and tenant = $3) and ${isSame}
          and (separate_key is null or starts_with(separate_key, $2 || '#'))
        returning separate_key
      )
      select coalesce((select key from running), (select min(separate_key) from agreed), $6) as key`,
    values: [
      workflow,
      key,
      tenant,
      ...columns(
        fingerprints,
        ({ version }) => version,
        ({ hash }) => hash,
      ),
      proposed,
    ],
  };
  // A replacement takes this lock too, so one of the two sees what the other has written.
  const lock: Query = {
    text: `select from ${s}.operations where workflow = $1 and key = $2 and tenant = $3 for share`,
    values: [workflow, key, tenant],
  };
  const [, [row]] = await db.transact([lock, query]);
  return row?.key ?? proposed;
}
