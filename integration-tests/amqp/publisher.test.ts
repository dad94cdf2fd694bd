import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { amqpPublisher } from 'quittance/amqp';
import { expect, onTestFinished, test } from 'vitest';
import { brokers, freshQueue, take } from './queues.ts';

const outgoing = (id, destination, more) => ({ id, destination, body: Buffer.from(id), headers: [], ...more });
const statuses = (results) => results.map(({ status }) => status);

function publisherFor(options) {
  const publisher = amqpPublisher(options);
  onTestFinished(() => publisher.close());
  return publisher;
}

test.for(['rabbitmq', 'artemis'])('%s: 5,000 messages in one call are all confirmed', async (broker) => {
  const queue = await freshQueue(broker);
  const messages = Array.from({ length: 5_000 }, (_, index) => outgoing(String(index), 'ignored'));
  expect(new Set(statuses(await publisherFor(queue.options).publish(messages)))).toEqual(new Set(['confirmed']));
  await expect.poll(queue.backlog).toBe(5_000);
});

test.for(['rabbitmq', 'artemis'])(
  '%s: a missing queue fails only its own messages, until it is created',
  async (broker) => {
    const { options } = await freshQueue(broker);
    const late = `${options.address}-late`;
    const publisher = publisherFor({ url: options.url });
    expect(await publisher.publish([outgoing('a', late), outgoing('b', options.address)])).toMatchObject([
      { status: 'refused', permanent: false, reason: expect.stringContaining(late) },
      { status: 'confirmed' },
    ]);
    await freshQueue(broker, { name: late });
    expect(await publisher.publish([outgoing('a', late)])).toEqual([{ status: 'confirmed' }]);
  },
);

test.for(brokers)('%s: the id, the key and the standard properties come back', async (broker) => {
  const queue = await freshQueue(broker);
  const headers = [
    ['__proto__', 'kept'],
    ['amqp-content-type', 'application/json'],
    ['amqp-subject', 'größe'],
  ];
  await publisherFor(queue.options).publish([outgoing('one', '', { headers, orderingKey: 'customer' })]);
  const [delivery] = await take(await queue.open(), 1);
  expect(delivery).toMatchObject({ id: 'one', orderingKey: 'customer', headers: expect.arrayContaining(headers) });
});

test('rabbitmq: a message that no queue takes is refused', async () => {
  const { options } = await freshQueue('rabbitmq');
  const results = await publisherFor({ url: options.url }).publish([outgoing('a', '/exchanges/amq.direct/nobody')]);
  expect(results).toMatchObject([{ status: 'refused', permanent: false }]);
});

test("rabbitmq: an unusable destination is refused for good, and the publisher's own address is not", async () => {
  const { url } = (await freshQueue('rabbitmq')).options;
  const messages = [outgoing('a', '/queue/typo')];
  expect(await publisherFor({ url }).publish(messages)).toMatchObject([{ permanent: true }]);
  expect(await publisherFor({ url, address: '/queue/typo' }).publish(messages)).toMatchObject([{ permanent: false }]);
});

test('rabbitmq: a small message does not overtake a large one that a full queue refused', async () => {
  const settings = { 'x-queue-type': 'classic', 'x-max-length-bytes': 100, 'x-overflow': 'reject-publish' };
  const queue = await freshQueue('rabbitmq', { settings });
  const results = await publisherFor(queue.options).publish([
    outgoing('large', '', { orderingKey: 'a', body: Buffer.alloc(1_000) }),
    outgoing('follower', '', { orderingKey: 'a' }),
    outgoing('other', '', { orderingKey: 'b' }),
  ]);
  expect(statuses(results)).toEqual(['refused', 'refused', 'confirmed']);
});

test('an open publisher keeps the process alive for its verdict, and no longer', async () => {
  const { options } = await freshQueue('rabbitmq');
  const program = `
    const { amqpPublisher } = await import('./adapters/amqp/src/index.ts');
    const publisher = amqpPublisher(${JSON.stringify(options)});
    console.log((await publisher.publish([{ id: 'one', body: null, headers: [] }]))[0].status);`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', program];
  const cwd = new URL('../..', import.meta.url);
  expect((await promisify(execFile)(process.execPath, args, { cwd, timeout: 60_000 })).stdout).toBe('confirmed\n');
});
