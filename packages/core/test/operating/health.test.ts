import { once } from 'node:events';
import { createServer } from 'node:net';
import { createWorker, PermanentError } from 'quittance';
import { expect, it } from 'vitest';
import { insert, latch, openShop, tampered } from '../worker/shop.ts';

/** A source whose receives go through `intercept`. */
function through(source, intercept) {
  const open = async (...args) => {
    const real = await source.open(...args);
    return new Proxy(real, {
      get: (_, name) =>
        name === 'receive'
          ? (capacity, signal) => intercept(() => real.receive(capacity, signal), signal)
          : (real[name]?.bind?.(real) ?? real[name]),
    });
  };
  return { ...source, open };
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

it('turns red when a receive hangs without an error, and green when it answers', async () => {
  const shop = await openShop();
  const answer = latch();
  const source = through(shop.broker.source('orders'), async (_, signal) => {
    await answer.opened;
    if (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, 10));
    return [];
  });
  const port = await freePort();
  const worker = await shop.start(shop.handler(), { source }, { health: { port, stallAfter: '300ms' } });
  const probe = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
  await expect.poll(() => probe('/livez')).toBe(503);
  expect(worker.health().problems).toEqual(['memory:orders: No receive has succeeded for over 300ms.']);
  answer.open();
  await expect.poll(() => Promise.all([probe('/livez'), probe('/readyz'), probe('/')])).toEqual([200, 200, 404]);
  await worker.stop();
  await expect(probe('/livez')).rejects.toThrow();
});

it('stays green while it is full of long work', async () => {
  const shop = await openShop();
  const finish = latch();
  const handler = shop.handler({ run: async (order, { tx }) => finish.opened.then(() => insert(tx, order)) });
  for (const id of ['a', 'b', 'c']) shop.send({ id });
  const worker = await shop.start(handler, { concurrency: 1 }, { health: { stallAfter: 1 } });
  await expect.poll(() => worker.health().consumers[0].held).toBe(2);
  await shop.inspect('a');
  expect(worker.health()).toMatchObject({ live: true, ready: true });
  finish.open();
  await shop.drained();
});

it('is not ready, and says why, while receives keep failing between successes', async () => {
  const shop = await openShop();
  let receives = 0;
  const source = through(shop.broker.source('orders'), async (receive) => {
    if (++receives === 1 || receives === 3) throw new Error('its compression (type 7) is not known');
    return receives < 5 ? [] : receive();
  });
  const worker = createWorker(shop.optionsFor(shop.handler(), { source }));
  const failures = [];
  worker.on('receive-failed', (event) => failures.push(event));
  await worker.start();
  await expect.poll(() => receives).toBe(5);
  expect(worker.health()).toMatchObject({ live: true, ready: false, problems: [expect.stringContaining('type 7')] });
  expect(failures).toMatchObject([{ consumer: 'memory:orders', via: 'broker' }, {}]);
  await worker.stop();
});

it('is live but not ready while the ledger is down, and tells its listeners', async () => {
  const shop = await openShop();
  let down = true;
  const admit = (real, admissions) => (down ? Promise.reject(new Error('no route')) : real(admissions));
  const worker = await shop.start(
    shop.handler(),
    {},
    { ledger: tampered(shop.ledger, { admit }), health: { stallAfter: 1 } },
  );
  const heard = [];
  for (const name of ['ledger-down', 'ledger-up']) worker.on(name, () => heard.push(name));
  shop.send({ id: 'a' });
  await expect.poll(() => worker.health()).toMatchObject({ live: true, ready: false, problems: ['no route'] });
  down = false;
  await shop.drained();
  expect(heard).toEqual(['ledger-down', 'ledger-up']);
});

it('tells each event in order, whatever a listener throws', async () => {
  const shop = await openShop();
  const run = (order, { tx }) => (order.id === 'bad' ? Promise.reject(new PermanentError('no')) : insert(tx, order));
  const worker = createWorker(shop.optionsFor(shop.handler({ run }), { concurrency: 1 }));
  const heard = [];
  worker.on('attempt', () => Promise.reject(new Error('a faulty listener')));
  for (const name of ['started', 'attempt', 'custody', 'settled', 'stopped']) {
    worker.on(name, (event) => heard.push([name, event.outcome ?? event.cause ?? event.disposition].join(' ').trim()));
  }
  expect(worker.health()).toMatchObject({ live: true, ready: false });
  await worker.start();
  for (const id of ['good', 'bad']) {
    shop.send({ id });
    await shop.drained();
  }
  await worker.stop();
  expect(heard).toEqual([
    'started',
    'attempt confirmed',
    'settled acked',
    'attempt terminal',
    'custody terminal-failure',
    'settled handed-over',
    'stopped',
  ]);
  expect(shop.logged.filter(({ message }) => message === 'a listener failed')).toHaveLength(2);
  expect(() => worker.on('atempt', () => {})).toThrow('worker.on takes one of started');
});

it('starts paused if a person has said so, and leaves the list of workers when it stops', async () => {
  const shop = await openShop();
  await (await shop.start()).stop();
  expect((await shop.ledger.status()).workers).toEqual([]);
  await shop.ledger.pause({ consumer: 'memory:orders' }, { by: 'me', reason: 'wait' });
  shop.send({ id: 'a' });
  const worker = await shop.start();
  expect((await shop.ledger.status()).workers).toMatchObject([{ pid: process.pid, consumers: [{ state: 'paused' }] }]);
  expect(worker.health()).toMatchObject({ ready: true, consumers: [{ held: 0 }] });
  await worker.stop();
  expect(await shop.rows()).toEqual([]);
});
