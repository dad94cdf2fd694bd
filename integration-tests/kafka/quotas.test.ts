import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { ack, numbered, receive, Topic } from './topic.ts';

function field(size, write, value) {
  const bytes = Buffer.alloc(size);
  bytes[write](value);
  return bytes;
}
const int16 = (value) => field(2, 'writeInt16BE', value);
const int32 = (value) => field(4, 'writeInt32BE', value);
const text = (value) => Buffer.concat([int16(value.length), Buffer.from(value)]);

/** Gives a quota to the client id that is the topic's name. kafkajs has no AlterClientQuotas, so this is its version 0. */
async function setQuota({ name: clientId, server }, quota, bytesPerSecond) {
  const header = [int16(49), int16(0), int32(1), text('test')];
  const entity = [int32(1), text('client-id'), text(clientId)];
  const change = [int32(1), text(quota), field(8, 'writeDoubleBE', bytesPerSecond), Buffer.of(0)];
  const request = Buffer.concat([...header, int32(1), ...entity, ...change, Buffer.of(0)]);
  const socket = connect(server.port, server.host);
  socket.write(Buffer.concat([int32(request.length), request]));
  const [reply] = await once(socket, 'data');
  socket.destroy();
  expect(reply.readInt16BE(16)).toBe(0);
}

/** Makes a topic, by when the broker has applied the quota: it learns of both from one log, in order. */
async function limited(quota, bytesPerSecond, partitions) {
  const client = await Topic.create();
  await setQuota(client, quota, bytesPerSecond);
  return { topic: await Topic.create(partitions), access: { clientId: client.name } };
}

const message = (id, bytes) => ({ id, destination: '', body: Buffer.alloc(bytes), headers: [] });
const recordsIn = async (topic) =>
  (await topic.admin((admin) => admin.fetchTopicOffsets(topic.name))).reduce((sum, { high }) => sum + Number(high), 0);

// A broker measures over ten seconds, so twice that much at once mutes a connection for ten: past a request's deadline.

test('a publisher waits out a throttle, and writes each message once', async () => {
  const { topic, access } = await limited('producer_byte_rate', 20_000, 2);
  const publisher = topic.publisher({ ...access, topic: topic.name });

  const results = await publisher.publish(numbered(500).map((id) => message(id, 1_550)));

  expect(new Set(results.map(({ status }) => status))).toEqual(new Set(['confirmed']));
  expect(await recordsIn(topic)).toBe(500);
});

test('a throttle that outlasts the call refuses what was not sent, and names the quota', async () => {
  const { topic, access } = await limited('producer_byte_rate', 1_000, 2);
  const publisher = topic.publisher({ ...access, topic: topic.name });

  const results = await publisher.publish([message('1', 200_000), message('2', 200_000)]);

  expect(results.toSorted((a, b) => a.status.localeCompare(b.status))).toMatchObject([
    { status: 'confirmed' },
    { status: 'refused', permanent: false, reason: expect.stringContaining('quota') },
  ]);
  expect(await recordsIn(topic)).toBe(1);
});

test('a consumer waits out a throttle with no failure, and keeps its partitions meanwhile', async () => {
  const { topic, access } = await limited('consumer_byte_rate', 20_000, 1);
  const producer = await topic.producer();
  for (let count = 0; count < 2; count++) {
    await producer.send({ topic: topic.name, messages: [{ value: Buffer.alloc(195_000) }] });
  }
  const subscription = await topic.open({ ...access, sessionTimeout: '6s' });

  expect(await ack(subscription, await receive(subscription, 2))).toEqual(['confirmed', 'confirmed']);
});
