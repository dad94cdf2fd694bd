import { QuittanceError } from '../errors.ts';
import { checkChoice, checkFunction, checkKeys, checkText, invalidOption } from '../options/check.ts';
import { ISOLATION_LEVELS, type IsolationLevel, type Transaction } from '../ports/ledger/transaction.ts';

import { type DriverClient, LentClient } from './driver-client.ts';

/** Makes `tx` a library's own transaction. Use one of the built-in drivers, or make one with `defineDriver`. */
export interface Driver<Tx> {
  readonly name: string;
  /** Lends `work` a transaction whose every statement goes through `tx`. Not part of the public API. */
  '~lend'<Result>(tx: Transaction, work: (own: Tx) => Promise<Result>): Promise<Result>;
}

/** What `defineDriver` takes. */
export interface DriverDefinition<Tx> {
  /** The library's name, for the handler's contract. */
  readonly name: string;
  /**
   * Makes the library's transaction on `client`, calls `work` with it once, and awaits that. The library may send BEGIN
   * before and COMMIT after, and neither reaches Postgres. A throw fails the attempt.
   */
  lend(client: DriverClient, work: (tx: Tx) => Promise<unknown>): unknown;
}

/** Makes a driver for any library that can run on a client of `pg`. */
export function defineDriver<Tx>(definition: DriverDefinition<Tx>): Driver<Tx> {
  checkKeys('defineDriver', definition, ['name', 'lend']);
  const name = checkText('defineDriver: name', definition.name);
  checkFunction('defineDriver: lend', definition.lend);
  const misuse = (what: string): QuittanceError =>
    new QuittanceError('TRANSACTION_CONTROL', `The driver ${name} ${what}. Its lend must call work exactly once.`);

  return {
    name,
    async '~lend'<Result>(tx: Transaction, work: (own: Tx) => Promise<Result>): Promise<Result> {
      const client = new LentClient(tx);
      let working: Promise<Result> | undefined;
      await definition.lend(client, (own) => {
        if (working) return Promise.reject(misuse('tried to run the handler again'));
        working = client.during(() => work(own));
        // It is awaited below, even if `lend` does not.
        working.catch(() => {});
        return working;
      });
      working ??= Promise.reject(misuse('did not run the handler'));
      const result = await working;
      client.throwIfRolledBack();
      return result;
    },
  };
}

/** The options of every handler that is given a `tx`. */
export interface TransactionSettings<Tx> {
  readonly driver?: Driver<Tx> | undefined;
  /** Default: the database's. A serialization failure is retried, and at first spends no attempt. */
  readonly isolationLevel?: IsolationLevel | undefined;
}

export const TRANSACTION_SETTINGS = ['driver', 'isolationLevel'] satisfies Array<keyof TransactionSettings<unknown>>;

export function checkTransactionSettings({ driver, isolationLevel }: TransactionSettings<unknown>): void {
  if (isolationLevel !== undefined) checkChoice('isolationLevel', isolationLevel, ISOLATION_LEVELS);
  if (driver === undefined || typeof driver?.['~lend'] === 'function') return;
  throw invalidOption(
    "driver must be made by defineDriver(), or by a built-in such as drizzleDriver() from 'quittance/drizzle'.",
  );
}
