import { PrismaPg } from '@prisma/adapter-pg';
import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { jsonb, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import knex from 'knex';
import { CompiledQuery, Kysely, sql as kyselySql, PostgresDialect } from 'kysely';
import { confirmed, createOutbox, external, QuittanceError, transactional } from 'quittance';
import { drizzleDriver } from 'quittance/drizzle';
import { knexDriver } from 'quittance/knex';
import { kyselyDriver } from 'quittance/kysely';
import { prismaDriver } from 'quittance/prisma';
import { createHarness } from 'quittance/testing';
import { typeormDriver } from 'quittance/typeorm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { latch } from '../../packages/core/test/worker/shop.ts';
import { pgbouncerBefore } from '../ledger/pgbouncer.ts';
import { ledgerFor, userPool } from '../ledger/subject.ts';
import { generatePrismaClient } from './prisma/generate.ts';
import { dataSourceOf, Order, openShop, TABLE } from './test/shop.ts';

generatePrismaClient();
const { PrismaClient } = await import('./prisma/generated/client.ts');

const orders = pgTable('orders', {
  id: text(),
  at: timestamp({ withTimezone: true }),
  facts: jsonb(),
  tags: text().array(),
});

const LIBRARIES = {
  Drizzle: {
    driver: drizzleDriver({ schema: { orders } }),
    insert: (tx, ...rows) => tx.insert(orders).values(rows),
    find: (tx, id) => tx.query.orders.findFirst({ where: eq(orders.id, id) }),
    raw: async (tx, statement) => (await tx.execute(sql.raw(statement))).rows,
    nest: (tx, work) => tx.transaction(work),
  },
  Kysely: {
    driver: kyselyDriver(),
    insert: (tx, ...rows) => tx.insertInto('orders').values(rows).execute(),
    find: (tx, id) => tx.selectFrom('orders').selectAll().where('id', '=', id).executeTakeFirst(),
    raw: async (tx, statement) => (await kyselySql.raw(statement).execute(tx)).rows,
    async nest(tx, work) {
      const inner = await tx.savepoint('inner_work').execute();
      await work(inner).catch(async (error) => {
        await inner.rollbackToSavepoint('inner_work').execute();
        throw error;
      });
    },
  },
  Knex: {
    driver: knexDriver(),
    insert: (tx, ...rows) => tx('orders').insert(rows),
    find: (tx, id) => tx('orders').where({ id }).first(),
    raw: async (tx, statement) => (await tx.raw(statement)).rows,
    nest: (tx, work) => tx.transaction(work),
  },
  Prisma: {
    driver: prismaDriver((adapter) => new PrismaClient({ adapter })),
    insert: (tx, ...data) => tx.order.createMany({ data }),
    find: (tx, id) => tx.order.findUnique({ where: { id } }),
    raw: (tx, statement) => tx.$queryRawUnsafe(statement),
    nest: (tx, work) => tx.$transaction(work),
  },
  TypeORM: {
    driver: typeormDriver(dataSourceOf()),
    insert: (tx, ...rows) => tx.insert(Order, rows),
    find: (tx, id) => tx.findOneBy(Order, { id }),
    raw: (tx, statement) => tx.query(statement),
    nest: (tx, work) => tx.transaction(work),
  },
};

describe.each(Object.entries(LIBRARIES))('%s', (_, { driver, insert, find, raw, nest }) => {
  it('commits its rows, the outbox and the evidence in one transaction, once, through PgBouncer', async () => {
    const shop = await openShop(pgbouncerBefore);
    const ids = Array.from({ length: 20 }, (_, n) => `o-${n + 10}`);
    const seen = [];
    const run = async (order, { tx, outbox }) => {
      await insert(tx, order);
      await outbox.add('receipts', { body: order });
      seen.push((await find(tx, order.id))?.id);
    };
    await shop.handle({ driver, run }, [...ids, ...ids]);

    expect([await shop.rows(), seen.sort(), await shop.entries()]).toEqual([ids, ids, 20]);
    const together = 'select from orders o join quittance.operations e on e.key = o.id and e.effect_id = o.xmin::text';
    expect(await shop.database.query(together)).toHaveLength(20);
  });

  it('rolls its rows and the outbox back when the handler throws, or swallows an error', async () => {
    const shop = await openShop();
    const run = async (order, { tx, outbox }) => {
      await insert(tx, order);
      await outbox.add('receipts', { body: order });
      if (order.id === 'throws') throw new Error('No stock.');
      await raw(tx, 'select 1 / 0').catch(() => {});
    };
    await shop.handle({ driver, run }, ['throws', 'swallows']);

    expect([await shop.rows(), await shop.entries()]).toEqual([[], 0]);
    expect(await shop.evidence('throws')).toMatchObject({ state: 'terminal-failure', reason: 'No stock.' });
    expect(await shop.evidence('swallows')).toMatchObject({ state: 'terminal-failure', effect: undefined });
  });

  it("stores Postgres's reason for a failed statement, and none of its values", async () => {
    const shop = await openShop();
    await shop.database.query("alter table orders add constraint known_tags check (tags <@ '{gift}')");
    shop.broker.send('orders', { id: 'a', tags: ['zq7'] });
    await shop.start({ driver, run: (order, { tx }) => insert(tx, order) });
    await shop.broker.drained('orders');

    const { reason } = await shop.evidence();
    expect(reason).toContain('violates check constraint "known_tags"');
    expect(reason).not.toMatch(/zq7|redacted|params/);
  });

  it('commits nothing once its reservation has passed to another owner', async () => {
    const shop = await openShop();
    const [written, wake] = [latch(), latch()];
    const run = async (_, { tx, outbox, attemptNumber }) => {
      await insert(tx, { id: `attempt ${attemptNumber}` });
      await outbox.add('receipts', { body: attemptNumber });
      written.open();
      await wake.opened;
    };
    const handled = shop.handle({ driver, run, retry: { attempts: 2, delay: 1 }, lease: { duration: '10m' } });
    await written.opened;
    // A real takeover also ends the old owner's session. This one leaves the fence alone to stop it.
    await shop.database.query(
      'update quittance.operations set fence = fence + 1, owner = gen_random_uuid(), lease_expires_at = now()',
    );
    wake.open();
    await handled;

    expect([await shop.rows(), await shop.entries()]).toEqual([['attempt 2'], 1]);
  });

  it('undoes a nested transaction alone, and keeps one that succeeds only with the rest', async () => {
    const shop = await openShop();
    const run = async ({ id }, { tx }) => {
      await nest(tx, async (inner) => void (await insert(inner, { id: `${id} kept` })));
      await nest(tx, async (inner) => {
        await insert(inner, { id: `${id} undone` });
        await raw(inner, 'select 1 / 0');
      }).catch(() => {});
      await insert(tx, { id });
      if (id === 'b') throw new Error('No stock.');
    };
    await shop.handle({ driver, run }, ['a', 'b']);
    expect(await shop.rows()).toEqual(['a', 'a kept']);
  });

  it('runs at the isolation level that was chosen, and spends no attempt on a serialization failure', async () => {
    const shop = await openShop();
    let rival = "update orders set tags = '{rival}'";
    await shop.database.query("insert into orders (id) values ('stock')");
    const run = async (_, { tx }) => {
      const [{ level }] = await raw(tx, "select current_setting('transaction_isolation') as level");
      await shop.database.query(rival);
      rival = '';
      await raw(tx, `update orders set tags = tags || '{${level}}'`);
    };
    await shop.handle({ driver, run, isolationLevel: 'serializable' });

    expect(await shop.database.query('select tags from orders')).toEqual([{ tags: ['rival', 'serializable'] }]);
    expect(await shop.evidence()).toMatchObject({ state: 'acknowledged', attempts: 1, fence: 2 });
  });

  it('cannot be committed by the handler, or used after it', async () => {
    const shop = await openShop();
    let kept = null;
    const run = async (order, { tx }) => {
      kept = tx;
      await insert(tx, order);
      await (tx.commit ? Promise.resolve(tx.commit()).then((command) => command?.execute?.()) : raw(tx, 'commit'));
    };
    await shop.handle({ driver, run });

    expect(await shop.evidence()).toMatchObject({ state: 'terminal-failure' });
    await expect(async () => insert(kept, { id: 'late' })).rejects.toThrow();
    expect(await shop.rows()).toEqual([]);
  });

  it("is the tx of runBatch and of an outside call's record", async () => {
    const shop = await openShop();
    await shop.handle({ driver, runBatch: (batch, { tx }) => insert(tx, ...batch) }, ['a', 'b']);
    const record = (_, charge, { tx }) => insert(tx, { id: charge.id });
    await shop.handle({ driver, attempt: () => confirmed('charge'), record }, ['c'], external);
    expect(await shop.rows()).toEqual(['a', 'b', 'charge']);
  });

  it('reads back times, JSON and arrays alike on Postgres and in the harness', async () => {
    const row = { id: 'a', at: new Date('2025-03-01T12:00:00.123Z'), facts: { n: [1, 'é'] }, tags: ['x,"y', 'NULL'] };
    const read = [];
    const run = async (_, { tx }) => {
      await insert(tx, row);
      read.push(await find(tx, 'a'));
    };
    await (await openShop()).handle({ driver, run });
    const harness = await createHarness({
      handler: transactional({ workflow: 'w', key: () => 'a', driver, run }),
      setup: TABLE,
    });
    onTestFinished(() => harness.close());
    await harness.deliver({});
    expect(read).toEqual([row, row]);
  });

  it('commits all or nothing when the handler forgets to await', async () => {
    const shop = await openShop();
    const run = async (order, { tx }) => {
      await insert(tx, order);
      const lines = async () => {
        for (const id of ['b', 'c']) await insert(tx, { id });
      };
      lines().catch(() => {});
    };
    await shop.handle({ driver, run });
    expect(await shop.rows()).toEqual((await shop.evidence()).effect ? ['a', 'b', 'c'] : []);
  });

  it('commits all or nothing when the handler does not wait for writes that follow a cached lookup', async () => {
    const shop = await openShop();
    const cached = async (steps) => (steps === 0 ? undefined : cached(await (steps - 1)));
    const run = async (order, { tx }) => {
      await insert(tx, order);
      ['line 1', 'line 2'].forEach(async (id) => {
        await cached(20);
        await Promise.resolve(insert(tx, { id })).catch(() => {});
      });
    };
    await shop.handle({ driver, run });
    expect(await shop.rows()).toEqual((await shop.evidence()).effect ? ['a', 'line 1', 'line 2'] : []);
  });

  it('lets the worker see that no connection was to be had', async () => {
    const outage = new QuittanceError('LEDGER_UNAVAILABLE', 'Too many connections.');
    const tx = { query: () => Promise.reject(outage) };
    await expect(driver['~lend'](tx, async (own) => insert(own, { id: 'a' }))).rejects.toBe(outage);
  });

  it('fails a handler that wrote nothing through it', async () => {
    const shop = await openShop();
    await shop.handle({ driver, run: () => {} });
    expect(await shop.evidence()).toMatchObject({ state: 'terminal-failure', reason: expect.stringContaining('tx') });
  });
});

it('takes compiled Drizzle and Kysely queries from writes, and refuses one that was not compiled', async () => {
  const shop = await openShop();
  const kysely = new Kysely({ dialect: new PostgresDialect({ pool: null }) });
  const writes = ({ id }) => {
    const builder = drizzle
      .mock()
      .insert(orders)
      .values({ id: `${id} drizzle`, facts: { n: 1 } });
    const compiled = kysely
      .insertInto('orders')
      .values({ id: `${id} kysely`, facts: { n: 1 } })
      .compile();
    return [compiled, id === 'a' ? builder.toSQL() : builder];
  };
  await shop.handle({ writes }, ['a', 'b']);

  expect(await shop.database.query('select id, facts from orders order by id')).toEqual([
    { id: 'a drizzle', facts: { n: 1 } },
    { id: 'a kysely', facts: { n: 1 } },
  ]);
  expect((await shop.evidence('b')).reason).toContain('toSQL()');
});

it.each(
  Object.entries({
    async Drizzle(connectionString, work) {
      const client = await userPool({ connectionString }).connect();
      await drizzle(client)
        .transaction(() => work(client))
        .finally(() => client.release());
    },
    Kysely: (connectionString, work) =>
      new Kysely({ dialect: new PostgresDialect({ pool: userPool({ connectionString }) }) })
        .transaction()
        .execute((tx) => work({ query: (text, values) => tx.executeQuery(CompiledQuery.raw(text, values)) })),
    async Knex(connection, work) {
      const db = knex({ client: 'pg', connection });
      await db.transaction(async (tx) => work(await tx.client.acquireConnection())).finally(() => db.destroy());
    },
    async Prisma(connectionString, work) {
      const db = new PrismaClient({ adapter: new PrismaPg({ connectionString }) });
      await db
        .$transaction((tx) => work({ query: (text, values) => tx.$executeRawUnsafe(text, ...values) }))
        .finally(() => db.$disconnect());
    },
    async TypeORM(url, work) {
      const db = await dataSourceOf(url).initialize();
      await db.transaction(async (tx) => work(await tx.queryRunner.connect())).finally(() => db.destroy());
    },
  }),
)("adds to the outbox in a service's own transaction of %s, as the manual says", async (_, transact) => {
  const shop = await openShop();
  await shop.start({ run: () => {} });
  const outbox = createOutbox({
    ledger: ledgerFor({ connectionString: shop.database.url }),
    destinations: ['receipts'],
  });
  const add = (client, body) => outbox.add(client, 'receipts', { body, orderingKey: 'k' });
  const undone = transact(shop.database.url, (client) =>
    add(client, 'undone').then(() => Promise.reject(new Error('No.'))),
  );
  await expect(undone).rejects.toThrow('No.');
  await transact(shop.database.url, (client) => add(client, 'kept'));

  await expect.poll(() => shop.broker.inspect('receipts').ready).toBe(1);
  expect(await shop.entries()).toBe(1);
});
