/** A shard that an answer leaves out. */
export interface MissingShard {
  readonly shard: string;
  readonly reason: string;
}

/** A ledger for one command or one page, and what its answers have left out so far. */
export interface Coverage<Ledger> {
  readonly ledger: Ledger;
  missing(): MissingShard[];
}
