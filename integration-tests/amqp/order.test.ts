import { once } from 'node:events';
import { amqpSource } from 'quittance/amqp';
import { expect, test } from 'vitest';
import { insert, numberedOrders, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { ack, freshQueue, numbered, take, textOf } from './queues.ts';

const sent = numbered(300).map((message) => ({ ...message, durable: true, group_id: 'customer' }));

/** Five consumers in turn take some, finish a few and stop as a worker does, each once its successor is connected. */
async function acrossRestarts(queue) {
  await queue.send(sent);
  const finished = [];
  let subscription = await queue.open();
  for (let restart = 0; restart < 5; restart++) {
    const held = await take(subscription, 40);
    const done = held.splice(0, 15);
    finished.push(...done.map(textOf));
    const releases = held.map((delivery) => ({ action: 'release', delivery, delayMs: 0 }));
    await subscription.settle([...done.map(ack), ...releases]);
    const next = await queue.open();
    await subscription.close();
    subscription = next;
    await expect.poll(queue.backlog).toBe(sent.length - finished.length);
  }
  finished.push(...(await take(subscription, sent.length - finished.length)).map(textOf));
  return { ordered: subscription.scope.ordered, finished };
}

test.for([
  ['rabbitmq', {}],
  ['rabbitmq', { 'x-delivery-limit': -1 }],
  ['rabbitmq', { 'x-single-active-consumer': true }],
  ['rabbitmq', { 'x-queue-type': 'classic' }],
  ['artemis', {}],
])('%s with %j claims order, and keeps it across five restarts', async ([broker, settings]) => {
  const queue = await freshQueue(broker, { settings });
  expect(await acrossRestarts(queue)).toEqual({ ordered: true, finished: sent.map(({ body }) => body) });
});

test.for(['rabbitmq', 'artemis', 'activemq'])(
  '%s: through five restarts of a worker, 300 messages of one key commit once, and in order if the label says so',
  async (broker, context) => {
    const [scene, queue] = [await Scene.open(context), await freshQueue(broker)];
    const ids = numberedOrders(300).map(({ id }) => id);
    await queue.send(ids.map((id) => ({ durable: true, group_id: 'customer', body: JSON.stringify({ id }) })));
    for (const last of [20, 60, 100, 140, 180, 300]) {
      let calls = (await scene.rows()).length;
      const reached = new AbortController();
      const run = ({ id }, { tx }) => {
        if (++calls >= last) reached.abort();
        return insert(tx, id);
      };
      if (calls === ids.length) break;
      const consumer = { source: amqpSource(queue.options), handler: recordOrder({ run }), concurrency: 4 };
      const worker = await scene.start({ consumers: [consumer], shutdownGrace: '30s' });
      if (!reached.signal.aborted) await once(reached.signal, 'abort');
      await worker.stop();
    }

    await expect.poll(queue.backlog).toBe(0);
    const rows = await scene.rows();
    const { ordered } = (await queue.open()).scope;
    expect(ordered).toBe(broker !== 'activemq');
    expect(ordered ? rows : rows.toSorted((a, b) => a - b)).toEqual(ids);
  },
);

test('the limit that the manual states: a quorum queue puts a second return behind the rest of the first', async () => {
  const queue = await freshQueue('rabbitmq');
  await queue.send(sent.slice(0, 4));
  for (const count of [3, 1]) {
    const subscription = await queue.open();
    await take(subscription, count);
    await subscription.close();
    // It gives a backlog only once the consumer is gone.
    await expect.poll(() => amqpSource(queue.options).describe()).toMatchObject({ backlog: 4 });
  }
  expect((await take(await queue.open(), 4)).map(textOf)).toEqual(['1', '2', '0', '3']);
});

test('a RabbitMQ queue with priorities lets a message overtake, and claims no order', async () => {
  const queue = await freshQueue('rabbitmq', { settings: { 'x-queue-type': 'classic', 'x-max-priority': 5 } });
  await queue.send([1, 5].map((priority) => ({ body: String(priority), priority, group_id: 'customer' })));
  const subscription = await queue.open();
  expect((await take(subscription, 2)).map(textOf)).toEqual(['5', '1']);
  expect(subscription.scope.ordered).toBe(false);
});

test('with orderByGroup off, a group is no ordering key and no order is claimed', async () => {
  const queue = await freshQueue('rabbitmq');
  await queue.send(sent.slice(0, 1));
  const subscription = await queue.open({ orderByGroup: false });
  expect(await take(subscription, 1)).toMatchObject([{ orderingKey: undefined }]);
  expect(subscription.scope.ordered).toBe(false);
});
