import { type Ledger, type QueryResult, QuittanceError } from '@quittance/core';
import type { Encryption } from './database/bodies.ts';
import type { Statement } from './database/database.ts';
import { withTimeoutToken } from './database/deadline.ts';
import { LedgerDb } from './database/ledger-db.ts';
import type { Schema } from './database/schema.ts';
import type { PgliteDatabase } from './drivers/pglite-database.ts';
import { ledgerOn } from './ledger.ts';

/** A ledger on embedded Postgres, which also holds your own tables. */
export interface PgliteLedger extends Ledger {
  /**
   * Runs SQL outside any handler's transaction. Without values, the text may hold several statements, and the result
   * is that of the last. Inside a handler, use `tx`: there is only one connection.
   */
  query<Row = Record<string, unknown>>(text: string, values?: readonly unknown[]): Promise<QueryResult<Row>>;
}

export function embeddedLedger(database: PgliteDatabase, schema: Schema, encryption?: Encryption): PgliteLedger {
  return {
    ...ledgerOn(new LedgerDb(database, schema, encryption)),
    query: <Row>(text: string, values?: readonly unknown[]) =>
      queryAlone(database, { text, ...(values?.length ? { values } : {}), forUser: true }) as Promise<QueryResult<Row>>,
  };
}

async function queryAlone(database: PgliteDatabase, statement: Statement): Promise<QueryResult> {
  await database.ready();
  const connection = await withTimeoutToken(
    "ledger.query cannot run while a handler's transaction is open (inside a handler, use `tx`), and got no connection",
    (cancelToken) => database.connect('bookkeeping', cancelToken),
  );
  try {
    const [reply] = await connection.send([statement]);
    if (connection.inTransaction) {
      throw new QuittanceError(
        'TRANSACTION_CONTROL',
        'ledger.query left a transaction open, so it was rolled back. Send BEGIN and COMMIT in the same text.',
      );
    }
    connection.release();
    return { rows: reply?.rows ?? [], rowCount: reply?.rowCount ?? 0 };
  } catch (error) {
    connection.destroy();
    throw error;
  }
}
