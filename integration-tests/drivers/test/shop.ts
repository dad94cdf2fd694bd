import { randomUUID } from 'node:crypto';
import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { DataSource, EntitySchema } from 'typeorm';
import { onTestFinished } from 'vitest';
import { ledgerFor } from '../../ledger/subject.ts';
import { freshDatabase } from '../../servers/index.ts';

// No unique key, so a repeat would show.
export const TABLE = 'create table orders (id text not null, at timestamptz, facts jsonb, tags text[])';

export const Order = new EntitySchema({
  name: 'orders',
  columns: {
    id: { type: 'text', primary: true },
    at: { type: 'timestamptz', nullable: true },
    facts: { type: 'jsonb', nullable: true },
    tags: { type: 'text', array: true, nullable: true },
  },
});

export const dataSourceOf = (url?: string, options = {}) =>
  new DataSource({ type: 'postgres', url, entities: [Order], ...options });

export async function openShop(reach = async (database) => database.url) {
  const database = await freshDatabase();
  await database.query(TABLE);
  const connectionString = await reach(database);
  const ledger = ledgerFor({ connectionString });
  const broker = memoryBroker();
  const shop = {
    database,
    broker,
    rows: async () => (await database.query('select id from orders order by id')).map(({ id }) => id),
    entries: async () => (await database.query('select from quittance.outbox')).length,
    evidence: (key = 'a') => ledger.inspect({ workflow: 'w', key }),
    async start({ middleware, ...options }, queue = 'orders', kind = transactional) {
      const handler = kind({ workflow: 'w', key: ({ id }) => id, retry: { attempts: 1 }, ...options });
      const worker = createWorker({
        ledger,
        consumers: [{ source: broker.source(queue), handler }],
        middleware,
        destinations: { receipts: broker.publisher() },
        migrate: true,
        logger: false,
        shutdownGrace: '1s',
      });
      onTestFinished(() => worker.stop());
      await worker.start();
      return worker;
    },
    /** Runs one handler until these orders have been settled. */
    async handle(options, ids = ['a'], kind = transactional) {
      const queue = randomUUID();
      for (const id of ids) broker.send(queue, { id });
      const worker = await shop.start(options, queue, kind);
      await broker.drained(queue);
      // An ack is recorded only after the broker has it.
      await worker.stop();
    },
  };
  return shop;
}
