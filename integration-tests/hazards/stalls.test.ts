import crc32c from 'crc-32/crc32c.js';
import { test } from 'vitest';
import { latch } from '../../packages/core/test/worker/shop.ts';
import amqp from '../brokers/amqp.ts';
import kafkas from '../brokers/kafka.ts';
import { sourceOf } from '../brokers/spec.ts';
import sqs from '../brokers/sqs.ts';
import { sized } from '../size.ts';
import { kafkaFront } from './kafka-front.ts';
import { insert, numberedOrders, recordOrder } from './orders.ts';
import { send } from './queues.ts';
import { Scene } from './scene.ts';
import { sqsFront } from './sqs-front.ts';

const [kafka] = kafkas;
const receiveFailures = ({ logged }) =>
  logged.flatMap(({ message, reason }) => (message === 'could not receive; trying again' ? reason : []));

test.concurrent('a receive that is never answered ends in a warning, and the next one works', async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(sqs[0]);
  let receives = 0;
  const ReceiveMessage = (request, pass) => (++receives === 1 ? new Promise(() => {}) : pass(request));
  await send(queue, { id: 'a' });
  await scene.consume(queue.through(await sqsFront(scene, { ReceiveMessage })), { handler: recordOrder() });

  await expect.poll(() => scene.evidence('a')).toMatchObject({ state: 'acknowledged' });
  expect(receiveFailures(scene)).toEqual([expect.stringMatching(/no answer/)]);
  expect(scene.logged).toContainEqual(expect.objectContaining({ message: 'receiving again' }));
});

// A running Kafka cannot be kept from electing a coordinator, so its replies are edited.
test.concurrent("a worker that starts before Kafka's coordinator is ready consumes once it is", async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(kafka);
  const [errorCodeAt, coordinatorNotAvailable] = [12, 15];
  let [ready, refusals] = [false, 0];
  const front = await kafkaFront(scene, 'findCoordinator', (reply) => {
    if (ready) return;
    reply.writeInt16BE(coordinatorNotAvailable, errorCodeAt);
    refusals++;
  });
  await send(queue, { id: 'a' });
  await scene.consume(queue.through(front), { handler: recordOrder() });
  await expect.poll(() => refusals).toBeGreaterThan(12);
  expect(await scene.rows()).toEqual([]);

  ready = true;
  await expect.poll(queue.backlog, { interval: 250 }).toBe(0);
  expect(await scene.rows()).toEqual(['a']);
});

// Every compression that Kafka accepts can be read, so the batch is marked with another on its way out.
test.concurrent('a batch in an unknown compression is named in the log, and is not skipped', async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(kafka);
  await send(queue, { id: 'unreadable', customer: 'c' });
  await send(queue, { id: 'behind', customer: 'c' });
  // From a batch's flags to its first value: the rest of its header, and the header of a short record.
  const flagsToValue = 40 + 7;
  let readable = false;
  const front = await kafkaFront(scene, 'fetch', (reply) => {
    const value = reply.indexOf('{"id":"unreadable"');
    if (value < 0 || readable) return;
    const flags = value - flagsToValue;
    reply.writeInt16BE(5, flags);
    // The batch's length counts from nine bytes before its flags, and its checksum is the last four of those.
    reply.writeInt32BE(crc32c.buf(reply.subarray(flags, flags - 9 + reply.readInt32BE(flags - 13))), flags - 4);
  });
  await scene.consume(queue.through(front), { handler: recordOrder() });

  await expect
    .poll(() => receiveFailures(scene))
    .toContainEqual(expect.stringMatching(/:\d:0 cannot be read.*compression \(type 5\)/));
  expect([await scene.rows(), await queue.backlog()]).toEqual([[], 2]);

  readable = true;
  await expect.poll(queue.backlog, { interval: 250 }).toBe(0);
  expect(await scene.rows()).toEqual(['unreadable', 'behind']);
});

test.concurrent.for(amqp)(
  '$name: one held message stops neither another queue nor its own',
  { timeout: 900_000 },
  async (broker, context) => {
    const { expect } = context;
    const scene = await Scene.open(context);
    const [own, other] = [await scene.queueOn(broker), await scene.queueOn(broker)];
    const count = sized({ small: 200, full: 5_000 });
    const [started, finish] = [latch(), latch()];
    const run = async ({ id }, { tx }) => {
      if (id === 'held') {
        started.open();
        await finish.opened;
      }
      await insert(tx, id);
    };
    const consumerOf = async ({ source }) => ({ source: await sourceOf(source), handler: recordOrder({ run }) });
    await scene.start({ consumers: [await consumerOf(own), await consumerOf(other)] });
    await send(own, { id: 'held' });
    await started.opened;

    const unhurried = { interval: 250, timeout: 400_000 };
    await send(other, ...numberedOrders(count, 'other-'));
    await expect.poll(other.backlog, unhurried).toBe(0);
    await send(own, ...numberedOrders(count, 'own-'));
    await expect.poll(async () => (await scene.rows()).length, unhurried).toBe(2 * count);
    await expect.poll(own.backlog, unhurried).toBe(1);

    finish.open();
    await expect.poll(own.backlog, unhurried).toBe(0);
    expect(await scene.evidence('held')).toMatchObject({ fence: 1, deliveries: [{}] });
  },
);
