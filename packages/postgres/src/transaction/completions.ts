import type { Completion, Statement, Transaction } from '@quittance/core';
import { type Completing, completing, findCall, noSuchCall, requireCall } from '../calls/complete.ts';
import type { LedgerDb } from '../database/ledger-db.ts';

/**
 * The results that a handler gives to other operations' calls. They are written behind the fence, in the round trip of
 * the commit, so that no worker waits on their locks while the handler's own code runs.
 */
export class Completions {
  readonly #added: Array<Promise<Completing | undefined>> = [];
  #closed = false;

  get used(): boolean {
    return this.#added.length > 0;
  }

  add(db: LedgerDb, tx: Transaction, completion: Completion): Promise<void> {
    const prepared = Promise.all([tx.query(findCall(db.schema.sql, completion)), completing(db, completion)]).then(
      ([{ rowCount }, { lock, writes }]) =>
        rowCount > 0
          ? { lock, writes: [requireCall(db.schema.sql, completion), ...writes] }
          : Promise.reject(noSuchCall(completion)),
    );
    // A handler may catch the error and go on. One that has returned meanwhile never saw it, and must not commit.
    const forCommit = prepared.catch((error) => (this.#closed ? Promise.reject(error) : undefined));
    const forHandler = prepared.then(() => {});
    for (const promise of [forCommit, forHandler]) promise.catch(() => {});
    this.#added.push(forCommit);
    return forHandler;
  }

  async statements(): Promise<Statement[]> {
    this.#closed = true;
    const all = (await Promise.all(this.#added)).filter((each) => each !== undefined);
    const nameOf = ({ values }: Statement): string => JSON.stringify(values);
    const locks = all
      .map(({ lock }) => lock)
      .sort((a, b) => Number(nameOf(a) > nameOf(b)) - Number(nameOf(a) < nameOf(b)));
    return [...locks, ...all.flatMap(({ writes }) => writes)];
  }
}
