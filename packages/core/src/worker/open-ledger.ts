import type { WorkerConfig } from '../config/worker.ts';
import { hasCode, onShard, QuittanceError } from '../errors.ts';
import type { ShardClient } from '../ledger/shard-client.ts';
import type { Shards } from '../ledger/shards.ts';
import type { Sharding } from '../ports/ledger/sharding.ts';
import type { LedgerStore } from '../ports/ledger/store.ts';
import { waitAtMost } from '../time/waiting.ts';

/** How long the start waits for the other shards once one has answered. They are opened later all the same. */
const OPENING_MS = 4_000;

export async function openStore(config: WorkerConfig, store: LedgerStore): ReturnType<LedgerStore['open']> {
  const opened = await store.open({ migrate: config.migrate });
  if (config.consumers.some(({ handlers }) => handlers.some(({ onFailure }) => onFailure))) {
    const refusal = await store.awaitsFinalize('onFailure');
    if (refusal) throw new QuittanceError('SCHEMA_TOO_OLD', refusal);
  }
  return opened;
}

export function openShard(config: WorkerConfig, shard: ShardClient): Promise<string> {
  return onShard(shard, async () => {
    const { durability } = await openStore(config, shard.store.store);
    await shard.store.check();
    return durability;
  });
}

/** Rejects if a shard is set up wrongly, or if none answers. Gives the sentence for the scope label. */
export async function openShards(config: WorkerConfig, sharding: Sharding, shards: Shards): Promise<string> {
  const durabilities = new Map<ShardClient, string>();
  const errors: unknown[] = [];
  const opening = shards.all.map(async (shard) => void durabilities.set(shard, await openShard(config, shard)));
  for (const each of opening) each.catch((error) => errors.push(error));
  await Promise.any(opening).catch(() => {});
  await waitAtMost(config.runtime, OPENING_MS, Promise.allSettled(opening));
  const isOutage = (error: unknown): boolean => hasCode(error, 'LEDGER_UNAVAILABLE');
  const fatal = errors.find((error) => !isOutage(error) || durabilities.size === 0);
  if (fatal) throw fatal;

  // Those that answer from here on are opened again, with the rest of what they have missed.
  const opened = new Map(durabilities);
  if (opened.size === shards.all.length)
    await sharding.join().catch((error) => isOutage(error) || Promise.reject(error));
  for (const shard of opened.keys()) shard.setOpen(true);
  const each = shards.all.map(
    (shard) => `shard ${shard.name}: ${opened.get(shard) ?? 'not known when the worker started'}`,
  );
  return `${each.join('; ')}. The order of a key holds among the messages of one shard, through one shard's outage at a time`;
}
