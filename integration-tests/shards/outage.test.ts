import { confirmed, external, transactional } from 'quittance';
import { httpSource } from 'quittance/http';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished, test } from 'vitest';
import { listen, post } from '../http/endpoint.ts';
import { freePort } from '../servers/free-port.ts';
import { byTenant, decision, Estate, INSERT, idsOf } from './estate.ts';

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

test.for([
  ['refuse', 'a', { deliveryLimit: 5 }],
  ['silence', 'b', { lease: { kind: 'membership' }, maxReleaseDelayMs: 0 }],
] as const)(
  'a shard that fails (%s) with every slot in hand holds up only its own tenants',
  async ([fault, down, options]) => {
    const estate = await Estate.open('abc', memoryBroker(options));
    const { open, opened } = gate();
    let waiting = 0;
    const handler = transactional({
      workflow: 'record',
      ...byTenant,
      retry: { attempts: 1 },
      async run({ id }, { tx }) {
        waiting++;
        await opened;
        await tx.query(INSERT, [id]);
      },
    });
    const worker = await estate.start({ handler, concurrency: 3, buffer: { messages: 10 } });
    estate.send(`${down}-tenant`, idsOf('loose', 30));
    estate.send(`${down}-tenant`, idsOf('ordered', 10), 'customer');
    await expect.poll(() => waiting).toBe(3);
    await estate.site(down).link[fault]();
    open();

    estate.send('c-is-new', idsOf('other', 20));
    await estate.broker.drained('orders');
    expect((await estate.orders('c')).sort()).toEqual(idsOf('other', 20));
    expect(estate.broker.inspect('orders')).toMatchObject({ deliveries: 60, releases: 0, deadLettered: [] });
    const { ready, problems, shards } = worker.health();
    expect({ ready, problems }).toEqual({
      ready: true,
      problems: [expect.stringContaining(`The shard ${down} is down.`)],
    });
    expect(shards?.filter(({ up }) => !up)).toMatchObject([{ name: down }]);

    // These come while the earlier ones of their key are still on another shard.
    worker.on('ledger-up', () => estate.send(`${down}-tenant`, idsOf('ordered', 20).slice(10), 'customer'));
    await estate.site(down).link.heal();
    await expect.poll(() => estate.orders(down)).toHaveLength(50);
    await estate.settled();
    const orders = await estate.orders(down);
    expect(orders.filter((id) => id.startsWith('ordered'))).toEqual(idsOf('ordered', 20));
    expect(orders.sort()).toEqual([...idsOf('loose', 30), ...idsOf('ordered', 20)]);
    expect(worker.health()).toMatchObject({ ready: true, problems: [] });
  },
);

test('an answer that comes during the outage is kept, and its call is not repeated', async () => {
  const estate = await Estate.open('abc');
  const { open, opened } = gate();
  const calls: string[] = [];
  const handler = external({
    workflow: 'charge',
    ...byTenant,
    async attempt({ id, tenant }) {
      calls.push(id);
      if (tenant === 'bolt') await opened;
      return confirmed(`ch_${id}`);
    },
    record: async ({ id }, _, { tx }) => void (await tx.query(INSERT, [id])),
  });
  await estate.start({ handler, concurrency: 1 });
  estate.send('bolt', 'slow');
  await expect.poll(() => calls).toEqual(['slow']);
  await estate.site('b').link.refuse();
  open();
  estate.send('acme', 'other');
  await estate.settled('a shard-down');
  await estate.site('b').link.heal();
  await estate.settled();
  expect([calls, await estate.orders('b')]).toEqual([['slow', 'other'], ['slow']]);
});

test('a worker starts and stops while a shard is silent, and takes that shard up when it answers', async () => {
  const estate = await Estate.open('abc');
  await estate.ledger().migrate();
  estate.site('a').link.silence();
  const [first, second] = await Promise.all([estate.start({ shutdownGrace: '1h' }), estate.start()]);
  estate.send('acme', 'waits');
  estate.send('cord', 'runs');
  await estate.settled('b shard-down');
  expect(await estate.orders('c')).toEqual(['runs']);
  expect(await first.stop()).toEqual({ aborted: 0, unsettled: 0, inCustody: 1 });

  await estate.site('a').link.heal();
  await estate.settled();
  expect(await estate.orders('a')).toEqual(['waits']);
  const { workers } = await estate.site('a').ledger.status();
  expect([workers.length, second.health().problems]).toEqual([1, []]);
});

test('without a majority, known tenants go on and new ones wait', async () => {
  const estate = await Estate.open('ab');
  const first = await estate.start();
  estate.send('bolt', 'o-1');
  await estate.settled();
  await first.stop();
  await estate.site('a').link.refuse();
  await estate.start();
  estate.send('bolt', 'o-2');
  estate.send('brand-new', 'o-3');
  await estate.settled('b shard-down');
  expect(await estate.orders('b')).toEqual(['o-1', 'o-2']);
  await estate.site('a').link.heal();
  await estate.settled();
  expect(await estate.orders('b')).toEqual(['o-1', 'o-2', 'o-3']);
});

test('a worker does not start with no shard, and obeys a pause or hears of a loss on any', async () => {
  const estate = await Estate.open('ab');
  await (await estate.start()).stop();
  await estate.site('b').ledger.pause({ workflow: 'record' }, decision);
  await estate.site('b').database.query('update quittance.lineage set timeline = timeline');
  expect((await estate.start()).health().consumers).toMatchObject([{ state: 'paused' }]);
  expect([await estate.site('a').ledger.incidents(), await estate.site('b').ledger.incidents()]).toMatchObject([
    [],
    [{ cause: 'lost-commits' }],
  ]);
  for (const name of 'ab') await estate.site(name).link.refuse();
  await expect(estate.start()).rejects.toMatchObject({ code: 'LEDGER_UNAVAILABLE' });
});

test('a sender whose shard is down gets its 2xx from custody on another', async () => {
  const estate = await Estate.open('abc');
  const source = httpSource({ name: 'orders', verify: 'none', respondWithin: '1m' });
  const endpoint = await listen(source.handle, await freePort());
  onTestFinished(() => endpoint.close());
  await estate.start({ source });
  await estate.site('a').link.refuse();
  expect((await post(endpoint.url, { id: 'o-1', tenant: 'acme' }, {})).status).toBe(200);
  await estate.settled('b shard-down');
  await estate.site('a').link.heal();
  await estate.settled();
  expect(await estate.orders('a')).toEqual(['o-1']);
});

test('a statement that one shard refuses keeps its message in custody there, and is no outage', async () => {
  const estate = await Estate.open('ab');
  await estate.site('a').database.query(`alter table quittance.operations add check (key <> 'bad')`);
  const ledger = estate.ledger();
  const handler = transactional({
    workflow: 'record',
    ...byTenant,
    lease: { cap: '2s' },
    run: async ({ id }, { tx }) => void (await tx.query(INSERT, [id])),
  });
  await estate.start({ ledger, handler });
  estate.send('a-tenant', ['bad', 'good']);
  estate.send('b-tenant', 'other');
  await estate.settled('a retry');
  expect([await estate.orders('a'), await estate.orders('b')]).toEqual([['good'], ['other']]);
  const causes = (await ledger.status()).needsPerson.map(({ cause }) => cause);
  expect(causes.filter((cause) => cause !== 'stalled')).toEqual(['overdue']);
});
