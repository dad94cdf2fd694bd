import { randomUUID } from 'node:crypto';
import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry';
import { jsonCodec } from 'quittance';
import { kafkaSource } from 'quittance/kafka';
import { expect, test } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { insert, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { server } from '../servers/index.ts';
import { Topic } from './topic.ts';

const LINE = { type: 'record', name: 'Line', fields: [{ name: 'sku', type: 'string' }] };
const ORDER = {
  type: 'record',
  name: 'Order',
  namespace: 'shop',
  fields: [
    { name: 'id', type: 'string' },
    { name: 'total', type: 'long' },
    { name: 'lines', type: { type: 'array', items: LINE } },
    { name: 'seal', type: ['null', 'bytes'] },
    { name: 'payer', type: ['Line', { type: 'record', name: 'Nobody', fields: [] }] },
  ],
};

const order = (id, sku = 'tea') => ({
  id,
  total: 5,
  lines: [{ sku }],
  seal: Buffer.of(255),
  payer: { 'shop.Nobody': {} },
});

/** Gives what turns values into records of one key, as a producer with this schema would. */
async function producerOf(type, schema) {
  const registry = new SchemaRegistry({ host: (await server('apicurio')).url });
  const { id } = await registry.register({ type, schema: JSON.stringify(schema) }, { subject: randomUUID() });
  return (values) =>
    Promise.all(values.map(async (value) => ({ key: 'shop', value: await registry.encode(id, value) })));
}

async function consume(scene, topic, codec, handler = recordOrder()) {
  await scene.start({ consumers: [{ source: kafkaSource(topic.options), codec, handler }] });
}

test('Avro records are read through the registry, and a copy is told from a change', async (context) => {
  const [scene, topic, encode] = [
    await Scene.open(context),
    await Topic.create(),
    await producerOf(SchemaType.AVRO, ORDER),
  ];
  await topic.send(await encode([order('a'), order('a'), order('a', 'gin'), order('b')]));
  const registry = new SchemaRegistry({ host: (await server('apicurio')).url });
  const run = (record, { tx }) => insert(tx, `${record.constructor.name} ${record.id} ${record.lines[0].sku}`);
  await consume(scene, topic, { decode: (body) => registry.decode(body) }, recordOrder({ run }));

  await expect.poll(() => topic.committed()).toEqual([4]);
  expect(await scene.rows()).toEqual(['Order a tea', 'Order b tea']);
  expect(await scene.ledger.custody()).toMatchObject([{ cause: 'conflict', operation: { key: 'a' } }]);
});

test.for(['refuse', 'silence'])(
  'a registry that is down is an outage, and order holds (%s)',
  async (fault, context) => {
    const [scene, topic, encode] = [
      await Scene.open(context),
      await Topic.create(),
      await producerOf(SchemaType.AVRO, ORDER),
    ];
    const network = await faultProxy(await server('apicurio'));
    const registry = new SchemaRegistry({ host: network.url, retry: { retries: 0 } });
    await network[fault]();
    await topic.send(await encode([order('a'), order('b'), order('c')]));
    const codec = { decode: (body) => registry.decode(body), timeout: '1s' };
    await consume(scene, topic, codec, recordOrder({ retry: { attempts: 1 } }));

    await expect.poll(() => topic.committed()).toEqual([3]);
    expect((await scene.ledger.custody()).map(({ cause }) => cause)).toEqual(Array(3).fill('codec-unavailable'));
    expect([await scene.rows(), await scene.ledger.custody({ needsPerson: true })]).toEqual([[], []]);

    await network.heal();
    await topic.send(await encode([order('d')]));
    await expect.poll(() => scene.rows()).toEqual(['a', 'b', 'c', 'd']);
    await expect.poll(() => scene.ledger.custody()).toEqual([]);
    expect(await scene.evidence('a')).toMatchObject({ attempts: 1 });
  },
);

test('JSON with a schema is read without the registry, and Avro among it is a dead letter', async (context) => {
  const [scene, topic] = [await Scene.open(context), await Topic.create()];
  const json = await producerOf(SchemaType.JSON, { type: 'object', properties: { id: { type: 'string' } } });
  const avro = await producerOf(SchemaType.AVRO, ORDER);
  await topic.send([...(await avro([order('a')])), ...(await json([{ id: 'b' }]))]);
  await consume(scene, topic, jsonCodec({ schemaRegistry: true }));

  await expect.poll(() => topic.committed()).toEqual([2]);
  expect([await scene.rows(), await scene.ledger.custody()]).toMatchObject([['b'], [{ cause: 'malformed' }]]);
});
