import pg from 'pg';
import { confirmed, createOutbox, createWorker, external, pending, skipped, transactional } from 'quittance';
import { kyselyDriver } from 'quittance/kysely';
import { pgliteLedger } from 'quittance/pglite';
import { postgresLedger, shardedLedger } from 'quittance/postgres';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { byInitial, byTenant, decision, Estate, INSERT, idsOf, Order, recordOrder } from './estate.ts';

test('embedded ledgers can be shards', async () => {
  const shards = { a: pgliteLedger(), b: pgliteLedger() };
  const ledger = shardedLedger({ shards, shardOf: byInitial });
  onTestFinished(() => ledger.close());
  for (const shard of Object.values(shards)) await shard.query('create table orders (id text)');
  await ledger.migrate();
  const broker = memoryBroker();
  const worker = createWorker({
    ledger,
    logger: false,
    consumers: [{ source: broker.source('q'), handler: recordOrder }],
  });
  await worker.start();
  for (const tenant of ['acme', 'bolt', 'acme']) broker.send('q', { id: tenant, tenant });
  await broker.drained('q');
  const ordersOn = async (name: 'a' | 'b') => (await shards[name].query('select id from orders')).rows;
  await expect.poll(() => Promise.all([ordersOn('a'), ordersOn('b')])).toEqual([[{ id: 'acme' }], [{ id: 'bolt' }]]);
  await worker.stop();
});

test('every kind of handler commits on its own shard, under one concurrency, and each shard is relayed', async () => {
  const estate = await Estate.open('ab');
  const running = { now: 0, most: 0 };
  const batches: string[][] = [];
  const handler = [
    transactional({
      workflow: 'orm',
      ...byTenant,
      driver: kyselyDriver<{ orders: { id: string } }>(),
      async run({ id }, { tx, outbox }) {
        running.most = Math.max(running.most, ++running.now);
        await tx
          .insertInto('orders')
          .values({ id: `orm ${id}` })
          .execute();
        await outbox.add('events', { body: id });
        running.now--;
      },
    }),
    transactional({
      workflow: 'writes',
      ...byTenant,
      writes: ({ id }) => [{ text: INSERT, values: [`writes ${id}`] }],
    }),
    transactional({
      workflow: 'batch',
      ...byTenant,
      async runBatch(members, { tx }) {
        batches.push(members.map(({ tenant }) => tenant));
        for (const { id } of members) await tx.query(INSERT, [`batch ${id}`]);
      },
    }),
  ];
  for (const id of idsOf('o', 20)) for (const tenant of ['acme', 'bolt']) estate.send(tenant, `${tenant} ${id}`);
  await estate.start({ handler, concurrency: 6, destinations: { events: estate.broker.publisher() } });
  await estate.settled();

  for (const tenant of ['acme', 'bolt']) {
    const expected = ['batch', 'orm', 'writes'].flatMap((kind) => idsOf(`${kind} ${tenant} o`, 20));
    expect((await estate.orders(byInitial(tenant))).sort()).toEqual(expected);
  }
  expect(batches.filter((tenants) => new Set(tenants).size > 1)).toEqual([]);
  expect(running.most).toBeLessThanOrEqual(6);
  await expect.poll(() => estate.broker.inspect('events').sent).toBe(40);
  const evidence = await estate.site('b').ledger.inspect({ workflow: 'orm', tenant: 'bolt', key: 'bolt o-000' });
  expect(evidence?.deliveries[0]?.scope).toMatchObject({
    ordered: false,
    ledger: expect.stringContaining('shard b: Postgres'),
  });
});

test('a dead letter with no tenant is kept at home, holds its key, and goes to its shard once it is read', async () => {
  const estate = await Estate.open('ab');
  const strict = transactional({
    workflow: 'record',
    ...byTenant,
    schema: Order.extend({ id: z.string().regex(/^good/) }),
    run: async ({ id }, { tx }) => void (await tx.query(INSERT, [id])),
  });
  const first = await estate.start({ handler: strict, holdFollowers: true });
  estate.send('bolt', ['odd', 'good-1', 'good-2'], 'customer');
  await estate.settled('a invalid', 'a follower', 'a follower');
  await first.stop();

  await estate.start({ holdFollowers: true });
  expect(await estate.site('a').ledger.redriveAll({ cause: 'invalid' }, decision)).toMatchObject({ done: 1 });
  await estate.settled();
  expect([await estate.orders('a'), await estate.orders('b')]).toEqual([[], ['odd', 'good-1', 'good-2']]);
});

test("with ackAfter: 'handoff', a message is stored on its own shard", async () => {
  const estate = await Estate.open('ab');
  await estate.start({ ackAfter: 'handoff' });
  estate.send('bolt', idsOf('o', 5), 'customer');
  await estate.settled();
  expect(await estate.orders('b')).toEqual(idsOf('o', 5));
  const used = `select last_value from pg_sequences where sequencename = 'custody_id_seq'`;
  expect(await estate.site('a').database.query(used)).toEqual([{ last_value: null }]);
});

