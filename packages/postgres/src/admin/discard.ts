import type { CustodyRef, Intervention } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { UNFINISHED_EFFECTS } from '../rules/custody-due.ts';

/** It spares a message whose effect exists or may exist, since that could not be recorded without it. */
export async function discard(db: LedgerDb, { custodyId }: CustodyRef, { by, reason }: Intervention): Promise<boolean> {
  const s = db.schema.sql;
  const query: Query = {
    text: `
      with discarded as (
        delete from ${s}.custody where id = $1 and due_at is null and cause not in ${UNFINISHED_EFFECTS}
        returning id, operation_id
      )
      insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
      select d.operation_id, d.id, o.fence, 'discarded', $2, $3
        from discarded d left join ${s}.operations o on o.id = d.operation_id
      returning id`,
    values: [custodyId, by, reason],
  };
  const [rows] = await db.transact([query]);
  return rows.length > 0;
}
