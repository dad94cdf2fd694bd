import { expect, onTestFinished, test, vi } from 'vitest';
import { createTopic } from '../brokers/kafka.ts';
import { ack, bodiesOf, never, numbered, receive, receiveRest, Topic } from '../kafka/topic.ts';
import { open, sourceOn } from './driver.ts';

const inBoth = (value, timestamp?) =>
  [0, 1].map((partition) => ({ value: `${value} ${partition}`, partition, timestamp }));
const all = async (subscription, count) =>
  bodiesOf([...(await receive(subscription, count)), ...(await receiveRest(subscription))]).sort();
/** A topic that has just been made or deleted can give an error at first. */
const eventually = (subscription, count) => vi.waitFor(() => receive(subscription, count), 60_000);

async function createBeside(topic, suffix, value) {
  const name = `${topic.name}-${suffix}`;
  await createTopic(topic.server, { topic: name, numPartitions: 1 });
  let removed: Promise<void> | undefined;
  const remove = () => (removed ??= topic.admin((admin) => admin.deleteTopics({ topics: [name] })));
  onTestFinished(remove);
  await (await topic.producer()).send({ topic: name, messages: [{ key: 'k', value }] });
  return { name, remove };
}

test('only the finished prefix is committed, with the epoch of its leader', async () => {
  const topic = await Topic.create();
  await topic.send(numbered(4));
  const subscription = await open(topic);
  const [first, second, third, fourth] = await receive(subscription, 4);

  const behindTheGap = ack(subscription, [fourth]);
  expect(await ack(subscription, [first])).toEqual(['accepted']);
  expect(await topic.committed()).toEqual([1]);
  const last = ack(subscription, [second]);
  await subscription.close();

  expect([await last, await behindTheGap, third.lost.aborted]).toEqual([['accepted'], ['refused'], true]);
  const { KafkaConsumer } = (await import('@confluentinc/kafka-javascript')).default;
  const reader = new KafkaConsumer({
    'bootstrap.servers': topic.server.url,
    'group.id': topic.name,
    'enable.metrics.push': false,
  });
  await new Promise((resolve) => reader.connect({}, resolve));
  onTestFinished(() => new Promise((resolve) => reader.disconnect(resolve)));
  const stored = await new Promise((resolve) =>
    reader.committed([{ topic: topic.name, partition: 0 }], 30_000, (error, offsets) => resolve(error ?? offsets)),
  );
  expect(stored).toMatchObject([{ offset: 2, leaderEpoch: 0 }]);
});

test('work runs only so many records past one that is stuck, while other partitions go on', async () => {
  const topic = await Topic.create(2);
  await topic.send(numbered(50).map((value) => ({ value, partition: 0 })));
  const subscription = await open(topic, { runAhead: { records: 10 } });
  const [stuck, ...others] = await receive(subscription, 10);
  void ack(subscription, others);

  await topic.send([{ value: 'elsewhere', partition: 1 }]);
  expect(await all(subscription, 1)).toEqual(['elsewhere']);

  await ack(subscription, [stuck]);
  expect(bodiesOf(await receive(subscription, 10))).toEqual(numbered(20).slice(10));
});

test('a partition with runAhead.bytes uncommitted is read no further until a commit', async () => {
  const topic = await Topic.create();
  await topic.send(['x'.repeat(20_000)]);
  const subscription = await open(topic, { runAhead: { bytes: 10_000 } });
  const held = await receive(subscription, 1);

  await topic.send(['next']);
  expect(await receiveRest(subscription)).toEqual([]);
  await ack(subscription, held);

  expect(await all(subscription, 1)).toEqual(['next']);
});

test("aborted records are hidden, and the commit passes the transactions' markers", async () => {
  const topic = await Topic.create();
  const producer = await topic.producer(topic.name);
  for (const end of ['commit', 'abort']) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: topic.name, messages: [{ value: end }] });
    await transaction[end]();
  }
  const subscription = await open(topic);

  const deliveries = await receive(subscription, 1);
  await ack(subscription, deliveries);

  expect(bodiesOf(deliveries)).toEqual(['commit']);
  await expect.poll(() => topic.committed()).toEqual([4]);
});

test.for(['gzip', 'snappy', 'lz4', 'zstd'])('batches that the broker compressed with %s are read', async (codec) => {
  const topic = await Topic.create(1, { 'compression.type': codec });
  await topic.send(numbered(100));

  expect(bodiesOf(await receive(await open(topic), 100))).toEqual(numbered(100));
});

test('an offset past the end of the log is reported, and nothing is skipped', async () => {
  const topic = await Topic.create();
  await topic.send(numbered(3));
  const partitions = [{ partition: 0, offset: '999' }];
  await topic.admin((admin) => admin.setOffsets({ groupId: topic.name, topic: topic.name, partitions }));
  const subscription = await open(topic);

  await expect(subscription.receive(1, never)).rejects.toThrow(/outside the log.*999/);
  await ack(subscription, await receive(subscription, 3));
  expect(await topic.committed()).toEqual([3]);
});

