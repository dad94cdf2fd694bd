import { checkChoice, invalidOption } from '../options/check.ts';
import { ISOLATION_LEVELS, type IsolationLevel, type Transaction } from '../ports/ledger/transaction.ts';

/**
 * Makes `tx` a library's own transaction. Make one with `drizzleDriver`, `kyselyDriver`, `knexDriver` or
 * `prismaDriver`.
 */
export interface Driver<Tx> {
  readonly name: string;
  /** Lends `work` a transaction whose every statement goes through `tx`. Not part of the public API. */
  '~lend'<Result>(tx: Transaction, work: (own: Tx) => Promise<Result>): Promise<Result>;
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
    "driver must be made by one of Quittance's own, such as drizzleDriver() from 'quittance/drizzle'.",
  );
}
