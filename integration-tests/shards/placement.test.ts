import { createOutbox, retryLater, transactional } from 'quittance';
import { postgresLedger, shardedLedger } from 'quittance/postgres';
import { expect, test } from 'vitest';
import { bystander } from '../ledger/subject.ts';
import { byInitial, byTenant, decision, Estate, idsOf, recordOrder } from './estate.ts';

test('options are checked at once', () => {
  const ledger = postgresLedger({ connectionString: 'postgres://127.0.0.1/unused' });
  const make = (options: object) => () => shardedLedger({ shards: { a: ledger }, shardOf: byInitial, ...options });
  expect(make({ shards: {} })).toThrow('shards must map names to ledgers');
  expect(make({ shards: { 'a b': ledger } })).toThrow('the shard name "a b"');
  expect(make({ shards: { a: ledger, b: ledger } })).toThrow('a and b are one ledger');
  expect(make({ shards: { a: make({})() } })).toThrow('shards.a must be made by postgresLedger()');
  expect(make({ shardOf: async () => 'a' })).toThrow('shardOf must return its result at once');
  expect(make({ home: 'b' })).toThrow('home must be the name of one of the shards: a.');
});

test('a tenant whose shard changes is refused, also while its old shard is down, until a person places it', async () => {
  const estate = await Estate.open('abc');
  const first = await estate.start();
  estate.send('acme', 'old');
  await estate.settled();
  await first.stop();

  await estate.site('a').link.refuse();
  const ledger = estate.ledger(() => 'b');
  await estate.start({ ledger });
  estate.send('acme', ['old', 'new']);
  await estate.settled('b wrong-shard', 'b wrong-shard');
  expect(await estate.site('b').ledger.custody({ needsPerson: true })).toMatchObject(
    Array(2).fill({ reason: 'The tenant "acme" is placed on the shard a, but shardOf gives b.' }),
  );
  await expect(ledger.placeTenant({ tenant: 'acme' }, decision)).rejects.toThrow('Shard a: The ledger is unavailable');
  expect(await estate.orders('b')).toEqual([]);

  await estate.site('a').link.heal();
  expect(await ledger.placeTenant({ tenant: 'acme' }, decision)).toBe(true);
  expect(await ledger.placeTenant({ tenant: 'acme' }, decision)).toBe(false);
  await estate.settled('b retention-gap');
  expect(await estate.orders('b')).toEqual(['new']);
  expect(await estate.site('b').ledger.actions()).toMatchObject([
    { action: 'place', terms: { fromShard: 'a', toShard: 'b' } },
  ]);
});

test('a tenant with open work is not moved, and goes on where it is', async () => {
  const estate = await Estate.open('ab');
  const later = transactional({ workflow: 'later', ...byTenant, run: () => retryLater('1h', { reason: 'Not yet.' }) });
  await estate.start({ handler: [recordOrder, later] });
  estate.send('acme', 'o-1');
  await estate.settled('a retry');
  await expect(estate.ledger(() => 'b').placeTenant({ tenant: 'acme' }, decision)).rejects.toMatchObject({
    code: 'OPEN_WORK',
  });
  estate.send('acme', 'o-2');
  await estate.settled('a retry', 'a retry');
  expect(await estate.orders('a')).toEqual(['o-1', 'o-2']);
});

test('two deploys that disagree never run one tenant on two shards', async () => {
  const estate = await Estate.open('abc');
  await Promise.all(
    ['a', 'b'].map((name) => estate.start({ ledger: estate.ledger(() => name), source: estate.broker.source(name) })),
  );
  const tenants = idsOf('t', 30);
  for (const tenant of tenants) {
    for (const queue of ['a', 'b']) estate.broker.send(queue, { id: tenant, tenant });
    await Promise.all(['a', 'b'].map((queue) => estate.broker.drained(queue)));
  }
  await expect
    .poll(async () => (await estate.custody()).map((row) => row.slice(2)))
    .toEqual(tenants.map(() => 'wrong-shard'));
  expect([...(await estate.orders('a')), ...(await estate.orders('b'))].sort()).toEqual(tenants);
});

test('a plain ledger that becomes a shard keeps its tenants, pruned ones too, and takes no other', async () => {
  const estate = await Estate.open('ab');
  const { ledger: plain, database } = estate.site('a');
  const old = await estate.start({ ledger: plain, shutdownGrace: 0 });
  estate.send('bolt', 'kept');
  estate.send('bygone', 'pruned');
  await estate.settled();
  await expect.poll(() => plain.list({ state: 'acknowledged' })).toHaveLength(2);
  await database.query(`update quittance.operations set retained_until = now(), retention_ms = 0 where key = 'pruned'`);
  await expect.poll(() => plain.prune().then(() => plain.list())).toHaveLength(1);

  await estate.ledger().migrate();
  estate.send('bolt', 'still here');
  estate.send('brand-new', 'new');
  await expect.poll(() => old.health().problems.join()).toContain('the tenant is not placed on it');
  await expect.poll(() => estate.orders('a')).toHaveLength(3);
  await old.stop();
  await expect(estate.start({ ledger: plain })).rejects.toThrow('is the shard a of a sharded ledger');

  await estate.start();
  estate.send('bolt', 'kept');
  await estate.settled('b wrong-shard');
  estate.send('bygone', 'pruned');
  await estate.settled('b wrong-shard', 'b retention-gap');
  expect(await estate.orders('b')).toEqual(['new']);
});

