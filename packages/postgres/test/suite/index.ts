import { expect, it } from 'vitest';
import { DB } from '../../src/store.ts';
import { benchOn, type Subject } from './bench.ts';
import { custodySuite } from './custody.ts';
import { operationsSuite } from './operations.ts';
import { transactionsSuite } from './transactions.ts';

/** The duties of the ledger's port, which hold on every database. */
export function storeSuite(fresh: () => Promise<Subject>) {
  for (const suite of [operationsSuite, transactionsSuite, custodySuite]) suite(async () => benchOn(await fresh()));

  it("reads the values of the ledger's own statements in one way", async () => {
    const text = `select '{"a": 1}'::jsonb as jsonb, 1::int2 as int2, 1::int8 as int8, array[1] as list, '\\x00'::bytea as bytea`;
    const row = { jsonb: { a: 1 }, int2: '1', int8: '1', list: '{1}', bytea: '\\x00' };
    const db = (await fresh()).ledger['~store'][DB];
    expect(await db.transact([{ text }, { text, values: [] }])).toEqual([[row], [row]]);
  });
}
