import { ambientTransaction, confirmed, external } from 'quittance';
import { typeormDriver } from 'quittance/typeorm';
import { DataSource } from 'typeorm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { latch } from '../../packages/core/test/worker/shop.ts';
import { dataSourceOf, Order, openShop } from './test/shop.ts';

async function openService(options = {}) {
  const shop = await openShop();
  const db = await dataSourceOf(shop.database.url, options).initialize();
  onTestFinished(() => db.destroy());
  const ambient = { driver: typeormDriver(db), middleware: [ambientTransaction()] };
  return { shop, db, orders: db.getRepository(Order), ambient };
}

const FENCED = 'select o.id from orders o join quittance.operations e on e.effect_id = o.xmin::text';

describe.each(
  Object.entries({
    'a repository': ({ orders }, id) => orders.save({ id }),
    'a query builder': ({ db }, id) => db.createQueryBuilder().insert().into(Order).values({ id }).execute(),
    'dataSource.query': ({ db }, id) => db.query('insert into orders (id) values ($1)', [id]),
    'dataSource.transaction': ({ db }, id) => db.transaction((manager) => manager.insert(Order, { id })),
    async 'a query runner of its own'({ db }, id) {
      const runner = db.createQueryRunner();
      await runner.connect();
      await runner.startTransaction();
      await runner.manager.insert(Order, { id });
      await runner.commitTransaction();
      await runner.release();
    },
  }),
)('under ambientTransaction(), %s', (_, write) => {
  it('commits and rolls back with its own handler, among others that run at once', async () => {
    const service = await openService();
    const all = latch();
    const written = [];
    const run = async ({ id }) => {
      await write(service, id);
      if (written.push(id) === 3) all.open();
      await all.opened;
      if (id === 'b') throw new Error('No stock.');
    };
    await service.shop.handle({ ...service.ambient, run }, ['a', 'b', 'c']);
    expect(await service.shop.rows()).toEqual(['a', 'c']);
  });

  it('commits nothing once the reservation has passed to another owner', async () => {
    const service = await openService();
    const { shop, ambient } = service;
    const run = async (_, { attemptNumber }) => {
      await write(service, `attempt ${attemptNumber}`);
      if (attemptNumber > 1) return;
      await shop.database.query(
        'update quittance.operations set fence = fence + 1, owner = gen_random_uuid(), lease_expires_at = now()',
      );
    };
    await shop.handle({ ...ambient, run, retry: { attempts: 2, delay: 1 }, lease: { duration: '10m' } });
    expect(await shop.rows()).toEqual(['attempt 2']);
  });
});

it('leaves the DataSource its own connections outside a handler and in attempt', async () => {
  const { shop, orders, ambient } = await openService();
  await orders.insert({ id: 'outside' });
  const attempt = () => orders.insert({ id: 'attempt' }).then(() => confirmed('charge'));
  const record = () => orders.insert({ id: 'record' }).then(() => Promise.reject(new Error('No.')));
  await shop.handle({ ...ambient, attempt, record, retry: { attempts: 1, delay: 1 } }, ['a'], external);
  expect(await shop.rows()).toEqual(['attempt', 'outside']);
});

it('refuses a repository in a handler that lacks the driver', async () => {
  const { shop, orders, ambient } = await openService();
  await shop.handle({ middleware: ambient.middleware, run: (order) => orders.insert(order) });
  expect((await shop.evidence()).reason).toContain('driver: typeormDriver(dataSource)');
  expect(await shop.rows()).toEqual([]);
});

it('commits nothing if the handler leaves a transaction of its own open', async () => {
  const { shop, db, orders, ambient } = await openService();
  const run = async (order) => {
    const runner = db.createQueryRunner();
    await runner.startTransaction();
    await orders.insert(order);
    await runner.release();
  };
  await shop.handle({ ...ambient, run });
  expect([await shop.rows(), (await shop.evidence()).state]).toEqual([[], 'terminal-failure']);
});

it('undoes all of a nested transaction, with what it sends too late, and nothing else', async () => {
  const { shop, db, orders, ambient } = await openService();
  async function run(order) {
    await orders.insert(order);
    let ended = db.manager;
    async function failing(manager) {
      ended = manager;
      await manager.insert(Order, { id: 'debit' });
      await orders.find();
      throw new Error('No.');
    }
    await db.transaction(failing).catch(() => {});
    await ended.insert(Order, { id: 'credit' }).catch(() => {});
  }
  await shop.handle({ ...ambient, run });
  expect(await shop.database.query(FENCED)).toEqual([{ id: 'a' }]);
  expect(await shop.rows()).toEqual(['a']);
});

it('commits transactions that overlap, and a runner that checks whether its own is still open', async () => {
  const { shop, db, ambient } = await openService();
  async function run() {
    await Promise.all(['a', 'b'].map((id) => db.transaction((manager) => manager.insert(Order, { id }))));
    const runner = db.createQueryRunner();
    await runner.startTransaction();
    await runner.manager.save(Order, { id: 'c' });
    await runner.commitTransaction();
    if (runner.isTransactionActive) await runner.rollbackTransaction();
  }
  await shop.handle({ ...ambient, run });
  expect(await shop.rows()).toEqual(['a', 'b', 'c']);
});

it.for([
  ['the DataSource', (db) => db],
  ["a custom repository's manager", (db) => db.createEntityManager()],
  ['tx', (_, tx) => tx],
])('commits nothing if a transaction of %s has undone work that ran beside it', async ([, managerOf]) => {
  const { shop, db, orders, ambient } = await openService();
  const [begun, written] = [latch(), latch()];
  async function failing() {
    begun.open();
    await written.opened;
    throw new Error('No stock.');
  }
  const beside = (order) => begun.opened.then(() => orders.insert(order)).then(written.open);
  await shop.handle({
    ...ambient,
    run: (order, { tx }) => Promise.allSettled([managerOf(db, tx).transaction(failing), beside(order)]),
  });
  expect(await shop.evidence()).toMatchObject({
    effect: undefined,
    reason: expect.stringContaining('may have undone'),
  });
});

it('lets a query runner roll back its own work, and commits nothing if that undoes other work', async () => {
  const { shop, db, orders, ambient } = await openService();
  async function run({ id }) {
    await orders.insert({ id });
    const runner = db.createQueryRunner();
    await runner.startTransaction();
    await runner.manager.insert(Order, { id: `undone ${id}` });
    if (id === 'b') await orders.insert({ id: 'audit' });
    await runner.rollbackTransaction();
  }
  await shop.handle({ ...ambient, run }, ['a', 'b']);
  expect(await shop.rows()).toEqual(['a']);
});

it("uses neither the DataSource's isolationLevel nor its commit subscribers", async () => {
  const { shop, db, orders, ambient } = await openService({ isolationLevel: 'SERIALIZABLE' });
  const heard = [];
  db.subscribers.push({ afterInsert: () => heard.push('insert'), afterTransactionCommit: () => heard.push('commit') });
  const run = async () => {
    const [{ id }] = await db.query("select current_setting('transaction_isolation') as id");
    await orders.save({ id });
  };
  await shop.handle({ ...ambient, run });
  expect([await shop.database.query(FENCED), heard]).toEqual([[{ id: 'read committed' }], ['insert']]);
});

it('takes only a DataSource for Postgres', () => {
  for (const wrong of [undefined, DataSource, { options: { type: 'mysql' } }])
    expect(() => typeormDriver(wrong)).toThrow("whose type is 'postgres'");
});
