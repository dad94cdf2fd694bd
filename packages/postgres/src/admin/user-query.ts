import { invalidOption, messageOf } from '@quittance/core';
import { withTimeoutToken } from '../database/deadline.ts';
import { explainFailure, sqlState } from '../database/failures.ts';
import type { LedgerDb } from '../database/ledger-db.ts';

type Cells = ReadonlyArray<readonly [name: string, text: string | null]>;

const PAGE = 2_000;

/** Embedded Postgres has one connection, which the caller needs between the rows. So there they are all read first. */
export async function* rowsOf(db: LedgerDb, query: string): AsyncGenerator<Cells> {
  const kept: Cells[][] = [];
  for await (const page of pagesOf(db, query)) {
    if (db.database.embedded) kept.push(page);
    else yield* page;
  }
  for (const page of kept) yield* page;
}

/** Postgres writes each value as text, so that no number loses a digit on the way. */
async function* pagesOf({ database }: LedgerDb, query: string): AsyncGenerator<Cells[]> {
  const cursor = `
    declare quittance_rows no scroll cursor for
    select to_json(array(select json_build_array(key, value) from json_each_text(to_json(quittance_row.*)))) as cells
      from (${query.replace(/[\s;]+$/, '')}\n) quittance_row`;
  await database.ready();
  const connection = await withTimeoutToken('no connection came', (token) => database.connect('renewals', token));
  try {
    await connection.send([{ text: 'begin read only' }, { text: cursor, values: [] }]);
    for (;;) {
      const [reply] = await connection.send([{ text: `fetch ${PAGE} from quittance_rows`, values: [] }]);
      if (!reply?.rows.length) return;
      yield reply.rows.map(({ cells }) => cells as Cells);
    }
  } catch (error) {
    throw sqlState(error)
      ? invalidOption(`The query failed: ${messageOf(error)}`)
      : explainFailure(error, database.setting);
  } finally {
    connection.destroy();
  }
}
