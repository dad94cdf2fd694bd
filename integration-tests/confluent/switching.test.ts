import { randomBytes } from 'node:crypto';
import { PermanentError } from 'quittance';
import { kafkaSource } from 'quittance/kafka';
import { expect, test } from 'vitest';
import { insert, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { numbered, receive, Topic } from '../kafka/topic.ts';
import { workflow } from '../workers/protocol.ts';
import { open, publisherOn, sourceOn } from './driver.ts';

const sources = {
  kafkajs: (topic) => kafkaSource(topic.options),
  classic: (topic) => sourceOn(topic),
  consumer: (topic) => sourceOn(topic, { librdkafka: { 'group.protocol': 'consumer' } }),
};

test.for(['classic', 'consumer'])(
  "changing to the %s protocol and back to kafkajs keeps the group's offsets and custody",
  async (protocol, context) => {
    const topic = await Topic.create(2);
    const scene = await Scene.open(context);
    const drivers = ['kafkajs', protocol, 'kafkajs'];
    const sent = [];

    for (const [round, driver] of drivers.entries()) {
      // Each driver leaves one dead letter, which the next one finishes.
      const ids = [`fine-${round}`, `failing-${round}`];
      const run = async ({ id }, { tx }) => {
        if (id === ids[1]) throw new PermanentError('Not yet.');
        await insert(tx, id);
      };
      await topic.send(ids.map((id, partition) => ({ value: JSON.stringify({ id }), partition })));
      const worker = await scene.start({
        consumers: [{ source: sources[driver](topic), handler: recordOrder({ run }) }],
      });
      if (round > 0) await scene.ledger.redrive({ workflow, key: sent.at(-1) }, { by: 'test', reason: 'Mended.' });
      sent.push(...ids);

      await expect.poll(async () => (await scene.rows()).sort()).toEqual(sent.slice(0, -1).sort());
      await expect.poll(() => topic.committed()).toEqual([round + 1, round + 1]);
      await worker.stop();
      expect(await scene.ledger.custody()).toMatchObject([{ messageId: `${topic.name}:1:${round}` }]);
    }

    for (const id of sent) {
      expect((await scene.evidence(id)).deliveries.filter(({ via }) => via === 'broker')).toHaveLength(1);
    }
  },
);

test('neither driver joins a group while the other is in it', async () => {
  const topic = await Topic.create();
  const refusal = { code: 'INVALID_OPTION', message: expect.stringMatching(/^groupId has members/) };
  const joinAndReceive = async (opening) => receive(await opening, 1);

  const kafkajs = await topic.open();
  await expect(joinAndReceive(open(topic))).rejects.toMatchObject(refusal);
  await kafkajs.close();

  const other = await Topic.create();
  const confluent = await open(other);
  await expect.poll(async () => (await confluent.lag()).partitions.held).toBe(1);
  await expect(joinAndReceive(other.open())).rejects.toMatchObject(refusal);
});

test('both drivers make the same delivery of a record', async () => {
  const [topic, second] = [await Topic.create(), await Topic.create()];
  const headers = Object.fromEntries([
    ['hop', ['first', 'second']],
    ['empty', ''],
    ['bytes', Buffer.from([0, 255, 0])],
    ['größe', '€'],
    ['7', 'digits'],
    ['__proto__', 'inherited'],
    ['constructor', 'inherited too'],
  ]);
  const keys = [null, '', 'plain', 'base64:x', Buffer.from([0, 255])];
  await topic.send(keys.map((key, index) => ({ key, value: [null, '', 'body'][index % 3], headers })));
  const read = async (opening) =>
    (await receive(await opening, keys.length)).map(({ lost: _, ...delivery }) => delivery);

  for (const topics of [[topic.name], [second.name, topic.name]]) {
    const groupId = `${topic.name}-${topics.length}`;
    expect(await read(open(topic, { topics, groupId }))).toEqual(
      await read(topic.open({ topics, groupId: `${groupId}-b` })),
    );
    expect(sourceOn(topic, { topics }).name).toBe(kafkaSource({ ...topic.options, topics }).name);
  }
});

test('both publishers put a key on the same partition', async () => {
  const topic = await Topic.create(7);
  const keys = [
    ...['', ' ', 'größe €', '🧾', ...numbered(50)].map((orderingKey) => ({ orderingKey })),
    // A dead letter that is returned has its key as bytes.
    ...numbered(200).map((length) => ({ orderingKey: length, key: randomBytes(Number(length)) })),
  ];
  const messages = keys.map((key, index) => ({
    id: `${index}`,
    destination: topic.name,
    body: null,
    headers: [],
    ...key,
  }));
  const partitions = async (publisher) =>
    (await publisher.publish(messages)).map(({ brokerId }) => brokerId.split(':')[1]);

  const expected = await partitions(topic.publisher());

  expect(await partitions(publisherOn(topic))).toEqual(expected);
  expect(new Set(expected).size).toBe(7);
});

test.for([
  ['kafkajs', undefined],
  ['confluent', 'billing'],
])('%s, as the consumer %s, gives the same keys whatever its topics become', async ([driver, name], context) => {
  const [scene, topic] = [await Scene.open(context), await Topic.create()];
  const keys = [];
  const handler = recordOrder({
    run: ({ id }, { tx, delivery }) => keys.push(delivery.orderingKey) && insert(tx, id),
  });
  for (const [round, topics] of [[topic.name], [new RegExp(`^${topic.name}$`)], [new RegExp(topic.name)]].entries()) {
    const source = driver === 'kafkajs' ? kafkaSource({ ...topic.options, topics }) : sourceOn(topic, { topics });
    await topic.send([{ key: 'customer', value: JSON.stringify({ id: `order-${round}` }) }]);
    const worker = await scene.start({ consumers: [{ name, source, handler }] });
    await expect.poll(() => scene.rows()).toHaveLength(round + 1);
    await worker.stop();
  }
  expect(new Set(keys)).toEqual(new Set(['customer']));
});
