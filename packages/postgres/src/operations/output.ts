import type { Output, Transaction } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';

/** The row stays locked until the commit, so runs for one name record their outputs one after another. */
export async function claimOutput(db: LedgerDb, tx: Transaction, output: Output): Promise<boolean> {
  const { rowCount } = await tx.query(
    `insert into ${db.schema.sql}.outputs as latest (workflow, tenant, name, version, reference)
     values ($1, $2, $3, $4, $5)
         on conflict (workflow, tenant, name) do update set version = excluded.version, reference = excluded.reference
      where latest.version <= excluded.version`,
    [output.workflow, output.tenant, output.name, String(output.version), output.reference],
  );
  return rowCount > 0;
}
