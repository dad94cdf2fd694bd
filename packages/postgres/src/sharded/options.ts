import { checkKeys, checkSyncFunction, invalidOption, kindOf, type Ledger, messageOf } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { DB, type PostgresStore } from '../store.ts';

const NAME = /^[\w-]{1,63}$/;

/** What `shardedLedger` takes. */
export interface ShardedLedgerOptions {
  /** A ledger for each database, beside its tenants' own tables. A database keeps its name for good. */
  readonly shards: Readonly<Record<string, Ledger>>;
  /** The name of a tenant's shard. It must give the same name on every worker, until you move the tenant. */
  readonly shardOf: (tenant: string) => string;
  /** The shard for handlers with no tenant, and for messages whose tenant cannot be read. Default: the first. */
  readonly home?: string | undefined;
}

export interface Shard {
  readonly name: string;
  readonly ledger: Ledger;
  readonly db: LedgerDb;
}

export interface Shards {
  /** The home shard comes first. */
  readonly all: readonly Shard[];
  readonly home: Shard;
  named(name: string): Shard | undefined;
  /** Where the deployed code puts a tenant. The empty string is no tenant. Throws if `shardOf` names no shard. */
  of(tenant: string): Shard;
}

export function resolveShards(options: ShardedLedgerOptions): Shards {
  checkKeys('shardedLedger', options, ['shards', 'shardOf', 'home']);
  const given = shardsIn(options.shards);
  const { shardOf } = options;
  checkSyncFunction('shardedLedger: shardOf', shardOf);
  const byName = new Map(given.map((shard) => [shard.name, shard]));
  const names = [...byName.keys()].join(', ');
  const home = options.home === undefined ? given[0] : byName.get(options.home);
  if (!home) throw invalidOption(`shardedLedger: home must be the name of one of the shards: ${names}.`);

  function of(tenant: string): Shard {
    let name: unknown;
    try {
      name = shardOf(tenant);
    } catch (error) {
      throw invalidOption(`shardOf threw for the tenant ${JSON.stringify(tenant)}: ${messageOf(error)}`);
    }
    const shard = byName.get(name as string);
    if (shard) return shard;
    // It must not end the process by rejecting unheard.
    if (name instanceof Promise) name.catch(() => {});
    const gave = typeof name === 'string' ? JSON.stringify(name) : kindOf(name);
    throw invalidOption(
      `The shard of the tenant ${JSON.stringify(tenant)} is ${gave}, by shardOf. It must be one of: ${names}.`,
    );
  }

  return {
    all: [home, ...given.filter((shard) => shard !== home)],
    home,
    named: (name) => byName.get(name),
    of: (tenant) => (tenant === '' ? home : of(tenant)),
  };
}

function shardsIn(option: ShardedLedgerOptions['shards']): Shard[] {
  const entries = option instanceof Object && !Array.isArray(option) ? Object.entries(option) : [];
  if (entries.length === 0) {
    throw invalidOption('shardedLedger: shards must map names to ledgers, as in { eu: postgresLedger(…), us: … }.');
  }
  return entries.map(([name, ledger]) => {
    if (!NAME.test(name)) {
      throw invalidOption(
        `shardedLedger: the shard name ${JSON.stringify(name)} must be 1 to 63 letters, digits, hyphens or underscores.`,
      );
    }
    const db = (ledger?.['~store'] as PostgresStore | undefined)?.[DB];
    if (!db) throw invalidOption(`shardedLedger: shards.${name} must be made by postgresLedger() or pgliteLedger().`);
    const [first] = entries.find(([, other]) => other === ledger) ?? [];
    if (first !== name) {
      throw invalidOption(`shardedLedger: the shards ${first} and ${name} are one ledger. Give it one name.`);
    }
    return { name, ledger, db };
  });
}