test('a database that is not what its name was is refused at the start', async () => {
  const estate = await Estate.open('abc');
  const start = (databases: Record<string, string>) => estate.start({ ledger: estate.ledger(byInitial, databases) });
  await expect(start({ a: 'a', b: 'a' })).rejects.toThrow('The shards a and b are one database');
  await (await start({ a: 'a', b: 'b' })).stop();
  await expect(start({ a: 'b', b: 'a' })).rejects.toThrow(
    /The database of the shard (a is the shard b|b is the shard a)/,
  );
  await expect(start({ a: 'a', c: 'b' })).rejects.toThrow('The database of the shard c is the shard b');
  await expect(start({ a: 'a', b: 'c' })).rejects.toThrow(
    'The database of the shard b is not the one that has had that name',
  );
});

test('added shards know every tenant, and a shard is retired only once it has none', async () => {
  const estate = await Estate.open('abc');
  const first = await estate.start({ ledger: estate.ledger(byInitial, { a: 'a' }) });
  estate.send('acme', 'o-1');
  await estate.settled();
  await first.stop();
  const all = estate.ledger(() => 'c');
  await Promise.all([all.migrate(), estate.ledger().migrate()]);

  const without = estate.ledger(() => 'c', { b: 'b', c: 'c' });
  await estate.start({ ledger: without });
  estate.send('acme', 'o-2');
  await estate.settled('c wrong-shard');
  await expect(all.retireShard({ shard: 'a' }, decision)).rejects.toThrow('tenants are placed on it');
  await expect(without.placeTenant({ tenant: 'acme' }, decision)).rejects.toThrow('its keys are on a, which is not in');
  await all.placeTenant({ tenant: 'acme' }, decision);
  await expect(without.retireShard({ shard: 'a' }, decision)).rejects.toThrow('is not in `shards`');
  expect([await all.retireShard({ shard: 'a' }, decision), await all.retireShard({ shard: 'a' }, decision)]).toEqual([
    true,
    false,
  ]);
  estate.send('new', 'o-3');
  await estate.settled();
  expect((await estate.orders('c')).sort()).toEqual(['o-2', 'o-3']);
});

test("a shard with no tenant is not retired while it has a worker, another shard's message or something to publish", async () => {
  const estate = await Estate.open('abc');
  const ledger = estate.ledger();
  const retire = () => ledger.retireShard({ shard: 'a' }, decision);
  const first = await estate.start();
  await estate.site('b').link.refuse();
  estate.send('bolt', 'o-1');
  await estate.settled('a shard-down');
  await first.stop();
  await estate.site('b').link.heal();
  await expect(retire()).rejects.toMatchObject({ code: 'OPEN_WORK', message: expect.stringContaining('custody') });

  const client = await bystander(estate.site('a').database, 'select');
  await createOutbox({ ledger, destinations: ['events'] }).add(client, 'events', { body: 'hello' });
  await client.query('commit');
  const second = await estate.start();
  await estate.settled();
  await second.stop();
  await expect(retire()).rejects.toThrow('outbox');

  const third = await estate.start({ destinations: { events: estate.broker.publisher() } });
  await expect.poll(() => estate.broker.inspect('events').sent).toBe(1);
  await expect.poll(() => retire().catch(String)).toContain('a worker still uses it');
  await third.stop();
  expect([await retire(), await estate.orders('b')]).toEqual([true, ['o-1']]);
});

test('the tenants of a shard that is lost for good go on elsewhere, on the word of a person', async () => {
  const estate = await Estate.open('abc');
  const first = await estate.start({ ledger: estate.ledger(byInitial, { a: 'a', b: 'b' }) });
  estate.send('acme', 'o-1');
  await estate.settled();
  await first.stop();

  const left = estate.ledger(() => 'b', { b: 'b' });
  await expect(estate.ledger(byInitial, { b: 'b', c: 'c' }).migrate()).rejects.toThrow('while `shards` lacks a');
  await left.placeTenant({ tenant: 'acme' }, { ...decision, oldShardIsLost: true });
  await left.retireShard({ shard: 'a' }, { ...decision, shardIsLost: true });
  await estate.start({ ledger: estate.site('b').ledger });
  estate.send('acme', 'o-2');
  estate.send('new', 'o-3');
  await estate.settled();
  expect((await estate.orders('b')).sort()).toEqual(['o-2', 'o-3']);
});
