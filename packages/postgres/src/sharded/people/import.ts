import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { type Bulk, groupBy, type ImportResult, type Intervention, type KeyImport, onShard } from '@quittance/core';
import { batchesOf, importBatch, type Name } from '../../admin/import.ts';
import type { Shard, Shards } from '../options.ts';
import { requirePlaced } from '../placements.ts';
import type { Fanout } from './fanout.ts';
import { inBulk, totalOf } from './progress.ts';
import { sum } from './totals.ts';

/** Batches of keys on their way to one shard. */
interface Feed {
  readonly stream: PassThrough;
  /** Resolves once that shard takes no more. */
  readonly closed: Promise<unknown>;
}

/** The keys are read once, and each goes to its tenant's shard. The slowest shard sets the pace. */
export async function importKeys(fan: Fanout, given: KeyImport, decision: Intervention & Bulk): Promise<ImportResult> {
  await fan.requireUp(fan.all, 'Nothing was imported.');
  // No tenant is placed for a call that will be refused.
  await fan.read(fan.all, (ledger) => ledger.import({ ...given, keys: [] }, { ...decision, dryRun: true }));

  const feeds = new Map<Shard, Feed>();
  let dealt: Promise<void> | undefined;
  const results = await inBulk(fan, fan.all, decision, (shard, own) => {
    const stream = new PassThrough({ objectMode: true, highWaterMark: 1 });
    feeds.set(shard, { stream, closed: finished(stream).catch(() => {}) });
    dealt ??= deal(fan.shards, given, feeds, decision.dryRun === true);
    dealt.catch(() => {});
    // It may get no key for a long time, and must not hold back the others' progress.
    own.onProgress?.({ matched: 0, done: 0 });
    return shard.ledger.import({ ...given, keys: keysIn(stream) }, own).finally(() => stream.destroy());
  });
  await dealt;
  return { ...totalOf(results), open: sum(results, ({ open }) => open) };
}

async function* keysIn(batches: AsyncIterable<Iterable<string | Name>>): AsyncGenerator<string | Name> {
  for await (const batch of batches) yield* batch;
}

/** The keys of a shard that has failed are dropped. The error of the whole call names that shard. */
async function deal(shards: Shards, given: KeyImport, feeds: ReadonlyMap<Shard, Feed>, dryRun: boolean): Promise<void> {
  const places = new Map<string, Shard>();
  try {
    for await (const batch of batchesOf(given)) {
      for (const { tenant } of batch) {
        if (!places.has(tenant)) places.set(tenant, dryRun ? shards.of(tenant) : await requirePlaced(shards, tenant));
      }
      if (!dryRun) await shareTenantless(shards, given, batch);
      for (const [shard, names] of groupBy(batch, ({ tenant }) => places.get(tenant) as Shard)) {
        const feed = feeds.get(shard);
        const keys = names.map((name) => (name.tenant === '' ? name.key : name));
        if (feed) await Promise.race([feed.closed, new Promise((resolve) => feed.stream.write(keys, resolve))]);
      }
    }
  } finally {
    for (const { stream } of feeds.values()) stream.end();
  }
}

/** A key with no tenant may be any tenant's, so every shard must meet it. Only the home shard counts it. */
async function shareTenantless({ all, home }: Shards, { workflow }: KeyImport, batch: readonly Name[]): Promise<void> {
  const names = batch.filter(({ tenant }) => tenant === '');
  const others = names.length === 0 ? [] : all.filter((shard) => shard !== home);
  await Promise.all(others.map((shard) => onShard(shard, () => importBatch(shard.db, [workflow].flat(), names))));
}