test('a message near its delivery limit is stored unread, and runs on its shard', async () => {
  const estate = await Estate.open('ab', memoryBroker({ deliveryLimit: 3 }));
  estate.send('bolt', 'late');
  const { signal } = new AbortController();
  const subscription = await estate.broker.source('orders').open(signal, { leaseMs: 1_000 });
  const deliveries = await subscription.receive(1, signal);
  await subscription.settle(deliveries.map((delivery) => ({ action: 'release', delivery, delayMs: 0 })));
  await subscription.close();
  const causes: string[] = [];
  const ledger = estate.ledger();
  await ledger.migrate();
  const worker = createWorker({
    ledger,
    logger: false,
    consumers: [{ source: estate.broker.source('orders'), handler: recordOrder }],
  });
  worker.on('custody', ({ cause }) => causes.push(cause));
  onTestFinished(async () => void (await worker.stop()));
  await worker.start();
  await estate.settled();
  expect([causes, await estate.orders('b')]).toEqual([['near-limit'], ['late']]);
});

test('nothing runs of a list that spans shards, nor where shardOf fails, and each waits for a person', async () => {
  const estate = await Estate.open('ab');
  const audit = transactional({
    workflow: 'audit',
    schema: Order,
    key: ({ id }) => id,
    run: () => skipped('No need.'),
  });
  const shardOf = (tenant: string) => (tenant === 'throws' ? JSON.parse('{') : byInitial(tenant));
  const first = await estate.start({
    handler: [recordOrder, audit],
    ledger: estate.ledger(shardOf),
    deadLetter: 'broker',
    concurrency: 1,
  });
  for (const tenant of ['bolt', 'throws', 'zero', 'acme']) estate.send(tenant, tenant);
  await estate.settled('a wrong-shard', 'a wrong-shard', 'a wrong-shard');
  await first.stop();
  const { ledger } = estate.site('a');
  expect((await ledger.custody({ needsPerson: true })).map(({ reason }) => reason).sort()).toEqual([
    expect.stringContaining('on different shards (record on b, audit on a)'),
    'The shard of the tenant "zero" is "z", by shardOf. It must be one of: a, b.',
    expect.stringContaining('shardOf threw for the tenant "throws"'),
  ]);
  expect([await estate.orders('a'), await estate.orders('b')]).toEqual([['acme'], []]);

  await estate.start({ ledger: estate.ledger(() => 'b') });
  await ledger.redriveAll({}, decision);
  await estate.settled();
  expect((await estate.orders('b')).sort()).toEqual(['bolt', 'throws', 'zero']);
});

test('context.complete reaches its own shard, and fails the handler for another even if that is caught', async () => {
  const estate = await Estate.open('ab');
  const charge = external({ workflow: 'charge', ...byTenant, attempt: ({ id }) => pending(id, { within: '1h' }) });
  await estate.start({ handler: charge });
  estate.send('bolt', 'o-1');
  await estate.settled('b pending');
  const webhook = transactional({
    workflow: 'webhook',
    ...byTenant,
    retry: { attempts: 1 },
    async run({ id }, { tx, complete }) {
      await tx.query(INSERT, [id]);
      await complete({ workflow: 'charge', tenant: 'bolt', key: 'o-1' }, confirmed('ch_1')).catch((error) => {
        if (id !== 'caught') throw error;
      });
    },
  });
  await estate.start({ handler: webhook, source: estate.broker.source('hooks') });
  for (const id of ['thrown', 'caught']) estate.broker.send('hooks', { id, tenant: 'acme' });
  await estate.settled('a terminal-failure', 'a terminal-failure', 'b pending');
  const failed = await estate.site('a').ledger.inspect({ workflow: 'webhook', tenant: 'acme', key: 'thrown' });
  expect(failed?.reason).toContain('That is on the shard b, and this transaction on a');

  estate.broker.send('hooks', { id: 'own', tenant: 'bolt' });
  await estate.settled('a terminal-failure', 'a terminal-failure');
  expect([await estate.orders('a'), await estate.orders('b')]).toEqual([[], ['own']]);
});

test("the outbox outside handlers uses the schema of the client's shard", async () => {
  const estate = await Estate.open('ab');
  const on = (name: string) =>
    postgresLedger({ connectionString: estate.site(name).database.url, schema: `ledger_${name}` });
  const ledger = shardedLedger({ shards: { a: on('a'), b: on('b') }, shardOf: byInitial });
  onTestFinished(() => ledger.close());
  await ledger.migrate();
  const client = new pg.Client(estate.site('b').database.url);
  await client.connect();
  onTestFinished(() => client.end());
  await createOutbox({ ledger, destinations: ['events'] }).add(client, 'events', { body: 'hello' });
  await estate.start({ ledger, destinations: { events: estate.broker.publisher() } });
  await expect.poll(() => estate.broker.inspect('events').sent).toBe(1);
});

test('a deploy that gives a message a tenant on another shard does not repeat its call', async () => {
  const estate = await Estate.open('ab', memoryBroker({ lease: { kind: 'membership' } }));
  let calls = 0;
  const charge = (tenant?: (order: Order) => string) =>
    external({
      workflow: 'charge',
      schema: Order,
      key: ({ id }) => id,
      ...(tenant && { tenant }),
      attempt: () => confirmed(`ch_${++calls}`),
    });
  const send = (key: string, id: string) => estate.broker.send('orders', { id: key, tenant: 'bolt' }, { id });

  const untenanted = await estate.start({ handler: charge() });
  send('o-1', 'first');
  await estate.settled();
  await untenanted.stop();
  await estate.start({ handler: charge(({ tenant }) => tenant) });
  send('o-1', 'first');
  send('o-1', 'a new copy');
  send('o-2', 'other');
  await estate.settled('a unrouted', 'b retention-gap');
  expect(calls).toBe(2);
});
