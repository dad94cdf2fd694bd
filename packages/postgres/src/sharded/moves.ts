import {
  checkFlag,
  checkKeys,
  checkText,
  type Intervention,
  invalidOption,
  onShard,
  QuittanceError,
  quoted,
} from '@quittance/core';
import { recorded } from '../admin/actions.ts';
import { checkDecision } from '../admin/intervention.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { tenantHash } from '../rules/placements.ts';
import { carry, presumeCalls } from './carry.ts';
import { placementOn, writeEverywhere } from './copy.ts';
import { holdAdmissions } from './guard.ts';
import { join } from './join.ts';
import { wake } from './lookups.ts';
import type { Shards } from './options.ts';
import { lastDecided, writePlacements } from './placements.ts';
import { retireShard, type ShardRetiring } from './retire.ts';

export interface TenantPlacing extends Intervention {
  /**
   * Goes ahead although its old shard is not in `shards`. Each message that it has had until now is then treated as after
   * lost commits: local work runs again, and an outside call is presumed to have been made.
   */
  readonly oldShardIsLost?: boolean | undefined;
}

/** What a person says about where tenants are. Both need every shard in `shards` to answer. */
export interface ShardActions {
  /**
   * Says that a tenant's data is now on the shard that `shardOf` names, and lets its refused messages go on. A copy of a
   * message that it had before waits for a person there. Leave `tenant` out for the handlers that have none. Resolves
   * to `false` if it was placed there already. Rejects with `OPEN_WORK` while it has unfinished work on another shard,
   * and with `NOT_FOUND` if it has no place yet, since its first message gives it one.
   */
  placeTenant(target: { readonly tenant?: string | undefined }, decision: TenantPlacing): Promise<boolean>;
  /**
   * Forgets a shard, so that it no longer counts as one that is down. It must be in `shards` here, and in no running
   * worker's. Resolves to `false` if there is no such shard. Rejects with `OPEN_WORK` while it has a tenant, a worker,
   * a message in custody or an entry to publish.
   */
  retireShard(target: { readonly shard: string }, decision: ShardRetiring): Promise<boolean>;
}

export function shardActions(shards: Shards): ShardActions {
  async function begin(call: string, intervention: Intervention, ...options: string[]): Promise<void> {
    checkDecision(call, intervention, ...options);
    await Promise.all(shards.all.map((shard) => onShard(shard, () => requireCurrentSchema(shard.db))));
  }

  return {
    async placeTenant(target, decision): Promise<boolean> {
      checkKeys('placeTenant', target, ['tenant']);
      const tenant = target.tenant === undefined ? '' : checkText('placeTenant: tenant', target.tenant);
      await begin('placeTenant', decision, 'oldShardIsLost');
      checkFlag('placeTenant: oldShardIsLost', decision.oldShardIsLost ?? false);
      await join(shards);
      try {
        return await placeTenant(shards, tenant, decision);
      } finally {
        await Promise.all(shards.all.map((shard) => wake(shard, 'wrong-shard')));
      }
    },

    async retireShard(target, decision): Promise<boolean> {
      checkKeys('retireShard', target, ['shard']);
      const name = checkText('retireShard: shard', target.shard);
      await begin('retireShard', decision, 'shardIsLost');
      checkFlag('retireShard: shardIsLost', decision.shardIsLost ?? false);
      return retireShard(shards, name, decision);
    },
  };
}

async function placeTenant(shards: Shards, tenant: string, decision: TenantPlacing): Promise<boolean> {
  const { oldShardIsLost, ...intervention } = decision;
  const to = shards.of(tenant);
  const others = shards.all.filter((shard) => shard !== to);
  const hashed = tenantHash(tenant);
  const rows = await placementOn(shards.all, hashed);
  const last = lastDecided(rows);
  if (last?.shard === to.name) return false;
  if (rows.length === 0 && !oldShardIsLost) {
    throw new QuittanceError(
      'NOT_FOUND',
      `No shard knows the tenant ${quoted(tenant)}. Check its name. A new tenant is placed by its first message.`,
    );
  }
  const missing = (last ? [last] : rows).find(({ shard }) => shard !== null && !shards.named(shard))?.shard;
  if (missing && !oldShardIsLost) {
    throw invalidOption(
      `The tenant was not placed on ${to.name}, because its keys are on ${missing}, which is not in \`shards\`. List ` +
        'that shard. If it is lost for good, give `oldShardIsLost: true`, or --old-shard-is-lost to the command.',
    );
  }

  // With no place, no shard creates an operation for it, so what is read next is all that there is.
  const version = Math.max(last?.version ?? 0, 1) + 1;
  const fence = [{ tenant: hashed, shard: null, version }];
  await Promise.all(
    shards.all.map(({ db }) => db.transact([holdAdmissions(db.schema.sql), writePlacements(db.schema.sql, fence)])),
  );
  const settleOn = (shard: string | null): Promise<void> =>
    writeEverywhere(shards.all, [{ tenant: hashed, shard, version: version + 1 }]);
  try {
    for (const from of others.filter(({ name }) => name === (last?.shard ?? name))) await carry(tenant, from, to);
    if (oldShardIsLost && (missing || !last?.shard)) await presumeCalls(tenant, to);
  } catch (error) {
    await settleOn(last?.shard ?? null);
    throw error;
  }
  const terms = { tenant, fromShard: last?.shard ?? undefined, toShard: to.name, oldShardIsLost };
  await recorded(to.db, { action: 'place', terms, ...intervention }, () => settleOn(to.name).then(() => 1));
  return true;
}
