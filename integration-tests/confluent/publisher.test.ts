import { expect, test } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { kafkaRelay } from '../faults/kafka-relay.ts';
import { bodiesOf, numbered, receive, receiveRest, Topic } from '../kafka/topic.ts';
import { publisherOn } from './driver.ts';

const message = (destination, body, orderingKey?) => ({
  id: 'id',
  destination,
  body: Buffer.from(body),
  headers: [],
  orderingKey,
});
const statuses = (results) => results.map(({ status, permanent }) => (permanent ? 'permanent' : status));

async function stored(topic, count) {
  const subscription = await topic.open();
  return bodiesOf([...(await receive(subscription, count)), ...(await receiveRest(subscription))]);
}

test('a record that the topic refuses does not condemn its batch, and its key stops there', async () => {
  const topic = await Topic.create(1, { 'max.message.bytes': '2000' });
  const sent = [['x'.repeat(3_000), 'a'], ['follower', 'a'], ...numbered(20).map((body) => [body, body])];

  const publisher = publisherOn(topic, { librdkafka: { 'linger.ms': 200 } });
  const results = await publisher.publish(sent.map(([body, key]) => message(topic.name, body, key)));

  expect(statuses(results)).toEqual(['permanent', 'refused', ...Array(20).fill('confirmed')]);
  expect((await stored(topic, 20)).sort()).toEqual(numbered(20).sort());
});

test("a record above librdkafka's default limit goes to a topic that takes it", async () => {
  const topic = await Topic.create(1, { 'max.message.bytes': '5000000' });

  expect(statuses(await publisherOn(topic).publish([message(topic.name, Buffer.alloc(3_000_000))]))).toEqual([
    'confirmed',
  ]);
});

test('a send whose reply was lost is confirmed, and written once', async () => {
  const topic = await Topic.create();
  const proxy = await faultProxy(topic.server);
  const publisher = publisherOn(topic, { brokers: [await kafkaRelay(proxy)], topic: topic.name });
  await publisher.publish([message('ignored', 'before')]);

  const dropped = proxy.dropReply((request) => request.includes('unanswered'));
  const [results] = await Promise.all([publisher.publish([message('ignored', 'unanswered')]), dropped]);

  expect(statuses(results)).toEqual(['confirmed']);
  expect(await stored(topic, 2)).toEqual(['before', 'unanswered']);
});

test('a missing topic is refused for now and not created, and an impossible name for good', async () => {
  const topic = await Topic.create();
  const destinations = [`${topic.name}-typo`, 'no spaces', topic.name];

  const results = await publisherOn(topic).publish(destinations.map((destination) => message(destination, 'x')));

  expect(statuses(results)).toEqual(['refused', 'permanent', 'confirmed']);
  expect(results[0].reason).toMatch(/UNKNOWN_TOPIC.*-typo/);
  expect(await topic.admin((admin) => admin.listTopics())).not.toContain(destinations[0]);
});
