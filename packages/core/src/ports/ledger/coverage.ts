import type { Ledger } from './ledger.ts';

/** A shard that an answer leaves out. */
export interface MissingShard {
  readonly shard: string;
  readonly reason: string;
}

/** A ledger for one command or one page, and what its answers have left out so far. */
export interface Coverage {
  readonly ledger: Ledger;
  missing(): MissingShard[];
}

/** What the command and the console need in order to show part of a sharded ledger as a part. */
export interface CoverageStore {
  /** Where this database is one shard of several, and is used as a plain ledger, the names of the others. */
  otherShards(): Promise<string[]>;
  /**
   * Only a sharded ledger has it. Its own lists reject while a shard is down. Those of this one pass over that shard, and
   * do not wait for it twice. Whoever shows them must also show what is missing.
   */
  withoutMissing?(): Coverage;
}
