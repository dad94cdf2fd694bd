import type { Ledger } from '@quittance/core';
import { join, onShard } from './join.ts';
import { type ShardActions, shardActions } from './moves.ts';
import { resolveShards, type ShardedLedgerOptions } from './options.ts';
import { shardedStore } from './store.ts';

/** One ledger over several databases. */
export interface ShardedLedger extends Ledger, ShardActions {}

/** Keeps each tenant's evidence, custody and outbox in the database that has its own tables. */
export function shardedLedger(options: ShardedLedgerOptions): ShardedLedger {
  const shards = resolveShards(options);
  return {
    ...shards.home.ledger,
    ...shardActions(shards),
    async migrate(asked): Promise<void> {
      await Promise.all(shards.all.map((shard) => onShard(shard, () => shard.ledger.migrate(asked))));
      await join(shards);
    },
    close: async () => void (await Promise.all(shards.all.map(({ ledger }) => ledger.close()))),
    '~store': shardedStore(shards),
  };
}
