import type { WorkerConfig } from '../config/worker.ts';
import { QuittanceError } from '../errors.ts';
import type { Outages } from '../ledger/availability.ts';
import { LedgerClient } from '../ledger/client.ts';
import type { Services } from '../ledger/services.ts';
import type { ShardClient } from '../ledger/shard-client.ts';
import { Shards } from '../ledger/shards.ts';
import { type Health, withShards } from '../observe/health.ts';
import { isSharded } from '../ports/ledger/sharding.ts';
import type { LedgerStore } from '../ports/ledger/store.ts';
import { openShard, openShards, openStore } from './open-ledger.ts';

/** One database of a worker's ledger. A plain ledger is a single one, with no `shard`. */
export interface Database {
  readonly ledger: LedgerClient;
  readonly shard: ShardClient | undefined;
  readonly availability: Outages;
}

export interface Introduction {
  /** Set for a shard that is away. It rejects if the worker stops first. */
  readonly later?: Promise<void>;
}

type Base = Pick<Services, 'runtime' | 'log' | 'events'>;

/** The databases of one worker's ledger. The worker starts, and goes on, for as long as any of them answers. */
export class Databases {
  readonly all: readonly Database[];
  readonly shards: Shards | undefined;
  /** For the scope label: what a commit survives. */
  readonly durability: string;
  /** Of the ledger as a whole, which is down when every database is. */
  readonly availability: Outages;
  readonly #config: WorkerConfig;

  private constructor(config: WorkerConfig, all: readonly Database[], shards: Shards | undefined, durability: string) {
    this.#config = config;
    this.all = all;
    this.shards = shards;
    this.durability = durability;
    this.availability = shards ? together(shards.all) : (all[0] as Database).availability;
  }

  static async open(config: WorkerConfig, base: Base): Promise<Databases> {
    const store = config.ledger['~store'];
    if (isSharded(store)) {
      const shards = new Shards(store.sharding, base);
      const durability = await openShards(config, store.sharding, shards);
      shards.watch();
      return new Databases(
        config,
        shards.all.map((shard) => ({ ledger: shard.ledger, shard, availability: together([shard]) })),
        shards,
        durability,
      );
    }
    const { durability, shard } = await openStore(config, store);
    if (shard !== undefined && config.consumers.length > 0) {
      throw new QuittanceError(
        'LEDGER_MISCONFIGURED',
        `The ledger's database is the shard ${shard} of a sharded ledger, and has the evidence of only some tenants. ` +
          'Give the worker the shardedLedger.',
      );
    }
    const ledger = new LedgerClient(store, base.runtime, base.log, base.events);
    return new Databases(
      config,
      [{ ledger, shard: undefined, availability: ledger.availability }],
      undefined,
      durability,
    );
  }

  /** The answers of those that are not away. Rejects if there is none. */
  async ask<Answer>(call: (store: LedgerStore) => Promise<Answer>): Promise<Answer[]> {
    const asked = this.all.map(async ({ ledger, shard }) => {
      if (!shard) return [await call(ledger.store)];
      return (await shard.ask(async () => [await ledger.write(call)])) ?? [];
    });
    const answers = (await Promise.all(asked)).flat(1) as Answer[];
    if (answers.length > 0) return answers;
    throw new QuittanceError(
      'LEDGER_UNAVAILABLE',
      `No shard answers. ${this.all[0]?.ledger.availability.reason ?? ''}`,
    );
  }

  /** The items of all their answers, each once. */
  async gather<Item>(call: (store: LedgerStore) => Promise<Item[]>): Promise<Item[]> {
    return [...new Set((await this.ask(call)).flat(1) as Item[])];
  }

  /** Has `tell` introduce the worker to a database, which gets no work before that. A shard that is away is not waited for. */
  async introduce(
    { ledger, shard }: Database,
    tell: (store: LedgerStore, isLate: boolean) => Promise<void>,
  ): Promise<Introduction> {
    if (!shard) return tell(ledger.store, false).then(() => ({}));
    const isLate = shard.away;
    const told = ledger.write(async (store) => {
      if (isLate) await openShard(this.#config, shard);
      await tell(store, isLate);
      return true;
    });
    if (await shard.ask(() => told)) return {};
    shard.setOpen(false);
    const later = told.then(() => shard.setOpen(true));
    // The start may fail, and then nobody waits for it.
    later.catch(() => {});
    return { later };
  }

  /** Adds what is known of each shard, if there are any. */
  describe(health: Health): Health {
    if (!this.shards) return health;
    const each = this.shards.all.map(({ name, away, ledger }) => ({
      name,
      up: !away,
      reason: ledger.availability.reason ?? (away ? 'It has not answered yet.' : undefined),
    }));
    return withShards(health, each, this.shards.problem);
  }

  /** Ends the repeats of every call, or only of those to a shard that is away. */
  close(which: 'all' | 'away' = 'all'): void {
    if (which === 'all') this.shards?.close();
    for (const { ledger, shard } of this.all) if (which === 'all' || shard?.away) ledger.availability.close();
  }
}

/** Shards as one ledger, which is down when each is away or has a call that goes unanswered. */
function together(shards: readonly ShardClient[]): Outages {
  const each = shards.map(({ ledger }) => ledger.availability);
  return {
    get down(): boolean {
      return shards.every(({ away, ledger }) => away || ledger.availability.down);
    },
    get downForMs(): number {
      return Math.min(...each.map(({ downForMs }) => downForMs));
    },
    get reason(): string | undefined {
      return this.down ? 'No shard answers.' : undefined;
    },
    onRecovery(listener): void {
      for (const shard of shards) shard.onBack(listener);
      for (const availability of each) availability.onRecovery(listener);
    },
  };
}