test('a topic that is replaced is read from its start, and what was held of the old one commits nothing', async () => {
  const topic = await Topic.create();
  await topic.send(numbered(5));
  const subscription = await open(topic);
  const old = await receive(subscription, 5);

  await topic.admin((admin) => admin.deleteTopics({ topics: [topic.name] }));
  await createTopic(topic.server, { topic: topic.name, numPartitions: 1 });
  await topic.send(['new']);

  expect(bodiesOf(await eventually(subscription, 1))).toEqual(['new']);
  expect(new Set(await ack(subscription, old))).toEqual(new Set(['refused']));
  expect((await topic.committed())[0]).toBeLessThanOrEqual(0);
});

test('a pattern takes up topics as they are created, from none, and goes on when one is deleted', async () => {
  const topic = await Topic.create();
  await topic.send(['not matched']);
  // librdkafka's own patterns have no flags and no lookahead.
  const subscription = await open(topic, {
    topics: [new RegExp(`^${topic.name}-(?!z)[A-Z]`, 'i')],
    sessionTimeout: '3s',
  });

  const first = await createBeside(topic, 'a', 'first');
  expect(await eventually(subscription, 1)).toMatchObject([
    { id: `${first.name}:0:0`, orderingKey: `${first.name}:k` },
  ]);
  await first.remove();
  const second = await createBeside(topic, 'b', 'second');

  await expect.poll(async () => (await receive(subscription, 1))[0].id).toBe(`${second.name}:0:0`);
});

test("'latest' skips what was there, and nothing that comes later, even in a new partition", async () => {
  const topic = await Topic.create();
  await topic.send(['old']);
  expect(await sourceOn(topic, { startFrom: 'latest' }).describe()).toMatchObject({ backlog: 0 });
  await (await open(topic, { startFrom: 'latest' })).close();

  await topic.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic: topic.name, count: 2 }] }));
  await expect.poll(() => topic.admin((admin) => admin.fetchTopicOffsets(topic.name))).toHaveLength(2);
  await topic.send(inBoth('new'));

  expect(await all(await open(topic, { startFrom: 'latest' }), 2)).toEqual(['new 0', 'new 1']);
});

test("'latest' is refused for a consumer that has run and whose offsets are gone", async () => {
  const source = sourceOn(await Topic.create(), { startFrom: 'latest' });

  await expect(source.open(never, { leaseMs: 30_000, knownAs: source.name })).rejects.toThrow(/has run before/);
});

test.for(['latest', new Date(2_000)])('a start of %s does not skip a transaction that is open', async (startFrom) => {
  const topic = await Topic.create();
  await topic.send([{ value: 'old', timestamp: '1000' }]);
  const transaction = await (await topic.producer(topic.name)).transaction();
  await transaction.send({ topic: topic.name, messages: [{ value: 'open' }] });
  const subscription = await open(topic, { startFrom, librdkafka: { 'group.protocol': 'consumer' } });
  await receiveRest(subscription);

  await transaction.commit();

  expect(await all(subscription, 1)).toEqual(['open']);
});

test('a date starts each partition at its first record from then on, and gives way to a commit', async () => {
  const topic = await Topic.create(2);
  await topic.send(inBoth('old', '1999'));
  await topic.send([{ value: 'on time', partition: 0, timestamp: '2000' }]);
  const startFrom = new Date(2_000);
  expect(await sourceOn(topic, { startFrom }).describe()).toMatchObject({ backlog: 1 });
  const subscription = await open(topic, { startFrom });
  const deliveries = [...(await receive(subscription, 1)), ...(await receiveRest(subscription))];
  await ack(subscription, deliveries);
  await expect.poll(() => topic.committed()).toEqual([2, 1]);
  await subscription.close();

  await topic.send(inBoth('new', '3000'));

  expect(bodiesOf(deliveries)).toEqual(['on time']);
  expect(await all(await open(topic, { startFrom: new Date() }), 2)).toEqual(['new 0', 'new 1']);
});

test('lag counts what no commit covers in the partitions that a member holds, fetched or not', async () => {
  const topic = await Topic.create(2);
  await topic.send([...inBoth('a'), ...inBoth('b')]);
  const first = await open(topic, { runAhead: { records: 1 } });
  await expect.poll(() => first.lag()).toEqual({ messages: 4, partitions: { held: 2, total: 2 } });

  await ack(first, await receive(first, 2));
  expect(await first.lag()).toMatchObject({ messages: 2 });

  const second = await open(topic);
  const half = { messages: 1, partitions: { held: 1, total: 2 } };
  await expect.poll(() => Promise.all([first.lag(), second.lag()])).toEqual([half, half]);
});
