import type { Ledger } from '@quittance/core';

export interface ConsoleOptions {
  readonly ledger: Ledger;
  /** Where `ledger` is one shard's database, the shards that every page leaves out. */
  readonly otherShards?: readonly string[] | undefined;
  /** The name that its forms offer for the record, until one has been typed in that browser. */
  readonly by?: string | undefined;
  /** Default: any free one. */
  readonly port?: number | undefined;
  /** Default: loopback. */
  readonly host?: string | undefined;
  /** The names that browsers reach it by, beside loopback's. */
  readonly allowedHosts?: readonly string[] | undefined;
  /** Default: random. */
  readonly token?: string | undefined;
  readonly readOnly?: boolean | undefined;
  readonly showBodies?: boolean | undefined;
}
