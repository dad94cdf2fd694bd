import { type CustodyFilter, QuittanceError } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';

/** A misspelt name would leave someone believing that the workers had stopped, or that nothing was waiting. */
export async function requireKnown(db: LedgerDb, kind: 'workflow' | 'consumer', name: string): Promise<void> {
  const s = db.schema.sql;
  const query: Query = {
    text: `select from ${s}.contracts where terms ->> $1::text = $2
           union all select from ${s}.consumer_renames where $1 = 'consumer' and consumer = $2 and moved_at < 'infinity' limit 1`,
    values: [kind, name],
  };
  const [found] = isStorable(name) ? await db.transact([query]) : [[]];
  if (found.length > 0) return;
  throw new QuittanceError(
    'NOT_FOUND',
    `No worker on this ledger has had the ${kind} ${JSON.stringify(name)}. Check its name.`,
  );
}

/** For a filter that has matched nothing. */
export async function requireNames(db: LedgerDb, { workflow, consumer }: CustodyFilter): Promise<void> {
  if (workflow !== undefined) await requireKnown(db, 'workflow', workflow);
  if (consumer !== undefined) await requireKnown(db, 'consumer', consumer);
}
