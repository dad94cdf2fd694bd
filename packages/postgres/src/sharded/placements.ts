import { type AskShard, groupBy, type Placement, QuittanceError } from '@quittance/core';
import type { Query } from '../database/ledger-db.ts';
import { tenantHash } from '../rules/placements.ts';
import { isPlacedHere } from './guard.ts';
import { isMajority, latestOf, type Membership, membershipQuery } from './members.ts';
import type { Shard, Shards } from './options.ts';

// Each shard has a row for each tenant that it has heard of. At version 0 the row is a vote, which it never changes by
// itself. A shard that has the votes of a majority raises its own row to version 1, and from then on needs no other
// shard's word. Any two majorities meet, so a tenant cannot get a second place, whichever shards are down. Later
// versions are a person's, and the highest counts.

/** What one shard has on record for a tenant. */
export interface PlacementRow {
  /** Its hash. */
  readonly tenant: string;
  /** Null where several shards have a claim to it, or a person is moving it. */
  readonly shard: string | null;
  readonly version: number;
}

interface Ballot {
  readonly voter: string;
  readonly membership: Membership;
  readonly rows: ReadonlyMap<string, PlacementRow>;
}

export const PLACEMENT_COLUMNS = `replace(tenant::text, '-', '') as tenant, shard, version`;

export async function hasTenants({ db }: Shard, tenants: readonly string[]): Promise<boolean[]> {
  const query: Query<{ placed: boolean }> = {
    text: `select ${isPlacedHere(db.schema.sql, 'asked.tenant')} as placed
           from unnest($1::uuid[]) with ordinality as asked (tenant, n) order by n`,
    values: [tenants.map(tenantHash)],
  };
  const [rows] = await db.transact([query], { hot: true });
  return rows.map(({ placed }) => placed);
}

export async function place(
  shards: Shards,
  own: Shard,
  tenants: readonly string[],
  ask: AskShard,
): Promise<Placement[]> {
  const hashes = tenants.map(tenantHash);
  const cast = await Promise.all(shards.all.map((voter) => ask(voter.name, () => vote(voter, own.name, hashes))));
  const answered = cast.filter((ballot) => ballot !== undefined);
  const { version } = latestOf(answered.map(({ membership }) => membership));
  const ballots = answered.filter(({ membership }) => membership.version === version);
  const verdicts = hashes.map((tenant) => count(tenant, own.name, ballots));
  const won = verdicts.filter((row): row is PlacementRow => row?.shard === own.name);
  const settled = won.length > 0 ? await ask(own.name, () => settle(own, won, version)) : undefined;
  return verdicts.map((row): Placement => {
    if (row && row.shard !== own.name) return { kind: 'elsewhere', shard: row.shard ?? undefined };
    return { kind: row && settled?.has(row.tenant) ? 'here' : 'undecided' };
  });
}

/** For a person's call that leaves something of a tenant on its shard. Rejects unless the tenant is placed there. */
export async function requirePlaced(shards: Shards, tenant: string): Promise<Shard> {
  const own = shards.of(tenant);
  if ((await hasTenants(own, [tenant]))[0]) return own;
  const [placement] = await place(shards, own, [tenant], (_, call) => call().catch(() => undefined));
  if (placement?.kind === 'here') return own;
  const subject = `The tenant ${JSON.stringify(tenant)}`;
  throw placement?.kind === 'elsewhere'
    ? new QuittanceError(
        'LEDGER_MISCONFIGURED',
        `${subject} is not placed on the shard ${own.name}, which shardOf names.`,
      )
    : new QuittanceError('LEDGER_UNAVAILABLE', `${subject} is new, and too few shards answer to place it.`);
}

/** `undefined` from a shard that may not vote yet. */
async function vote({ name, db }: Shard, shard: string, hashes: readonly string[]): Promise<Ballot | undefined> {
  const s = db.schema.sql;
  const cast: Query = {
    text: `insert into ${s}.placements (tenant, shard, version)
           select distinct tenant, $2::text, 0 from unnest($1::uuid[]) tenant
           where exists (select from ${s}.shard where ready and name = $3) order by 1
           on conflict do nothing`,
    values: [hashes, shard, name],
  };
  const read: Query<PlacementRow> = {
    text: `select ${PLACEMENT_COLUMNS} from ${s}.placements p where p.tenant = any($1::uuid[])`,
    values: [hashes],
  };
  const [[membership], , rows] = await db.transact([membershipQuery(s, 'share'), cast, read]);
  if (!membership?.ready || !membership.members.some((each) => each.name === name && each.id === membership.id)) {
    return undefined;
  }
  return { voter: name, membership, rows: new Map(rows.map((row) => [row.tenant, row])) };
}

/**
 * Where a tenant is placed. If the shards that have not answered could change that, it gives a vote against the asker,
 * which is reason enough to tell a person, or else `undefined`.
 */
function count(tenant: string, asker: string, ballots: readonly Ballot[]): PlacementRow | undefined {
  const members = ballots[0]?.membership.members ?? [];
  const votes = ballots.flatMap(({ voter, rows }) => {
    const row = rows.get(tenant);
    return row ? { ...row, voter } : [];
  });
  const decided = lastDecided(votes);
  if (decided) return decided;
  const voters = (some: typeof votes): string[] => some.map(({ voter }) => voter);
  const winner = [...groupBy(votes, ({ shard }) => shard)].find(([, some]) => isMajority(voters(some), members));
  if (winner) return { tenant, shard: winner[0], version: 1 };
  if (votes.length > 0 && votes.length === members.length) return { tenant, shard: null, version: 1 };
  return votes.find(({ shard }) => shard !== asker);
}

/** Of the shards' rows for one tenant, the one that counts. None does while they are only votes. */
export function lastDecided(rows: readonly PlacementRow[]): PlacementRow | undefined {
  return rows.filter(({ version }) => version > 0).sort((a, b) => b.version - a.version)[0];
}

/** Gives those that are now placed here. None is if the members have changed, since the new ones may lack the votes. */
async function settle({ db }: Shard, won: readonly PlacementRow[], version: number): Promise<Set<string>> {
  const s = db.schema.sql;
  const read: Query<PlacementRow> = {
    text: `select ${PLACEMENT_COLUMNS} from ${s}.placements won where won.tenant = any($1::uuid[]) and ${isPlacedHere(s, 'won.tenant')}`,
    values: [won.map(({ tenant }) => tenant)],
  };
  const isCurrent = `exists (select from ${s}.shard where ready and version = ${version})`;
  const [, , rows] = await db.transact([membershipQuery(s, 'share'), writePlacements(s, won, isCurrent), read]);
  return new Set(rows.map(({ tenant }) => tenant));
}

/** Keeps the later version of each. Two that differ at one version leave the tenant with no place. */
export function writePlacements(s: string, rows: readonly PlacementRow[], condition = 'true'): Query {
  return {
    text: `
      insert into ${s}.placements as kept (tenant, shard, version)
      select distinct * from unnest($1::uuid[], $2::text[], $3::int[]) where ${condition} order by 1
      on conflict (tenant) do update
      set shard = case when excluded.version > kept.version then excluded.shard end, version = excluded.version
      where excluded.version > kept.version or excluded.version = kept.version and excluded.shard is distinct from kept.shard`,
    values: [rows.map(({ tenant }) => tenant), rows.map(({ shard }) => shard), rows.map(({ version }) => version)],
  };
}
