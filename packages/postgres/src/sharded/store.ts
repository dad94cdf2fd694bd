import {
  type Completion,
  invalidOption,
  type NewEntry,
  nameOf,
  type OwnedTransaction,
  PermanentError,
  type ShardedStore,
  type ShardStore,
  type Transaction,
} from '@quittance/core';
import { DB, type PostgresStore } from '../store.ts';
import { announce, wereAnnounced } from './announcements.ts';
import { join } from './join.ts';
import { findFormer, holdsKeys, wake } from './lookups.ts';
import { checkShard } from './members.ts';
import type { Shard, Shards } from './options.ts';
import { hasTenants, place } from './placements.ts';

/** A sharded ledger as a worker uses it. The worker goes to each shard's own store, through `sharding`. */
export function shardedStore(shards: Shards): ShardedStore {
  const { [DB]: _, ...home } = shards.home.ledger['~store'] as PostgresStore;
  return {
    ...home,
    outbox: { ...home.outbox, add: (tx, entry) => addToOutbox(shards, tx, entry) },
    sharding: {
      shards: shards.all.map((shard) => shardStore(shards, shard)),
      shardOf: (tenant) => shards.of(tenant).name,
      join: () => join(shards),
      place: (name, tenants, ask) => place(shards, shards.named(name) as Shard, tenants, ask),
    },
  };
}

function shardStore(shards: Shards, shard: Shard): ShardStore {
  const store = shard.ledger['~store'];
  return {
    name: shard.name,
    store: { ...store, begin: (options) => withinShard(shards, shard, store.begin(options)) },
    check: async () => void (await checkShard(shard)),
    hasTenants: (tenants) => hasTenants(shard, tenants),
    holdsKeys: (messages) => holdsKeys(shard, messages),
    findFormer: (operations) => findFormer(shard, operations),
    announce: (calls) => announce(shard, calls),
    wereAnnounced: (calls) => wereAnnounced(shard, calls),
    wakeWaiting: () => wake(shard, 'shard-down'),
  };
}

/** A completion for another shard must not read as "no such call", which a handler may take for an answer to ignore. */
function withinShard(shards: Shards, own: Shard, transaction: OwnedTransaction): OwnedTransaction {
  const complete = transaction.complete.bind(transaction);
  transaction.complete = (completion): Promise<void> => {
    try {
      requireOn(shards, own, completion);
    } catch (error) {
      const refused = transaction.rollBack().then(() => Promise.reject(error));
      // A handler that forgets to await must not end the process. It has nothing left to commit.
      refused.catch(() => {});
      return refused;
    }
    return complete(completion);
  };
  return transaction;
}

function requireOn(shards: Shards, own: Shard, { identity }: Completion): void {
  const { name } = shards.of(identity.tenant);
  if (name === own.name) return;
  throw new PermanentError(
    `context.complete cannot reach ${nameOf(identity)}. That is on the shard ${name}, and this transaction on ` +
      `${own.name}. Give this handler the same tenant, or call ledger.complete.`,
  );
}

/** An entry from outside any handler goes into the outbox of the shard that the user's transaction is on. */
async function addToOutbox({ all, home }: Shards, tx: Transaction, entry: NewEntry): Promise<void> {
  const areAlike = all.every(({ db }) => db.schema.name === home.db.schema.name && !db.bodies.encrypted);
  const shard = areAlike ? home : await shardUnder(all, tx);
  await shard.ledger['~store'].outbox.add(tx, entry);
}

async function shardUnder(all: readonly Shard[], tx: Transaction): Promise<Shard> {
  for (const s of new Set(all.map(({ db }) => db.schema.sql))) {
    const table = await tx.query('select 1 where to_regclass($1) is not null', [`${s}.shard`]);
    if (!table?.rows?.length) continue;
    const { rows } = await tx.query(`select name from ${s}.shard`, []);
    const shard = all.find(({ name }) => name === rows[0]?.name);
    if (shard) return shard;
  }
  throw invalidOption(
    "outbox.add cannot tell which shard its client is on. Give it a client of pg on a shard that has been migrated, or give createOutbox that shard's own ledger.",
  );
}
