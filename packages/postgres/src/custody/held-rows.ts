import type { CrashNote, CustodyClaim, CustodyRef, Removal } from '@quittance/core';
import { columns } from '../database/columns.ts';
import { joinsList } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMicros, fromNow } from '../database/time.ts';
import { HAS_RECEIPT } from '../rules/binding.ts';
import { lockRows } from '../rules/custody-due.ts';
import { isOperation } from '../rules/operation-id.ts';
import { linkHandovers, removalColumns } from './handover-evidence.ts';

export function extend(db: LedgerDb, claims: readonly CustodyClaim[], leaseMs: number): Promise<boolean[]> {
  return updateHeld(db, claims, `claimed_until = ${fromNow('$3')}`, [leaseMs], 'renewals');
}

export function noteCrashes(db: LedgerDb, notes: readonly CrashNote[]): Promise<boolean[]> {
  const claims = notes.map(({ claim }) => claim);
  const counts = columns(
    notes,
    ({ crashes }) => crashes.lapses,
    ({ crashes }) => crashes.loneReadings,
  );
  return updateHeld(db, claims, 'lapses = ($3::int[])[n], lone_readings = ($4::int[])[n]', counts);
}

/** Says of each claim whether it still holds its row. The `values` start at `$3`, and `n` is a claim's place in the list. */
async function updateHeld(
  db: LedgerDb,
  claims: readonly CustodyClaim[],
  set: string,
  values: readonly unknown[],
  pool?: 'renewals',
): Promise<boolean[]> {
  if (claims.length === 0) return [];
  const s = db.schema.sql;
  const update: Query<{ id: string; token: string }> = {
    text: `
      update ${s}.custody c set ${set} from unnest($1::bigint[], $2::text[]) with ordinality as r (id, token, n)
      where ${joinsList('c.id', '$1', 'r.id')} and c.claim_token = r.token and c.claimed_until is not null
      returning c.id::text as id, claim_token as token`,
    values: [
      ...columns(
        claims,
        ({ custodyId }) => custodyId,
        ({ token }) => token,
      ),
      ...values,
    ],
  };
  const [, rows] = await db.transact([lockRows(s, idsOf(claims)), update], { ...(pool && { pool }), hot: true });
  const tokens = new Map(rows.map(({ id, token }) => [id, token]));
  return claims.map(({ custodyId, token }) => tokens.get(custodyId) === token);
}

export async function remove(db: LedgerDb, rows: readonly Removal[]): Promise<boolean[]> {
  if (rows.length === 0) return [];
  const s = db.schema.sql;
  const removal: Query<{ proven: boolean }> = {
    text: `
      with given as (
        select r.*, not exists (
          select from unnest(r.operation_ids::text[]) needed
          where not exists (select from ${s}.operations o where ${isOperation('o', 'needed')} and ${HAS_RECEIPT} offset 0)
        ) as proven
        from unnest($1::bigint[], $2::bigint[], $3::text[]) with ordinality as r (id, stamp, operation_ids, n)
      ), removed as (
        delete from ${s}.custody c using given
        where ${joinsList('c.id', '$1', 'given.id')} and ${epochMicros('c.stored_at')} = given.stamp and given.proven
      )
      select proven from given order by n`,
    values: removalColumns(rows),
  };
  const [, results] = await db.transact([lockRows(s, idsOf(rows)), removal, ...linkHandovers(s, rows)], { hot: true });
  return (results as Array<{ proven: boolean }>).map(({ proven }) => proven);
}

export function idsOf(rows: readonly CustodyRef[]): string[] {
  return rows.map(({ custodyId }) => custodyId);
}
