import { setTimeout as sleep } from 'node:timers/promises';
import type { Coverage, Ledger } from '@quittance/core';
import { join } from './join.ts';
import { type ShardActions, shardActions } from './moves.ts';
import { resolveShards, type ShardedLedgerOptions, type Shards } from './options.ts';
import { Fanout } from './people/fanout.ts';
import { peopleOn } from './people/ledger.ts';
import { operatingOn } from './people/operating.ts';
import { requireDone, settle } from './people/outcomes.ts';
import { shardedStore } from './store.ts';

/** A shard that is silent would keep its connections from closing for minutes. */
const CLOSE_MS = 2_000;

/** One ledger over several databases. */
export interface ShardedLedger extends Ledger, ShardActions {}

/** Keeps each tenant's evidence, custody and outbox in the database that has its own tables. */
export function shardedLedger(options: ShardedLedgerOptions): ShardedLedger {
  const shards = resolveShards(options);
  return ledgerOver(shards, new Fanout(shards, { passesOver: false }));
}

function ledgerOver(shards: Shards, fan: Fanout): ShardedLedger {
  const store = shardedStore(shards);
  function withoutMissing(): Coverage<Ledger> {
    const passing = new Fanout(shards, { passesOver: true });
    return { ledger: ledgerOver(shards, passing), missing: () => passing.missing };
  }

  return {
    ...peopleOn(fan),
    ...shardActions(shards),
    async migrate(asked): Promise<void> {
      requireDone({ ...(await settle(shards.all, ({ ledger }) => ledger.migrate(asked))), down: [] });
      await join(shards);
    },
    async close(): Promise<void> {
      await Promise.race([
        Promise.all(shards.all.map(({ ledger }) => ledger.close())),
        sleep(CLOSE_MS, undefined, { ref: false }),
      ]);
    },
    '~store': { ...store, operating: { ...store.operating, ...operatingOn(fan) } },
    '~withoutMissing': withoutMissing,
  };
}
