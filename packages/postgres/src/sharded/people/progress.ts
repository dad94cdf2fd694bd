import type { Bulk, BulkResult } from '@quittance/core';
import type { Shard } from '../options.ts';
import type { Fanout } from './fanout.ts';
import { sum } from './totals.ts';

export function totalOf(results: readonly BulkResult[]): BulkResult {
  return { matched: sum(results, ({ matched }) => matched), done: sum(results, ({ done }) => done) };
}

/**
 * Runs a bulk action on some shards side by side. Progress is reported for all together, and only once each has begun or
 * ended, so that its total is known.
 */
export async function inBulk<Result, Decision extends Bulk>(
  fan: Fanout,
  shards: readonly Shard[],
  decision: Decision,
  act: (shard: Shard, decision: Decision) => Promise<Result>,
): Promise<Result[]> {
  const silent = new Set<Shard>();
  const progress = new Map<Shard, BulkResult>();
  async function run(shard: Shard): Promise<Result> {
    const onProgress = ({ matched, done }: BulkResult): void => {
      progress.set(shard, { matched, done });
      silent.delete(shard);
      if (silent.size === 0) decision.onProgress?.(totalOf([...progress.values()]));
    };
    silent.add(shard);
    try {
      return await act(shard, decision?.onProgress ? { ...decision, onProgress } : decision);
    } finally {
      if (silent.delete(shard) && silent.size === 0 && progress.size > 0)
        decision.onProgress?.(totalOf([...progress.values()]));
    }
  }
  return decision?.dryRun ? fan.read(shards, (_, shard) => run(shard)) : fan.change(shards, (_, shard) => run(shard));
}
