import { sql } from 'kysely';
import { transactional } from 'quittance';
import { kyselyDriver } from 'quittance/kysely';
import { z } from 'zod';

interface Database {
  balances: { account: string; cents: bigint };
}

const Posted = z.object({ id: z.string(), account: z.string(), cents: z.int() });

/** A sum is not idempotent: one repeated message would leave a balance wrong for good. */
export const projectBalances = transactional({
  workflow: 'project-balances',
  schema: Posted,
  key: (posting) => posting.id,
  driver: kyselyDriver<Database>(),
  async runBatch(postings, { tx }): Promise<void> {
    const sums = new Map<string, bigint>();
    for (const { account, cents } of postings) sums.set(account, (sums.get(account) ?? 0n) + BigInt(cents));
    // Every worker locks the rows in one order, so none deadlocks with another.
    const rows = [...sums].sort(([a], [b]) => (a < b ? -1 : 1)).map(([account, cents]) => ({ account, cents }));
    await tx
      .insertInto('balances')
      .values(rows)
      .onConflict((known) => known.column('account').doUpdateSet({ cents: sql`balances.cents + excluded.cents` }))
      .execute();
  },
});
