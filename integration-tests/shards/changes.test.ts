import { confirmed, external, reproducible } from 'quittance';
import { postgresLedger, shardedLedger } from 'quittance/postgres';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished, test } from 'vitest';
import { plainRole } from '../ledger/subject.ts';
import { byInitial, byTenant, decision, Estate, INSERT, Order } from './estate.ts';

/** A provider that can neither be asked nor suppress a repeat. */
function provider(beforeAnswer: () => unknown = () => {}) {
  const calls: string[] = [];
  const charge = (tenant?: (order: Order) => string, workflow = 'charge') =>
    external({
      workflow,
      schema: Order,
      key: ({ id }) => id,
      ...(tenant && { tenant }),
      async attempt({ id }) {
        calls.push(id);
        await beforeAnswer();
        return confirmed(`ch_${calls.length}`);
      },
    });
  return { calls, charge };
}

test.for(['during', 'after'])(
  'a message that was set aside in its call is not called again when its tenant changes %s the outage',
  async (when) => {
    const estate = await Estate.open('abc');
    const { link } = estate.site('b');
    const { calls, charge } = provider(() => calls.length === 1 && link.refuse());
    const old = await estate.start({ handler: charge(() => 'bolt'), shutdownGrace: 0 });
    estate.send('any', 'o-1');
    await estate.settled('a shard-down');
    const stopped = old.stop();

    if (when === 'after') await estate.site('a').ledger.pause({ workflow: 'charge' }, decision);
    await estate.start({ handler: charge(() => 'cord') });
    if (when === 'during') {
      const waits =
        'select from quittance.custody where claimed_until is null and due_at > stored_at + interval $$3s$$';
      await expect.poll(async () => calls.length > 1 || (await estate.site('a').database.query(waits)).length).toBe(1);
    }
    await link.heal();
    await stopped;
    await estate.site('a').ledger.resume({ workflow: 'charge' }, decision);
    await expect.poll(async () => calls.length > 1 || (await estate.custody()).join() === 'b unrouted').toBe(true);
    expect(calls).toEqual(['o-1']);
  },
);

test.for([
  ['its shard is', 'b', ['o-2']],
  ['its shard and the next are', 'bc', []],
] as const)(
  'a message that the broker brings again is not called again when its tenant changes while %s down',
  async ([, down, others]) => {
    const estate = await Estate.open('abc', memoryBroker({ lease: { kind: 'membership' } }));
    const { calls, charge } = provider();
    const send = (id: string) => estate.broker.send('orders', { id, tenant: 'any' }, { id });
    const old = await estate.start({ handler: charge(({ id }) => (id === 'o-1' ? 'bolt' : 'acme')) });
    for (const id of ['o-0', 'o-1']) send(id);
    await estate.settled();
    await old.stop();
    calls.length = 0;

    for (const name of down) await estate.site(name).link.refuse();
    await estate.start({ handler: charge(() => 'acme') });
    for (const id of ['o-1', 'o-2']) send(id);
    await estate.broker.drained('orders');
    expect(calls).toEqual(others);
    for (const name of down) await estate.site(name).link.heal();
    await estate.settled('b unrouted');
    expect(calls).toEqual(['o-2']);
  },
);

test("a call's announcement is kept for its retention, and outlives the retirement of the shard that has it", async () => {
  const estate = await Estate.open('abc');
  const announced = async (name: string) =>
    (await estate.site(name).database.query('select from quittance.announced_calls')).length;
  const worker = await estate.start({ handler: provider().charge(() => 'bolt') });
  estate.send('any', ['o-1', 'o-2']);
  await estate.settled();
  await estate.site('c').database.query(`update quittance.announced_calls set retained_until = now()
                                         where hash = (select hash from quittance.announced_calls limit 1)`);
  estate.send('any', 'o-3');
  await estate.settled();
  await worker.stop();
  expect([await announced('a'), await announced('c')]).toEqual([0, 2]);
  await estate.ledger().retireShard({ shard: 'c' }, decision);
  expect(await announced('a')).toBe(2);
});

test('a worker that starts while the first shard is down knows of the code that ran only there', async () => {
  const estate = await Estate.open('abc');
  const { calls, charge } = provider();
  const plain = await estate.start({ ledger: estate.site('a').ledger, handler: charge() });
  estate.send('bolt', 'o-1');
  await estate.settled();
  await plain.stop();
  await estate.ledger().migrate();

  await estate.site('a').link.refuse();
  await estate.start({ handler: charge(byTenant.tenant) });
  estate.send('bolt', 'o-1');
  await estate.broker.drained('orders');
  await estate.site('a').link.heal();
  expect(calls).toEqual(['o-1']);
  await estate.settled('b retention-gap');
});

test('a redrive does not repeat a call that is in doubt on another shard, under a former tenant', async () => {
  const estate = await Estate.open('ab');
  const { calls, charge } = provider(() => Promise.reject(new Error('No reply.')));
  const first = await estate.start({ handler: charge() });
  estate.send('bolt', 'o-1');
  await estate.settled('a indeterminate');
  await first.stop();
  await estate.start({ handler: charge(byTenant.tenant) });
  estate.send('bolt', 'o-1');
  await estate.settled('a indeterminate', 'b retention-gap');

  const ledger = estate.ledger();
  const redriveGap = async () => {
    expect(await ledger.redriveAll({ cause: 'retention-gap' }, decision)).toMatchObject({ done: 1 });
    await expect
      .poll(async () => (await ledger.custody()).filter(({ dueAt }) => dueAt && dueAt <= new Date()))
      .toEqual([]);
  };
  await redriveGap();
  expect(calls).toEqual(['o-1']);
  expect(await ledger.custody({ cause: 'retention-gap' })).toMatchObject([
    { reason: expect.stringMatching(/charge "o-1",.*quittance move/) },
  ]);

  const former = { workflow: 'charge', key: 'o-1' };
  await ledger.resolve(former, { outcome: 'not-happened', ...decision });
  await expect.poll(async () => (await ledger.discardAll(former, decision)).done).toBe(1);
  await redriveGap();
  expect(calls).toEqual(['o-1', 'o-1']);
});

