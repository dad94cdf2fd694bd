import type { ShardClient } from '../../ledger/shard-client.ts';
import type { Shards } from '../../ledger/shards.ts';
import type { ConsumerParts } from '../consumer-parts.ts';

/** One consumer on a sharded ledger. It is assembled once for each shard, around one buffer and one share of slots. */
export interface ShardedParts {
  readonly shards: Shards;
  partsOn(shard: ShardClient): ConsumerParts;
  /** Whether its code, now or earlier, has had a list or an outside call, to which a message stays bound. */
  readonly hasBindings: boolean;
}
