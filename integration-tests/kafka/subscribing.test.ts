import { kafkaSource } from 'quittance/kafka';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createTopic } from '../brokers/kafka.ts';
import { recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { ack, bodiesOf, numbered, receive, receiveRest, Topic } from './topic.ts';

const inBoth = (value, timestamp?) =>
  [0, 1].map((partition) => ({ value: `${value} ${partition}`, partition, timestamp }));
/** All that comes. It stops waiting for `count`, so that a skipped record fails an assertion. */
async function all(subscription, count) {
  const deliveries = [];
  const signal = AbortSignal.timeout(45_000);
  while (deliveries.length < count && !signal.aborted) deliveries.push(...(await subscription.receive(count, signal)));
  return bodiesOf([...deliveries, ...(await receiveRest(subscription))]).sort();
}

/** A partition that has just been made can answer with an error at first. */
const eventually = (subscription, count) => vi.waitFor(() => receive(subscription, count), 60_000);

async function createBeside(topic, suffix, value) {
  const name = `${topic.name}-${suffix}`;
  await createTopic(topic.server, { topic: name, numPartitions: 1 });
  const remove = () => topic.admin((admin) => admin.deleteTopics({ topics: [name] }));
  onTestFinished(() => remove().catch(() => {}));
  await (await topic.producer()).send({ topic: name, messages: [{ key: 'k', value }] });
  return { name, remove };
}

test('a pattern takes up topics as they are created, from none, and goes on when one is deleted', async () => {
  const topic = await Topic.create();
  await topic.send(['not matched']);
  const subscription = await topic.open({ topics: [new RegExp(`^${topic.name}-`)], sessionTimeout: '3s' });

  const first = await createBeside(topic, 'a', 'first');
  expect(await eventually(subscription, 1)).toMatchObject([
    { id: `${first.name}:0:0`, orderingKey: `${first.name}:k` },
  ]);
  await first.remove();
  const second = await createBeside(topic, 'b', 'second');

  await expect.poll(async () => (await receive(subscription, 1))[0].id).toBe(`${second.name}:0:0`);
});

test("a member's pattern is followed when another member leads the group", async () => {
  const topic = await Topic.create();
  await topic.open({ sessionTimeout: '3s' });
  const follower = await topic.open({ topics: [new RegExp(`^${topic.name}-`)], sessionTimeout: '3s' });

  await createBeside(topic, 'a', 'matched');

  expect(bodiesOf(await eventually(follower, 1))).toEqual(['matched']);
});

test("'latest' skips what was there, and nothing that comes while the group is away before its first receive", async () => {
  const topic = await Topic.create(2);
  await topic.send(inBoth('old'));
  expect(await kafkaSource({ ...topic.options, startFrom: 'latest' }).describe()).toMatchObject({ backlog: 0 });
  await (await topic.open({ startFrom: 'latest' })).close();

  await topic.send(inBoth('new'));

  expect(await all(await topic.open({ startFrom: 'latest' }), 2)).toEqual(['new 0', 'new 1']);
});

test("'latest' skips nothing of a partition or a topic that is created later", async () => {
  const topic = await Topic.create();
  const options = { topics: [new RegExp(`^${topic.name}`)], startFrom: 'latest' };
  await (await topic.open(options)).close();

  await topic.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic: topic.name, count: 2 }] }));
  await createBeside(topic, 'a', 'new topic');
  await topic.send([{ value: 'new partition', partition: 1 }]);

  expect(await all(await topic.open(options), 2)).toEqual(['new partition', 'new topic']);
});

test.for(['latest', new Date(2_000)])('a start of %j does not skip a transaction that is open', async (startFrom) => {
  const topic = await Topic.create();
  await topic.send([{ value: 'old', timestamp: '1000' }]);
  const transaction = await (await topic.producer(topic.name)).transaction();
  await transaction.send({ topic: topic.name, messages: [{ value: 'open' }] });
  const subscription = await topic.open({ startFrom });
  await receiveRest(subscription);

  await transaction.commit();

  expect(await all(subscription, 1)).toEqual(['open']);
});

test("workers that start together with 'latest' all start", async () => {
  const topic = await Topic.create(2);
  await topic.send(inBoth('old'));

  await Promise.all(numbered(3).map(() => topic.open({ startFrom: 'latest' })));

  expect(await topic.committed()).toEqual([1, 1]);
});

test("'latest' is refused where it cannot be recorded", async () => {
  const topic = await Topic.create();
  await topic.open();

  await expect(topic.open({ startFrom: 'latest' })).rejects.toThrow(/startFrom.*no members/);
  await expect(topic.open({ topics: [/^no-such-topic$/], startFrom: 'latest' })).rejects.toThrow(/matches no topic/);
});

test("'latest' is refused once a consumer's offsets are gone, since it would skip what came meanwhile", async (context) => {
  const [scene, topic] = [await Scene.open(context), await Topic.create()];
  const source = kafkaSource({ ...topic.options, startFrom: 'latest' });
  const start = (name?) => scene.start({ consumers: [{ name, source, handler: recordOrder() }] });
  for (let starts = 0; starts < 2; starts++) await (await start()).stop();

  await topic.admin((admin) => admin.deleteGroups([topic.options.groupId]));

  for (const name of [undefined, 'newly-named']) await expect(start(name)).rejects.toThrow('has run before');
});

test('a date starts each partition at its first record from then on, and gives way to a commit', async () => {
  const topic = await Topic.create(2);
  await topic.send(inBoth('old', '1999'));
  await topic.send([{ value: 'on time', partition: 0, timestamp: '2000' }]);
  const startFrom = new Date(2_000);
  expect(await kafkaSource({ ...topic.options, startFrom }).describe()).toMatchObject({ backlog: 1 });
  const subscription = await topic.open({ startFrom });
  const deliveries = [...(await receive(subscription, 1)), ...(await receiveRest(subscription))];
  await ack(subscription, deliveries);
  await subscription.close();

  await topic.send(inBoth('new', '3000'));

  expect(bodiesOf(deliveries)).toEqual(['on time']);
  expect(await all(await topic.open({ startFrom: new Date() }), 2)).toEqual(['new 0', 'new 1']);
});

test('lag counts what no commit covers in the partitions that a member holds, fetched or not', async () => {
  const topic = await Topic.create(2);
  await topic.send([...inBoth('a'), ...inBoth('b')]);
  const first = await topic.open();
  await expect.poll(() => first.lag()).toEqual({ messages: 4, partitions: { held: 2, total: 2 } });

  const deliveries = await receive(first, 4);
  await ack(
    first,
    deliveries.filter(({ id }) => id.endsWith(':0')),
  );
  expect(await first.lag()).toMatchObject({ messages: 2 });

  const second = await topic.open();
  const half = { messages: 1, partitions: { held: 1, total: 2 } };
  await expect.poll(() => Promise.all([first.lag(), second.lag()])).toEqual([half, half]);
});
