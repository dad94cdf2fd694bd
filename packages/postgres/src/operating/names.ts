import { QuittanceError } from '@quittance/core';
import { isStorable } from '../database/schema.ts';
import type { Query, Tables } from '../database/tables.ts';

/** A misspelt name would leave someone believing that the workers had stopped, or that nothing was waiting. */
export async function requireKnown(tables: Tables, kind: 'workflow' | 'consumer', name: string): Promise<void> {
  const query: Query = {
    text: `select 1 from ${tables.schema.sql}.contracts where terms ->> $1::text = $2 limit 1`,
    values: [kind, name],
  };
  const [found] = isStorable(name) ? await tables.transact([query]) : [[]];
  if (found.length > 0) return;
  throw new QuittanceError(
    'NOT_FOUND',
    `No worker on this ledger has had the ${kind} ${JSON.stringify(name)}. Check its name.`,
  );
}
