import { isDeepStrictEqual } from 'node:util';
import { hasCode, messageOf, onShard } from '@quittance/core';
import type { Query } from '../database/ledger-db.ts';
import { tenantHash } from '../rules/placements.ts';
import { copyTombstones, pagesOf, placementsOn, shareRows, writeEverywhere } from './copy.ts';
import { installGuard } from './guard.ts';
import {
  checkName,
  isMajority,
  latestOf,
  type Member,
  type Membership,
  membershipQuery,
  misconfigured,
} from './members.ts';
import type { Shard, Shards } from './options.ts';

/** One read of every tenant that has a watermark. */
const WATERMARKS_MS = 60_000;

type Known = Shard & { readonly membership: Membership };

/**
 * Makes a member of each shard that is not one, and drops the member `without`. It needs every shard, is safe to run
 * from many processes at once, and finishes what an earlier call left half done. Until then no new tenant is placed.
 */
export async function join(shards: Pick<Shards, 'all'>, without?: string): Promise<void> {
  const known = await Promise.all(shards.all.map((shard) => onShard(shard, () => introduce(shard))));
  const latest = latestOf(known.map(({ membership }) => membership));
  checkMembers(known, latest.members);
  // A worker learns of its consumers' former names and code from whichever shards answer when it starts.
  for (const table of ['contracts', 'consumer_renames']) await shareRows(known, table);
  const added = known.filter(({ name }) => !latest.members.some((member) => member.name === name));
  const members = [
    ...latest.members.filter(({ name }) => name !== without),
    ...added.map(({ name, membership: { id } }) => ({ name, id })),
  ];
  const isCurrent = ({ membership }: Known): boolean => isDeepStrictEqual(membership.members, members);
  if (known.every((shard) => isCurrent(shard) && shard.membership.ready && shard.membership.version === latest.version))
    return;
  if (added.length > 0) requireMajority(known, latest.members);

  const isUnderWay = known.every((shard) => shard.membership.version < latest.version || isCurrent(shard));
  const version = latest.version + (isUnderWay && latest.version > 0 ? 0 : 1);
  const taken = await Promise.all(known.map((shard) => onShard(shard, () => announce(shard, members, version))));
  if (taken.includes(false)) return join(shards, without);

  await shareRows(known, 'pauses');
  for (const shard of known) {
    if (!shard.membership.surveyed) await survey(shard, known);
    for await (const rows of placementsOn(shard))
      await writeEverywhere(
        known,
        rows.filter((row) => row.version > 0),
      );
  }
  const finish = (s: string): Query => ({
    text: `update ${s}.shard set ready = true, surveyed = $2 where version = $1`,
    values: [version, members.length > 1],
  });
  await Promise.all(known.map(({ db }) => db.transact([finish(db.schema.sql)])));
}

/** Gives the database an id, unless it has one. */
async function introduce(shard: Shard): Promise<Known> {
  const s = shard.db.schema.sql;
  const insert = `insert into ${s}.shard select where not exists (select from ${s}.shard) on conflict do nothing`;
  const [, [membership]] = await shard.db.transact([{ text: insert }, membershipQuery(s)]);
  return { ...shard, membership: membership as Membership };
}

function checkMembers(known: readonly Known[], members: readonly Member[]): void {
  for (const { name, membership } of known) {
    const first = known.find((other) => other.membership.id === membership.id);
    if (first && first.name !== name) {
      throw misconfigured(
        `The shards ${first.name} and ${name} are one database, or one is a copy of the other. Give each shard a ` +
          "database of its own. To make a new shard from a copy, first drop the ledger's schema in the copy.",
      );
    }
    checkName(name, membership.id, membership.members);
    checkName(name, membership.id, members);
    if (membership.members.length > 1 && !membership.members.some(({ id }) => members.some((each) => each.id === id))) {
      throw misconfigured(`The shard ${name} belongs to another sharded ledger. Correct its address.`);
    }
  }
}

/** Only a majority is sure to know of every tenant. */
function requireMajority(known: readonly Known[], members: readonly Member[]): void {
  const names = known.map(({ name }) => name);
  if (members.length === 0 || isMajority(names, members)) return;
  const missing = members.filter(({ name }) => !names.includes(name)).map(({ name }) => name);
  throw misconfigured(
    `No shard can be added while \`shards\` lacks ${missing.join(', ')}. List them, or retire them first.`,
  );
}

/** Ends the votes of the earlier members. `false` if another change of the members has got there first. */
async function announce({ name, db }: Shard, members: readonly Member[], version: number): Promise<boolean> {
  const s = db.schema.sql;
  const update: Query = {
    text: `update ${s}.shard set name = $1, members = $2::text::jsonb, version = $3, ready = ready and version = $3
           where version < $3 or version = $3 and members = $2::text::jsonb returning version`,
    values: [name, JSON.stringify(members), version],
  };
  const [, updated] = await db.transact([installGuard(s), update]).catch((error) => {
    if (!hasCode(error, 'LEDGER_MISCONFIGURED')) throw error;
    throw misconfigured(
      'It has yet to join the other shards, which changes its schema. Run `quittance migrate --worker <file>`, or call ' +
        `the sharded ledger's migrate(), as the role that owns the schema. ${messageOf(error)}`,
    );
  });
  return updated.length > 0;
}

/**
 * Places the tenants that a plain ledger has had on it. A tenant of which only tombstones are left has no place, and a key
 * that was imported with no tenant may be any tenant's. So every shard has those, and a new one takes them from another.
 */
async function survey(shard: Shard, all: readonly Known[]): Promise<void> {
  const { name, db } = shard;
  const seen = new Set<string>();
  const placeHere = async (rows: ReadonlyArray<{ tenant: string }>): Promise<void> => {
    const tenants = [...new Set(rows.map(({ tenant }) => tenant))].filter((tenant) => !seen.has(tenant));
    for (const tenant of tenants) seen.add(tenant);
    await writeEverywhere(
      all,
      tenants.map((tenant) => ({ tenant: tenantHash(tenant), shard: name, version: 1 })),
    );
  };
  // Operations first, since pruning turns them into the others.
  for await (const rows of pagesOf<{ tenant: string }>(shard, 'operations', { name: 'id', type: 'bigint' }, 'tenant')) {
    await placeHere(rows);
  }
  const watermarks: Query<{ tenant: string }> = { text: `select distinct tenant from ${db.schema.sql}.watermarks` };
  await placeHere((await db.transact([watermarks], { deadlineMs: WATERMARKS_MS }))[0]);
  await copyTombstones(
    shard,
    all.filter((other) => other !== shard),
  );
  const earlier = all.find(({ membership }) => membership.surveyed);
  if (earlier) await copyTombstones(earlier, [shard]);
}
