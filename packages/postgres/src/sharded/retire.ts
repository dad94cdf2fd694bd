import { type Intervention, invalidOption, onShard, QuittanceError } from '@quittance/core';
import { recorded } from '../admin/actions.ts';
import type { Query } from '../database/ledger-db.ts';
import { unpublished } from '../rules/outbox-order.ts';
import { pagesOf, placementOn, placementsOn, writeRows } from './copy.ts';
import { join } from './join.ts';
import { membershipQuery } from './members.ts';
import type { Shard, Shards } from './options.ts';
import { lastDecided } from './placements.ts';

export interface ShardRetiring extends Intervention {
  /** Goes ahead although the shard is not in `shards`. Whatever it still has in custody or in its outbox is given up. */
  readonly shardIsLost?: boolean | undefined;
}

export async function retireShard(shards: Shards, name: string, decision: ShardRetiring): Promise<boolean> {
  const { shardIsLost, ...intervention } = decision;
  const leaving = shards.named(name);
  const all = shards.all.filter((shard) => shard !== leaving);
  const [first] = all;
  if (!first) throw invalidOption(`The shard ${name} was not retired, because \`shards\` has no other.`);
  const memberships = await Promise.all(all.map(({ db }) => db.transact([membershipQuery(db.schema.sql)])));
  if (!memberships.some(([[own]]) => own?.members.some((member) => member.name === name))) return false;
  if (!leaving && !shardIsLost) {
    throw invalidOption(
      `The shard ${name} was not retired, because it is not in \`shards\`, so its messages cannot be seen. List it for ` +
        'this call. If it is lost for good, give `shardIsLost: true`, or --shard-is-lost to the command.',
    );
  }

  const obstacle = (await hasTenants(shards, name))
    ? 'tenants are placed on it. Place them elsewhere first.'
    : leaving && (await onShard(leaving, () => workOn(leaving)));
  if (obstacle) throw new QuittanceError('OPEN_WORK', `The shard ${name} was not retired, because ${obstacle}`);
  if (leaving) await copyAnnouncements(leaving, all);
  await recorded(first.db, { action: 'retire', terms: { shard: name, shardIsLost }, ...intervention }, () =>
    join({ all }, name).then(() => 1),
  );
  return true;
}

async function hasTenants({ all }: Shards, name: string): Promise<boolean> {
  for (const shard of all) {
    for await (const rows of placementsOn(shard)) {
      for (const { tenant } of rows.filter((row) => row.shard === name)) {
        if ((lastDecided(await placementOn(all, tenant))?.shard ?? name) === name) return true;
      }
    }
  }
  return false;
}

/** What would be left with nobody to do it. A worker that lists the shard may store a message there at any moment. */
async function workOn({ db }: Shard): Promise<string | undefined> {
  const s = db.schema.sql;
  const query: Query<Record<'custody' | 'outbox' | 'workers', boolean>> = {
    text: `select exists (select from ${s}.custody) as custody,
                  exists (select from ${s}.outbox entry where ${unpublished('entry')}) as outbox,
                  exists (select from ${s}.workers where expires_at > now()) as workers`,
  };
  const [[has]] = await db.transact([query]);
  if (has?.custody) return 'it has messages in custody. Let a worker that lists it run them, or discard them.';
  if (has?.outbox) return 'its outbox has unpublished entries. Let a worker that lists it publish them.';
  if (has?.workers) return 'a worker still uses it. Deploy workers that do not list it first.';
  return undefined;
}

async function copyAnnouncements(from: Shard, to: readonly Shard[]): Promise<void> {
  const key = { name: 'hash', type: 'uuid' } as const;
  for await (const page of pagesOf<{ row: string }>(from, 'announced_calls', key, 'to_json(o)::text as row')) {
    const rows = page.map(({ row }) => row);
    await writeRows(to, 'announced_calls', rows, () => 'select * from copied on conflict do nothing');
  }
}
