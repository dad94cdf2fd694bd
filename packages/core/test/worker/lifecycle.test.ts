import { createWorker } from 'quittance';
import { expect, test } from 'vitest';
import { insert, latch, openShop } from './shop.ts';

function blocked() {
  const finish = latch();
  const counter = { started: 0 };
  const run = async (order, { tx }) => {
    counter.started++;
    await finish.opened;
    await insert(tx, order);
  };
  return { run, finish: finish.open, counter };
}

test('stop releases what has not started, lets the rest finish, and flushes their acks', async () => {
  const shop = await openShop();
  const { run, finish, counter } = blocked();
  for (let id = 0; id < 50; id++) shop.send({ id });
  const worker = await shop.start(shop.handler({ run }), { concurrency: 20 }, { shutdownGrace: '30s' });
  await expect.poll(() => counter.started).toBe(20);

  const stopped = worker.stop();
  await expect.poll(() => shop.queue().releases).toBe(20);
  finish();
  expect(await stopped).toEqual({ aborted: 0, unsettled: 0 });
  expect(shop.queue()).toMatchObject({ acks: 20, inFlight: 0, ready: 30 });
  expect(await shop.stateOf('19')).toBe('acknowledged');
});

test('past the grace period an attempt is aborted, fenced and not counted', async () => {
  const shop = await openShop();
  const { run, finish, counter } = blocked();
  shop.send({ id: 'a' });
  const worker = await shop.start(shop.handler({ run, lease: { cap: '10s' } }), {}, { shutdownGrace: 0 });
  await expect.poll(() => counter.started).toBe(1);

  expect(await worker.stop()).toEqual({ aborted: 1, unsettled: 0 });
  finish();
  expect(await shop.inspect('a')).toMatchObject({ state: 'received', attempts: 0 });
  await worker.start();
  await shop.drained();
  expect(await shop.rows()).toEqual(['a']);
});

test('intake takes only what fits, by count and by bytes', async () => {
  const shop = await openShop({ maxReceive: 1 });
  const { run, finish, counter } = blocked();
  for (let id = 0; id < 50; id++) shop.send({ id, padding: 'x'.repeat(1_000) });
  await shop.start(shop.handler({ run, lease: { duration: '1s' } }), { concurrency: 20, buffer: { bytes: 5_000 } });
  await expect.poll(() => shop.queue().extensions).toBeGreaterThan(0);
  expect(counter.started).toBe(5);

  finish();
  await shop.drained();
  expect(await shop.rows()).toHaveLength(50);
});

test('large bodies after small ones do not overfill the buffer', async () => {
  const shop = await openShop();
  const { run, finish } = blocked();
  const small = shop.handler({
    run: (order, context) => (order.padding ? run(order, context) : insert(context.tx, order)),
  });
  const worker = await shop.start(small, { concurrency: 50, buffer: { bytes: 4_000_000 } });
  for (let id = 0; id < 40; id++) shop.send({ id });
  await shop.drained();
  for (let id = 40; id < 60; id++) shop.send({ id, padding: 'x'.repeat(1_000_000) });
  await expect.poll(() => shop.stateOf('43')).toBe('reserved');
  expect(worker.health().consumers[0].held).toBe(4);
  finish();
  await shop.drained();
});

test('small messages pass large ones that wait behind a slow handler', async () => {
  const shop = await openShop();
  const { run, finish } = blocked();
  await shop.start(
    shop.handler({ run: (order, context) => (order.padding ? run(order, context) : insert(context.tx, order)) }),
  );
  for (const id of [1, 2, 3]) shop.send({ id, padding: 'x'.repeat(6_000_000) });
  await expect.poll(() => shop.stateOf('1')).toBe('reserved');
  for (let id = 10; id < 40; id++) shop.send({ id });
  await expect.poll(shop.rows).toHaveLength(30);
  finish();
  await shop.drained();
});

test('only a few large bodies are decoded at a time, and a stop releases those that wait', async () => {
  const shop = await openShop();
  const { run, finish, counter } = blocked();
  let decoded = 0;
  const key = ({ id }) => {
    decoded++;
    return id;
  };
  for (let id = 0; id < 20; id++) shop.send({ id, padding: 'x'.repeat(1_000_000) });
  const worker = await shop.start(shop.handler({ run, key }), { concurrency: 50 });
  await expect.poll(() => counter.started).toBe(6);
  await expect.poll(() => [decoded, worker.health().consumers[0].held]).toEqual([6, 20]);
  const stopped = worker.stop();
  finish();
  expect(await stopped).toEqual({ aborted: 0, unsettled: 0 });
  await worker.start();
  await shop.drained();
  expect(await shop.rows()).toHaveLength(20);
});

test('run resolves when the worker is stopped, and leaves no signal listener', async () => {
  const shop = await openShop();
  const before = process.listenerCount('SIGTERM');
  const worker = createWorker(shop.optionsFor(shop.handler()));
  const running = worker.run();
  await expect(worker.start()).rejects.toMatchObject({ code: 'WORKER_STATE' });
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();
  await running;
  expect(process.listenerCount('SIGTERM')).toBe(before);
});

test('a cap that the broker cannot honour is refused at start', async () => {
  const shop = await openShop({ lease: { totalMs: 12 * 3_600_000 } });
  await expect(shop.start(shop.handler({ lease: { cap: '13h' } }))).rejects.toThrow(
    /lease\.cap \(13h\) is above the 12h/,
  );
});

test('mistaken options are refused by name', async () => {
  const shop = await openShop();
  const handler = shop.handler();
  const making = (consumer, worker) => () => createWorker(shop.optionsFor(handler, consumer, worker));
  expect(making({ concurency: 2 })).toThrow(/concurency.*concurrency/);
  expect(making({ concurrency: 0 })).toThrow('consumers[0].concurrency');
  expect(making({ concurrency: 8, buffer: { messages: 4 } })).toThrow('below concurrency');
  expect(making({ handler: [handler, handler] })).toThrow('twice');
  expect(making({ handler: () => {} })).toThrow('consumers[0].handler');
  expect(making({}, { ledger: undefined })).toThrow('ledger must');
  expect(making({}, { consumers: [] })).toThrow('consumers must');
});
