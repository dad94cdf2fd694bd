import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { PermanentError, route } from 'quittance';
import { kafkaSource } from 'quittance/kafka';
import { expect, test } from 'vitest';
import { quittance } from '../../packages/cli/test/terminal.ts';
import { numberedOrders, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { receive, Topic } from './topic.ts';

const reader = new (class extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
})();
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));

async function pointsOf(name) {
  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  return scopeMetrics.flatMap((scope) => scope.metrics).find(({ descriptor }) => descriptor.name === name)?.dataPoints;
}

const why = { by: 'test', reason: 'test' };

test("a paused consumer's lag shows in status and the metrics, which also name its group", async (context) => {
  const [scene, topic] = [await Scene.open(context), await Topic.create(2)];
  const source = kafkaSource(topic.options);
  const handler = recordOrder();
  const worker = await scene.start({ consumers: [{ source, handler }] });
  await worker.stop();
  await scene.ledger.pause({ consumer: source.name }, why);
  await topic.send(numberedOrders(5).map((order) => JSON.stringify(order)));
  await scene.start({ consumers: [{ source, handler }] });

  await expect
    .poll(async () => (await scene.ledger.status()).lag)
    .toMatchObject([{ consumer: source.name, messages: 5 }]);
  const status = (...flags) => quittance('status', '--database-url', scene.database.url, ...flags);
  expect((await status()).out).toMatch(new RegExp(`${source.name} +5 +.* ago`));
  expect(JSON.parse((await status('--json')).out).lag).toMatchObject([{ messages: 5 }]);
  expect(await pointsOf('quittance.consumer.lag')).toMatchObject([{ value: 5 }]);

  await scene.ledger.resume({ consumer: source.name }, why);
  await expect.poll(() => pointsOf('quittance.consumer.lag')).toMatchObject([{ value: 0 }]);
  expect(await pointsOf('messaging.client.consumed.messages')).toMatchObject([
    { attributes: { 'messaging.consumer.group.name': topic.name } },
  ]);
});

/** It carries an id of its own, as every record from the outbox does. */
const record = {
  key: 'k',
  value: '{"id":"a"}',
  partition: 1,
  timestamp: '1700000000000',
  headers: { 'quittance-id': 'own' },
};

test("a record's topic, partition, offset, key and time reach the route and the handler, also after custody", async (context) => {
  const [scene, topic] = [await Scene.open(context), await Topic.create(2)];
  const seen = [];
  const run = (_, { delivery }) => {
    seen.push(delivery);
    throw new PermanentError('no');
  };
  const handler = route({
    by: (_, { brokerId }) => brokerId.split(':')[0],
    to: { [topic.name]: recordOrder({ run }) },
    otherwise: 'skip',
  });
  await topic.send([record]);
  await scene.start({ consumers: [{ source: kafkaSource(topic.options), handler }] });
  await expect.poll(() => scene.ledger.custody({ needsPerson: true })).toHaveLength(1);

  await scene.ledger.redriveAll({}, why);

  const said = { id: 'own', brokerId: `${topic.name}:1:0`, orderingKey: 'k', enqueuedAt: new Date(1_700_000_000_000) };
  await expect.poll(() => seen).toMatchObject([said, said]);
});

test("a dead letter keeps its record's topic, partition, offset, key and time", async (context) => {
  const [scene, topic, dead] = [await Scene.open(context), await Topic.create(2), await Topic.create()];
  const handler = recordOrder({ run: () => Promise.reject(new PermanentError('no')) });
  const deadLetter = dead.publisher({ topic: dead.name });
  await topic.send([record]);
  await scene.start({ consumers: [{ source: kafkaSource(topic.options), handler, deadLetter }] });

  const [copy] = await receive(await dead.open(), 1);

  expect(copy.orderingKey).toBe('k');
  expect(Object.fromEntries(copy.headers.map(([name, value]) => [name, String(value)]))).toMatchObject({
    'quittance-id': 'own',
    'quittance-broker-id': `${topic.name}:1:0`,
    'quittance-enqueued-at': '2023-11-14T22:13:20.000Z',
  });
});
