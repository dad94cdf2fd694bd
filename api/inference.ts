// What users' code is told without annotations. Only the type checker reads this.
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import type { Knex } from 'knex';
import { confirmed, external, reproducible, route, type Transaction, transactional, type Worker } from 'quittance';
import { drizzleDriver } from 'quittance/drizzle';
import { knexDriver } from 'quittance/knex';
import { kyselyDriver } from 'quittance/kysely';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

declare const worker: Worker;

const schema = z.object({ id: z.int().transform(String) });
const named = { workflow: 'w', key: (): string => 'k' };

transactional({ ...named, run: (payload) => expectTypeOf(payload).toBeUnknown() });
transactional({ ...named, schema, run: (order) => expectTypeOf(order).toEqualTypeOf<{ id: string }>() });
transactional({ ...named, run: (_, { tx }) => expectTypeOf(tx).toEqualTypeOf<Transaction>() });
transactional({ ...named, schema, runBatch: (orders) => expectTypeOf(orders).items.toEqualTypeOf<{ id: string }>() });

const orders = pgTable('orders', { id: text().notNull(), total: integer() });
const driver = drizzleDriver({ schema: { orders } });
type Row = { id: string; total: number | null };

transactional({
  ...named,
  driver,
  run: async (_, { tx }) => expectTypeOf(await tx.query.orders.findMany()).toEqualTypeOf<Row[]>(),
});
transactional({
  ...named,
  driver,
  runBatch: async (_, { tx }) => expectTypeOf(await tx.select().from(orders)).toEqualTypeOf<Row[]>(),
});
external({
  ...named,
  driver,
  attempt: () => confirmed('ch-1'),
  record: async (_, __, { tx }) => expectTypeOf(await tx.select().from(orders)).toEqualTypeOf<Row[]>(),
});
transactional({
  ...named,
  driver: kyselyDriver<{ orders: Row }>(),
  run: async (_, { tx }) => expectTypeOf(await tx.selectFrom('orders').selectAll().execute()).toEqualTypeOf<Row[]>(),
});
reproducible({
  ...named,
  driver: knexDriver(),
  run: () => 'reference',
  validate: () => true,
  record: (_, __, { tx }) => expectTypeOf(tx).toEqualTypeOf<Knex.Transaction>(),
});

route({
  schema: z.discriminatedUnion('type', [
    z.object({ type: z.literal('placed'), total: z.number() }),
    z.object({ type: z.literal('cancelled'), why: z.string() }),
  ]),
  by: 'type',
  to: {
    placed: (own) =>
      transactional({
        ...named,
        schema: own,
        run: (event) => expectTypeOf(event).toEqualTypeOf<{ type: 'placed'; total: number }>(),
      }),
  },
  otherwise: 'skip',
});

worker.on('custody', (event) => expectTypeOf(event.needsPerson).toBeBoolean());