test('a pause holds on a shard that is added, when the shard that had it is down', async () => {
  const estate = await Estate.open('ab');
  await (await estate.start({ ledger: estate.site('a').ledger })).stop();
  await estate.site('a').ledger.pause({ workflow: 'record' }, decision);
  await estate.ledger().migrate();
  await estate.site('a').link.refuse();
  expect((await estate.start()).health().consumers).toMatchObject([{ state: 'paused' }]);
});

test('a key that was imported with no tenant is met on every shard, and on one that is added later', async () => {
  const estate = await Estate.open('abc');
  const two = estate.ledger(byInitial, { a: 'a', b: 'b' });
  await two.migrate();
  expect(await two.import({ workflow: 'record', keys: ['o-1'] }, decision)).toMatchObject({ matched: 1, done: 1 });
  await estate.start();
  for (const tenant of ['acme', 'bolt', 'cord']) estate.send(tenant, 'o-1');
  await estate.broker.drained('orders');
  expect(await estate.custody()).toEqual(['a retention-gap', 'b retention-gap', 'c retention-gap']);
});

test.for(['has lost commits', 'is lost for good'])(
  'a tenant whose old shard %s has no call repeated on its new one, where other tenants go on',
  async (what) => {
    const estate = await Estate.open('ab');
    const { calls, charge } = provider();
    const handler = charge(byTenant.tenant);
    const first = await estate.start({ handler });
    estate.send('acme', 'o-1');
    estate.send('bolt', 'o-0');
    await estate.settled();
    await first.stop();
    estate.send('acme', 'o-1');
    estate.send('bolt', 'o-2');

    const oldShardIsLost = what === 'is lost for good';
    const ledger = estate.ledger(() => 'b', oldShardIsLost ? { b: 'b' } : undefined);
    if (!oldShardIsLost) {
      await estate.site('a').database.query('delete from quittance.calls; delete from quittance.operations');
      await ledger.declareLoss({ shard: 'a', since: new Date(0), ...decision });
    }
    await ledger.placeTenant({ tenant: 'acme' }, { ...decision, oldShardIsLost });
    await estate.start({ ledger, handler });
    await estate.broker.drained('orders');
    expect(calls.sort()).toEqual(['o-0', 'o-1', 'o-2']);
    await estate.settled('b indeterminate');
  },
);

test('a call that a moved tenant made under a former workflow is not made again for a new copy', async () => {
  const estate = await Estate.open('ab');
  const { calls, charge } = provider();
  const first = await estate.start({ handler: charge(byTenant.tenant, 'former') });
  estate.send('acme', 'o-1');
  await estate.settled();
  await first.stop();
  const ledger = estate.ledger(() => 'b');
  await ledger.placeTenant({ tenant: 'acme' }, decision);
  await estate.start({ ledger, handler: charge(byTenant.tenant) });
  estate.send('acme', ['o-1', 'o-2']);
  await estate.broker.drained('orders');
  expect([calls, await estate.custody()]).toEqual([['o-1', 'o-2'], ['b retention-gap']]);
});

test("an older version of a moved tenant's output does not replace a newer one", async () => {
  const estate = await Estate.open('ab');
  const handler = reproducible({
    workflow: 'render',
    ...byTenant,
    output: { name: () => 'report', version: ({ id }) => Number(id) },
    run: ({ id }) => id,
    validate: () => true,
    record: async ({ id }, _, { tx }) => void (await tx.query(INSERT, [id])),
  });
  const first = await estate.start({ handler });
  estate.send('acme', '2');
  await estate.settled();
  await first.stop();
  // More than a page of others come before it.
  const others = `insert into quittance.outputs select 'render', 'acme', n, 1, 'ref' from generate_series(1, 5001) n`;
  await estate.site('a').database.query(others);
  const ledger = estate.ledger(() => 'b');
  await ledger.placeTenant({ tenant: 'acme' }, decision);
  await estate.start({ ledger, handler, concurrency: 1 });
  estate.send('acme', ['1', '3'], 'report');
  await estate.settled();
  expect(await estate.orders('b')).toEqual(['3']);
});

test('a misspelt tenant is not placed', async () => {
  const estate = await Estate.open('ab');
  await expect(estate.ledger().placeTenant({ tenant: 'acne' }, decision)).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

test('a worker that may not change the schema says how to join the shards, and runs once that is done', async () => {
  const estate = await Estate.open('ab');
  const on = async (name: string) => {
    const { database } = estate.site(name);
    const { name: role, url } = await plainRole(database);
    await database.query(`grant usage on schema quittance to ${role}; grant usage on orders_position_seq to ${role};
                          grant select, insert, update, delete on all tables in schema quittance, public to ${role}`);
    return postgresLedger({ connectionString: url });
  };
  const ledger = shardedLedger({ shards: { a: await on('a'), b: await on('b') }, shardOf: byInitial });
  onTestFinished(() => ledger.close());
  await expect(estate.start({ ledger })).rejects.toThrow('quittance migrate --worker <file>');

  await estate.ledger().migrate();
  await estate.start({ ledger });
  estate.send('bolt', 'o-1');
  await estate.settled();
  expect(await estate.orders('b')).toEqual(['o-1']);
});
