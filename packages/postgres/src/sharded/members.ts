import { QuittanceError } from '@quittance/core';
import type { Query } from '../database/ledger-db.ts';
import type { Shard } from './options.ts';

export interface Member {
  readonly name: string;
  readonly id: string;
}

/** What one database knows of the sharded ledger that it belongs to. */
export interface Membership {
  /** Its own. */
  readonly id: string;
  /** In the order in which they joined. Empty until it has joined. */
  readonly members: readonly Member[];
  /** Rises with each change of the members. */
  readonly version: number;
  /** Whether it has every placement from before that change, and so may vote. */
  readonly ready: boolean;
  /** Whether each tenant that has work here is among the placements. */
  readonly surveyed: boolean;
}

/** It has no row for a plain ledger. With `share`, the members cannot change before the commit. */
export function membershipQuery(s: string, lock?: 'share'): Query<Membership> {
  return {
    text: `select id::text, to_json(members) as members, version, ready, surveyed from ${s}.shard ${lock ? 'for share' : ''}`,
    values: [],
  };
}

export function misconfigured(message: string): QuittanceError {
  return new QuittanceError('LEDGER_MISCONFIGURED', message);
}

/** Rejects unless the shard answers, and its database has had no other name. */
export async function checkShard({ name, db }: Shard, limit?: { deadlineMs: number }): Promise<Membership | undefined> {
  const [[own]] = await db.transact([membershipQuery(db.schema.sql)], { pool: 'renewals', ...limit });
  if (own) checkName(name, own.id, own.members);
  return own;
}

/** Throws if the members have this database under another name, or another database under this name. */
export function checkName(name: string, id: string, members: readonly Member[]): void {
  const known = members.find((member) => member.id === id);
  if (known && known.name !== name) {
    throw misconfigured(
      `The database of the shard ${name} is the shard ${known.name}, or a copy of it. A database keeps its name, so ` +
        "correct `shards`. To make a new shard from a copy, first drop the ledger's schema in the copy.",
    );
  }
  if (!known && members.some((member) => member.name === name)) {
    throw misconfigured(
      `The database of the shard ${name} is not the one that has had that name, so it lacks its tenants' evidence. ` +
        'Correct its address, or restore it. If it is lost for good, give the new database a new name.',
    );
  }
}

/** Whether these shards can speak for all. Of two halves, the one with the first member can. */
export function isMajority(names: readonly string[], members: readonly Member[]): boolean {
  const count = members.filter(({ name }) => names.includes(name)).length;
  return 2 * count > members.length || (2 * count === members.length && names.includes(members[0]?.name ?? ''));
}

/** The membership that has seen the most changes. */
export function latestOf(memberships: readonly Membership[]): Pick<Membership, 'members' | 'version'> {
  return memberships.reduce<Pick<Membership, 'members' | 'version'>>(
    (latest, each) => (each.version > latest.version ? each : latest),
    { members: [], version: 0 },
  );
}
