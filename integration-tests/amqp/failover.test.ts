import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { PermanentError } from 'quittance';
import { amqpPublisher, amqpSource } from 'quittance/amqp';
import { expect, onTestFinished, test } from 'vitest';
import { FaultProxy } from '../faults/fault-proxy.ts';
import { insert, numberedOrders, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { freePort } from '../servers/free-port.ts';
import { nativeServer } from '../servers/index.ts';
import { freshQueue, numbered, take } from './queues.ts';

const closedPort = async () => `amqp://test:test@127.0.0.1:${await freePort()}`;

/** Two brokers on one store. The second listens only once it has the store's lock. */
async function activeAndStandby() {
  let store = '';
  const active = await nativeServer('activemq', (directory) => {
    store = join(directory, 'kahadb');
    return mkdir(store);
  });
  return [active, await nativeServer('activemq', (directory) => symlink(store, join(directory, 'kahadb')))];
}

test('when the active broker is killed, the source and the publisher go on at its standby', async (context) => {
  const scene = await Scene.open(context);
  const [active, standby] = await activeAndStandby();
  const options = { url: [standby.url, active.url], address: 'orders' };
  const publisher = amqpPublisher(options);
  onTestFinished(() => publisher.close());
  const publish = async (orders) => {
    const messages = orders.map(({ id }) => ({
      id,
      destination: '',
      body: Buffer.from(`{"id":"${id}"}`),
      headers: [],
    }));
    return (await publisher.publish(messages)).every(({ status }) => status === 'confirmed');
  };
  const [before, after] = [numberedOrders(100, 'before-'), numberedOrders(100, 'after-')];
  expect(await publish(before)).toBe(true);

  let calls = 0;
  let killed = Promise.resolve();
  const run = async ({ id }, { tx }) => {
    if (++calls === 30) killed = active.kill();
    await killed;
    await insert(tx, id);
  };
  await scene.start({ consumers: [{ source: amqpSource(options), handler: recordOrder({ run }), concurrency: 4 }] });
  await expect.poll(() => calls).toBeGreaterThanOrEqual(30);
  await killed;
  await expect.poll(() => publish(after)).toBe(true);

  const ids = [...before, ...after].map(({ id }) => id).sort();
  await expect.poll(async () => (await scene.rows()).sort()).toEqual(ids);
});

test('a silent host does not keep a source from the next', async () => {
  const queue = await freshQueue('rabbitmq');
  await queue.send(numbered(1));
  const silent = new FaultProxy(queue.server, await freePort());
  onTestFinished(() => silent.refuse());
  await silent.heal();
  silent.silence();
  expect(await take(await queue.open({ url: [silent.url, await closedPort(), queue.options.url] }), 1)).toHaveLength(1);
});

test('the error names every host, unless one of them refused the login', async () => {
  const queue = await freshQueue('rabbitmq');
  const url = [await closedPort(), await closedPort()];
  const error = await queue.open({ url }).catch((thrown) => thrown);
  expect(error.code).toBe('SOURCE_UNREACHABLE');
  for (const each of url) expect(error.message).toContain(new URL(each).host);
  const denied = queue.open({ url: [...url, queue.options.url], password: 'wrong' });
  await expect(denied).rejects.toMatchObject({ code: 'SOURCE_DENIED' });
});

test('a consumer that is given a second host keeps its custody', async (context) => {
  const [scene, queue] = [await Scene.open(context), await freshQueue('rabbitmq')];
  await queue.send([{ body: '{"id":"a"}' }]);
  const failing = recordOrder({ run: () => Promise.reject(new PermanentError('Declined.')) });
  const first = await scene.start({ consumers: [{ source: amqpSource(queue.options), handler: failing }] });
  await expect.poll(() => scene.ledger.custody()).toHaveLength(1);
  await first.stop();

  const source = amqpSource({ ...queue.options, url: [await closedPort(), queue.options.url] });
  await scene.start({ consumers: [{ source, handler: recordOrder() }] });
  await scene.ledger.redriveAll({}, { by: 'ann', reason: 'A test.' });
  await expect.poll(() => scene.rows()).toEqual(['a']);
});
