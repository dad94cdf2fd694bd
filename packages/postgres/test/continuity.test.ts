import { expect, test } from 'vitest';
import { LedgerDb } from '../src/database/ledger-db.ts';
import { schemaNamed } from '../src/database/schema.ts';
import { Continuity } from '../src/rules/continuity.ts';
import { database, freshLedger } from './fresh-ledger.ts';

test('two checks that miss the same commit record one loss', async () => {
  const ledger = await freshLedger();
  const db = new LedgerDb(database, schemaNamed(ledger.schema));
  const continuity = new Continuity(db);
  await continuity.beat();
  await ledger.query(`delete from ${ledger.schema}.witnesses`);
  const findings = await db.transact([continuity.check({ thorough: false }), continuity.check({ thorough: true })]);
  for (const found of findings) expect(await continuity.lostCommits(found)).toBe(true);
  expect(await ledger.incidents()).toMatchObject([{ cause: 'lost-commits' }]);
});
