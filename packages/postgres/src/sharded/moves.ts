import { checkFlag, checkKeys, checkText, type Intervention, invalidOption, QuittanceError } from '@quittance/core';
import { recorded } from '../admin/actions.ts';
import { checkIntervention } from '../admin/intervention.ts';
import type { Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { ENDS_LIST, inCustody } from '../rules/binding.ts';
import { tombstoneOf } from '../rules/tombstones.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { copyTombstones, pagesOf, placementsOn, type Tombstone, writeEverywhere, writeTombstones } from './copy.ts';
import { holdAdmissions, tenantHash } from './guard.ts';
import { join, onShard } from './join.ts';
import { wake } from './lookups.ts';
import { membershipQuery } from './members.ts';
import type { Shard, Shards } from './options.ts';
import { lastDecided, PLACEMENT_COLUMNS, type PlacementRow, writePlacements } from './placements.ts';

/** One read of a tenant's watermarks, which no index finds. */
const WATERMARKS_MS = 60_000;

export interface TenantPlacing extends Intervention {
  /** Goes ahead although its old shard is not in `shards`. Copies of the messages that it had there then run again. */
  readonly oldShardIsLost?: boolean | undefined;
}

/** What a person says about where tenants are. Both need every shard in `shards` to answer. */
export interface ShardActions {
  /**
   * Says that a tenant's data is now on the shard that `shardOf` names, and lets its refused messages go on. A copy of a
   * message that it had before waits for a person there. Leave `tenant` out for the handlers that have none. Resolves
   * to `false` if it was placed there already. Rejects with `OPEN_WORK` while it has unfinished work on another shard.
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
    for (const from of others.filter(({ name }) => name === (last?.shard ?? name))) await carryKeys(tenant, from, to);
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

/** Leaves on the new shard what pruning would leave of the tenant's operations, so that none runs again unseen. */
async function carryKeys(tenant: string, from: Shard, to: Shard): Promise<void> {
  const s = from.db.schema.sql;
  const own = `case when o.tenant = ${dollarQuoted(tenant)} then json_build_object(
    'hash', ${tombstoneOf('o')}, 'kind', case when o.state = 'terminal-failure' then 'failed' end,
    'ended_list', nullif(${ENDS_LIST}, false), 'open', ${IS_OPEN} or ${inCustody(s, `held.cause <> 'wrong-shard'`)}) end as own`;
  type Row = { own: (Tombstone & { open: boolean }) | null };
  for await (const rows of pagesOf<Row>(from, 'operations', { name: 'id', type: 'bigint' }, own)) {
    const found = rows.flatMap((row) => row.own ?? []);
    if (found.some(({ open }) => open)) {
      throw new QuittanceError(
        'OPEN_WORK',
        `The tenant was not placed on ${to.name}, because it has unfinished operations or messages in custody on ` +
          `${from.name}. Finish them there, with a shardOf that names ${from.name}, or discard them.`,
      );
    }
    await writeTombstones(to, found);
  }
  await copyTombstones(from, [to]);

  const read: Query<{ workflow: string; at: string }> = {
    text: `select workflow, to_json(occurred_at) as at from ${s}.watermarks where tenant = $1`,
    values: [tenant],
  };
  const [marks] = await from.db.transact([read], { deadlineMs: WATERMARKS_MS });
  const text = `
    insert into ${to.db.schema.sql}.watermarks as kept (tenant, workflow, occurred_at)
    select $1, * from unnest($2::text[], $3::timestamptz[]) order by 2
    on conflict (workflow, tenant) do update set occurred_at = greatest(kept.occurred_at, excluded.occurred_at)`;
  await to.db.transact([{ text, values: [tenant, marks.map(({ workflow }) => workflow), marks.map(({ at }) => at)] }]);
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
