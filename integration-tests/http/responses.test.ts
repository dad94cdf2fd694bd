import { expect, test } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { Scene } from '../hazards/scene.ts';
import { post } from './endpoint.ts';
import { Gate, recordOrder, serve, stored } from './shop.ts';

const ORDER = { id: 'o-1' };
const LATER = { status: expect.toBeOneOf([429, 503]), retryAfter: '5' };

test('the 200 waits for the commit, and claims only that it was sent', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const { url } = await serve(scene, { respondWithin: '2m' }, { handler: recordOrder(gate.wait) });
  let answered = false;
  const answer = post(url, ORDER).finally(() => {
    answered = true;
  });
  await expect.poll(() => gate.arrived).toEqual(['o-1']);
  expect([await scene.rows(), answered]).toEqual([[], false]);
  gate.open();
  expect((await answer).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
  await expect
    .poll(async () => (await scene.evidence('o-1'))?.deliveries)
    .toMatchObject([{ via: 'broker', settlement: { disposition: 'acked', result: 'sent' } }]);
});

test('a message that cannot be stored in time gets 503, and its retry has one effect', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  await scene.database.query(`
    create function refuse() returns trigger language plpgsql as $$ begin raise 'no room'; end $$;
    create trigger refuse before insert on quittance.custody execute function refuse()`);
  const { url } = await serve(scene, { respondWithin: '2s' }, { handler: recordOrder(gate.wait) });
  expect(await post(url, ORDER)).toMatchObject({ status: 503 });
  expect(await scene.rows()).toEqual([]);

  await scene.database.query('drop trigger refuse on quittance.custody');
  gate.open();
  await expect.poll(async () => (await post(url, ORDER)).status).toBe(200);
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect(await scene.rows()).toEqual(['o-1']);
});

test('a full worker answers 429, and each 200 has its effect', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const { url } = await serve(scene, {}, { handler: recordOrder(gate.wait), concurrency: 1 });
  const ids = Array.from({ length: 10 }, (_, n) => `o-${n}`);
  const statuses = await Promise.all(ids.map(async (id) => (await post(url, { id })).status));
  expect(new Set(statuses)).toEqual(new Set([200, 429]));
  gate.open();
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect((await scene.rows()).sort()).toEqual(ids.filter((_, n) => statuses[n] === 200));
});

test('a paused consumer takes nothing until it is resumed', async (context) => {
  const scene = await Scene.open(context);
  const { url, worker } = await serve(scene);
  const pause = [{ consumer: 'http:orders' }, { by: 'ada', reason: 'a test' }] as const;
  const paused = new Promise((resolve) => worker.on('paused', resolve));
  await scene.ledger.pause(...pause);
  await paused;
  // The first meets a receive that was open already, and the second meets none.
  expect([await post(url, ORDER), await post(url, ORDER)]).toMatchObject([LATER, LATER]);
  expect(await stored(scene)).toBe(0);
  await scene.ledger.resume(...pause);
  await expect.poll(async () => (await post(url, ORDER)).status).toBe(200);
});

test('a stopping worker finishes what it has begun and takes no more, until it is started again', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const handler = recordOrder(gate.wait);
  const { url, worker } = await serve(scene, {}, { handler }, { shutdownGrace: '1m' });
  const begun = post(url, ORDER);
  await expect.poll(() => gate.arrived).toEqual(['o-1']);
  const stopped = worker.stop();
  expect(await post(url, { id: 'o-2' })).toMatchObject(LATER);
  gate.open();
  await stopped;
  expect((await begun).status).toBe(200);
  expect(await post(url, { id: 'o-2' })).toMatchObject({ status: 503 });
  expect(await scene.rows()).toEqual(['o-1']);
  await worker.start();
  expect((await post(url, { id: 'o-2' })).status).toBe(200);
});

test('while the ledger is down nothing gets a 200, and the retries have one effect each', async (context) => {
  const scene = await Scene.open(context);
  const link = await faultProxy(scene.database);
  const ledger = scene.anotherLedger({ connectionString: link.url });
  const { url } = await serve(scene, { respondWithin: '2s' }, {}, { ledger });
  await link.refuse();
  expect([await post(url, ORDER), await post(url, { id: 'o-2' })]).toMatchObject([LATER, LATER]);
  await link.heal();
  for (const id of ['o-1', 'o-2']) await expect.poll(async () => (await post(url, { id })).status).toBe(200);
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect((await scene.rows()).sort()).toEqual(['o-1', 'o-2']);
});

test('a sender that hangs up ends the attempt without spending it, and its retry has one effect', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const { url } = await serve(scene, { respondWithin: '2m' }, { handler: recordOrder(gate.wait) });
  const sender = new AbortController();
  const first = post(url, ORDER, {}, sender.signal);
  await expect.poll(() => gate.arrived).toEqual(['o-1']);
  sender.abort();
  await expect(first).rejects.toThrow();
  await expect.poll(async () => (await scene.evidence('o-1'))?.deliveries[0]?.settlement?.disposition).toBe('lost');
  gate.open();
  expect((await post(url, ORDER)).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
  expect((await scene.evidence('o-1'))?.attempts).toBe(1);
});
