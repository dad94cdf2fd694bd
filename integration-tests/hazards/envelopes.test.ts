import { test } from 'vitest';
import { adapterNames, fixturesOf } from '../brokers/index.ts';
import { insert, recordOrder } from './orders.ts';
import { Scene } from './scene.ts';

const PREFIXES = { kafka: 'ce_', confluent: 'ce_', amqp: 'cloudEvents_' };
const attributes = { specversion: '1.0', source: '/shop', type: 'order.placed', time: '2025-03-01T12:00:00Z' };
const json = (value) => Buffer.from(JSON.stringify(value));

test.concurrent.for(adapterNames())('on %s, a CloudEvent is one operation in either mode', async (adapter, context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn((await fixturesOf(adapter))[0]);
  const structured = (id) => ({ body: json({ ...attributes, id, data: { total: 5 } }), headers: [] });
  const binary = (id) => ({
    body: json({ total: 5 }),
    headers: Object.entries({ ...attributes, id }).map(([name, value]) => [(PREFIXES[adapter] ?? 'ce-') + name, value]),
  });
  await queue.send([structured('a'), binary('b'), structured('c'), binary('c')]);
  const run = ({ total }, { tx, delivery }) =>
    insert(tx, `${delivery.id} ${delivery.headers['ce-type']} ${delivery.occurredAt.getTime()} ${total}`);
  await scene.consume(queue, { handler: recordOrder({ key: (_, { id }) => id, run }), envelope: 'cloudevents' });

  await expect.poll(async () => (await scene.evidence('/shop c'))?.deliveries).toHaveLength(2);
  await expect
    .poll(async () => (await scene.rows()).sort())
    .toEqual(['a', 'b', 'c'].map((id) => `/shop ${id} order.placed 1740830400000 5`));
  expect((await scene.evidence('/shop c')).conflicts).toEqual([]);
});
