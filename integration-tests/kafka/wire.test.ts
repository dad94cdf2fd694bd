// The real broker, behind a relay that edits its replies: it offers every version, and damages nothing on demand.

import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { kafkaFront } from '../hazards/kafka-front.ts';
import { ack, bodiesOf, never, receive, Topic } from './topic.ts';

async function editing(api, edit) {
  const { host, port } = await kafkaFront({ atEnd: (cleanUp) => onTestFinished(() => void cleanUp()) }, api, edit);
  return { socketFactory: ({ onConnect }) => connect({ host, port }, onConnect) };
}

/** `highest` is by the number of each API. */
const offering = (highest) =>
  editing('apiVersions', (reply) => {
    for (let index = 0, at = 14; index < reply.readInt32BE(10); index++, at += 6) {
      reply.writeInt16BE(highest[reply.readInt16BE(at)] ?? reply.readInt16BE(at + 4), at + 4);
    }
  });

test.for([4, 5, 6, 7, 10])(
  'an endpoint that offers Fetch %i at most is read, without what was aborted',
  async (fetch) => {
    const topic = await Topic.create(2);
    const transaction = await (await topic.producer(topic.name)).transaction();
    await transaction.send({ topic: topic.name, messages: [{ value: 'aborted', partition: 0 }] });
    await transaction.abort();
    await topic.send([0, 1].map((partition) => ({ value: `in ${partition}`, partition })));

    const deliveries = await receive(await topic.open(await offering({ 1: fetch })), 2);

    expect(bodiesOf(deliveries).sort()).toEqual(['in 0', 'in 1']);
  },
);

test("an endpoint with Kafka 1.0's versions is published to, read and committed to", async () => {
  const topic = await Topic.create();
  const old = await offering({ 0: 5, 1: 6, 2: 2, 3: 5, 8: 3, 9: 3, 10: 1, 11: 2, 12: 1, 13: 1, 14: 1 });
  const subscription = await topic.open({ ...old, topics: [new RegExp(topic.name)], startFrom: 'latest' });

  await topic.publisher(old).publish([{ id: '1', destination: topic.name, body: null, headers: [] }]);

  expect(await ack(subscription, await receive(subscription, 1))).toEqual(['confirmed']);
});

test('an endpoint that is older than Kafka 0.11 is refused at open', async () => {
  const topic = await Topic.create();

  await expect(topic.open(await offering({ 1: 3 }))).rejects.toThrow(/too old.*Fetch 3/);
});

test('a damaged batch is reported, holds its partition and no other, and is read once it is sound', async () => {
  const topic = await Topic.create(2);
  await topic.send([{ value: 'amount 100', partition: 0 }]);
  await topic.send([0, 1].map((partition) => ({ value: `later in ${partition}`, partition })));
  const damaging = await editing('fetch', (reply) => {
    if (reply.includes('amount 100')) reply.write('amount 900', reply.indexOf('amount 100'));
  });
  const subscription = await topic.open(damaging);

  const beside = await receive(subscription, 1);
  await expect(subscription.receive(1, never)).rejects.toThrow(/:0:0 cannot be read.*CRC-32C/);
  await ack(subscription, beside);
  await subscription.close();

  expect(bodiesOf(beside)).toEqual(['later in 1']);
  expect(bodiesOf(await receive(await topic.open(), 2))).toEqual(['amount 100', 'later in 0']);
});
