import type {
  Ledger,
  LedgerStore,
  OwnedTransaction,
  Publisher,
  Source,
  Subscription,
  Transaction,
} from '@quittance/core';

/** Each way out of a simulated process, by the prefix of its calls' names. */
export interface Ports {
  ledger: Ledger & LedgerStore;
  tx: OwnedTransaction & Transaction;
  calls: LedgerStore['calls'];
  custody: LedgerStore['custody'];
  outbox: LedgerStore['outbox'];
  operating: LedgerStore['operating'];
  retention: LedgerStore['retention'];
  source: Source & Subscription;
  publisher: Publisher;
  /** The simulator's payment provider. */
  provider: Record<'charge' | 'find', unknown>;
}

/** Such as `ledger.admit`. When a port's method is renamed, each table that names it stops compiling. */
export type CallName = { [Prefix in keyof Ports]: `${Prefix}.${keyof Ports[Prefix] & string}` }[keyof Ports];
