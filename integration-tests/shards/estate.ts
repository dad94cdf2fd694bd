import {
  type ConsumerOptions,
  createWorker,
  type Ledger,
  transactional,
  type Worker,
  type WorkerOptions,
} from 'quittance';
import { postgresLedger, type ShardedLedger, shardedLedger } from 'quittance/postgres';
import { type MemoryBroker, memoryBroker } from 'quittance/testing';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { type FaultProxy, faultProxy } from '../faults/fault-proxy.ts';
import { type Database, freshDatabase } from '../servers/index.ts';

export const Order = z.object({ id: z.string(), tenant: z.string() });
export type Order = z.infer<typeof Order>;

export const INSERT = 'insert into orders (id) values ($1)';
export const byTenant = {
  schema: Order,
  key: (order: Order): string => order.id,
  tenant: (order: Order): string => order.tenant,
};
export const decision = { by: 'ada', reason: 'It is in the test.' };

export const recordOrder = transactional({
  workflow: 'record',
  ...byTenant,
  run: async ({ id }, { tx }): Promise<void> => void (await tx.query(INSERT, [id])),
});

/** A tenant's name begins with that of its shard. */
export function byInitial(tenant: string): string {
  return tenant.charAt(0);
}

interface Site {
  readonly database: Database;
  readonly link: FaultProxy;
  /** A plain ledger that does not go through the link. */
  readonly ledger: Ledger;
}

type Start = Partial<ConsumerOptions> &
  Pick<WorkerOptions, 'destinations' | 'shutdownGrace'> & { readonly ledger?: Ledger };

/** Some databases, each behind a link that can fail, and a broker. Their table of orders has no unique key. */
export class Estate {
  readonly broker: MemoryBroker;
  readonly #sites: ReadonlyMap<string, Site>;

  /** Each letter of `names` is a database. */
  static async open(names: string, broker: MemoryBroker = memoryBroker()): Promise<Estate> {
    const sites = [...names].map(async (name): Promise<[string, Site]> => {
      const database = await freshDatabase();
      await database.query(
        'create table orders (position serial, id text not null, xid xid8 default pg_current_xact_id())',
      );
      const ledger = postgresLedger({ connectionString: database.url });
      onTestFinished(() => ledger.close());
      await ledger.migrate();
      return [name, { database, ledger, link: await faultProxy(database) }];
    });
    return new Estate(new Map(await Promise.all(sites)), broker);
  }

  private constructor(sites: ReadonlyMap<string, Site>, broker: MemoryBroker) {
    this.#sites = sites;
    this.broker = broker;
  }

  site(name: string): Site {
    return this.#sites.get(name) as Site;
  }

  /** `databases` gives the database of each shard's name. By default every database is a shard of its own name. */
  ledger(shardOf: (tenant: string) => string = byInitial, databases?: Record<string, string>): ShardedLedger {
    const names = databases ? Object.entries(databases) : [...this.#sites.keys()].map((name) => [name, name] as const);
    const shards = names.map(([name, site]) => [name, postgresLedger({ connectionString: this.site(site).link.url })]);
    const ledger = shardedLedger({ shards: Object.fromEntries(shards), shardOf });
    onTestFinished(async () => {
      for (const { link } of this.#sites.values()) await link.heal();
      await ledger.close();
    });
    return ledger;
  }

  async start({ ledger = this.ledger(), destinations, shutdownGrace, ...consumer }: Start = {}): Promise<Worker> {
    const consumers = [{ source: this.broker.source('orders'), handler: recordOrder, ...consumer }];
    const worker = createWorker({ ledger, consumers, destinations, shutdownGrace, logger: false });
    onTestFinished(async () => void (await worker.stop()));
    await worker.start();
    return worker;
  }

  send(tenant: string, ids: string | readonly string[], orderingKey?: string): void {
    for (const id of [ids].flat()) this.broker.send('orders', { id, tenant }, { orderingKey });
  }

  /** In the order that they were written. */
  async orders(name: string): Promise<string[]> {
    const rows = await this.site(name).database.query<{ id: string }>('select id from orders order by position');
    return rows.map(({ id }) => id);
  }

  /** Of every database, as `<database> <cause>`. */
  async custody(): Promise<string[]> {
    const each = [...this.#sites].map(async ([name, { ledger }]) =>
      (await ledger.custody({ limit: 1_000 })).map(({ cause }) => `${name} ${cause}`),
    );
    return (await Promise.all(each)).flat();
  }

  /** Waits until the broker has nothing, and custody only this. */
  async settled(...custody: string[]): Promise<void> {
    await this.broker.drained('orders');
    await expect.poll(() => this.custody(), { interval: 100 }).toEqual(custody);
  }
}

export function idsOf(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${String(index).padStart(3, '0')}`);
}
