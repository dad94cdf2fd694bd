import type { RetentionStore } from '../ports/ledger/retention.ts';

/** Small enough that a delivery which has to wait for a batch waits only milliseconds. */
export const PRUNE_BATCH = 500;

/** Prunes until nothing more is due, and resolves to the number of operations removed. */
export async function pruneAll(store: RetentionStore, onProgress?: (total: number) => void): Promise<number> {
  let total = 0;
  for (;;) {
    const { pruned, more } = await store.prune(PRUNE_BATCH);
    total += pruned;
    onProgress?.(total);
    if (!more) return total;
  }
}
