import type { Receipt } from './receipt.ts';

/** For a ledger to call once `fact` is durable. The import rules keep this file from the rest of the core. */
export function issueReceipt<Fact extends object>(fact: Fact): Receipt<Fact> {
  return fact as Receipt<Fact>;
}
