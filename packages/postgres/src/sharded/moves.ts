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
import { checkIntervention } from '../admin/intervention.ts';
import type { Query } from '../database/ledger-db.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { tenantHash } from '../rules/placements.ts';
import { carry, presumeCalls } from './carry.ts';
import { placementsOn, writeEverywhere } from './copy.ts';
import { holdAdmissions } from './guard.ts';
import { join } from './join.ts';
import { wake } from './lookups.ts';
import { membershipQuery } from './members.ts';
import type { Shard, Shards } from './options.ts';
import { lastDecided, PLACEMENT_COLUMNS, type PlacementRow, writePlacements } from './placements.ts';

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
   * Forgets a shard that is no longer in `shards`, so that it no longer counts as one that is down. Resolves to `false`
   * if there is no such shard. Rejects with `OPEN_WORK` while a tenant is placed on it.
   */
  retireShard(target: { readonly shard: string }, intervention: Intervention): Promise<boolean>;
}

export function shardActions(shards: Shards): ShardActions {
  async function begin(call: string, intervention: Intervention, ...options: string[]): Promise<void> {
    checkIntervention(call, intervention);
    checkKeys(call, intervention, ['by', 'reason', ...options]);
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

    async retireShard(target, intervention): Promise<boolean> {
      checkKeys('retireShard', target, ['shard']);
      const name = checkText('retireShard: shard', target.shard);
      if (shards.named(name))
        throw invalidOption(`retireShard: ${name} is still in \`shards\`. Remove it there first.`);
      await begin('retireShard', intervention);
      return retireShard(shards, name, intervention);
    },
  };
}

async function placeTenant(shards: Shards, tenant: string, decision: TenantPlacing): Promise<boolean> {
  const { oldShardIsLost, ...intervention } = decision;
  const to = shards.of(tenant);
  const others = shards.all.filter((shard) => shard !== to);
  const hashed = tenantHash(tenant);
  const rows = (await Promise.all(shards.all.map((shard) => placementOn(shard, hashed)))).flat();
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

async function placementOn({ db }: Shard, hashed: string): Promise<PlacementRow[]> {
  const query: Query<PlacementRow> = {
    text: `select ${PLACEMENT_COLUMNS} from ${db.schema.sql}.placements p where p.tenant = $1`,
    values: [hashed],
  };
  return (await db.transact([query]))[0];
}

async function retireShard(shards: Shards, name: string, intervention: Intervention): Promise<boolean> {
  const memberships = await Promise.all(shards.all.map(({ db }) => db.transact([membershipQuery(db.schema.sql)])));
  if (!memberships.some(([[own]]) => own?.members.some((member) => member.name === name))) return false;
  for (const shard of shards.all) {
    for await (const rows of placementsOn(shard)) {
      const claimed = rows.filter((row) => row.shard === name);
      for (const { tenant } of claimed) {
        const everywhere = (await Promise.all(shards.all.map((each) => placementOn(each, tenant)))).flat();
        if ((lastDecided(everywhere)?.shard ?? name) !== name) continue;
        throw new QuittanceError(
          'OPEN_WORK',
          `The shard ${name} was not retired, because tenants are placed on it. Place them elsewhere first.`,
        );
      }
    }
  }
  await recorded(shards.home.db, { action: 'retire', terms: { shard: name }, ...intervention }, () =>
    join(shards, name).then(() => 1),
  );
  return true;
}
