import { connect } from 'amqplib';
import { PermanentError, route } from 'quittance';
import { amqpPublisher, amqpSource } from 'quittance/amqp';
import { expect, onTestFinished, test } from 'vitest';
import { insert, recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { lastRelease } from '../upgrade/release.ts';
import { workflow } from '../workers/protocol.ts';
import { ack, brokers, freshQueue, take } from './queues.ts';

const decision = { by: 'ann', reason: 'A test.' };
const order = Buffer.from('{"id":"a"}');
const declined = () => Promise.reject(new PermanentError('Declined.'));

/** A queue that is bound to a topic exchange, and an AMQP 0-9-1 channel that publishes there. */
async function boundQueue() {
  const queue = await freshQueue('rabbitmq');
  const connection = await connect(queue.options.url);
  onTestFinished(() => connection.close());
  const channel = await connection.createConfirmChannel();
  const exchange = `${queue.options.address}-events`;
  await channel.assertExchange(exchange, 'topic', { autoDelete: true });
  await channel.bindQueue(queue.options.address, exchange, '#');
  const publish = (routingKey, properties) => {
    channel.publish(exchange, routingKey, order, { persistent: true, ...properties });
    return channel.waitForConfirms();
  };
  return { ...queue, source: amqpSource(queue.options), channel, exchange, publish };
}

const properties = {
  type: 'OrderPlaced',
  appId: 'shop',
  userId: 'test',
  priority: 3,
  timestamp: 1_700_000_000,
  expiration: '600000',
  contentType: 'application/json',
  headers: { 'x-event-type': 'placed', 'x-hops': ['a', { n: 1 }], plain: 7 },
};
const headersOn = ({ exchange }) => ({
  'x-event-type': 'placed',
  'x-hops': '["a",{"n":1}]',
  plain: '7',
  'x-routing-key': 'order.placed',
  'x-exchange': exchange,
  'x-basic-type': 'OrderPlaced',
  'amqp-group-id': 'shop',
  'amqp-user-id': 'test',
  'amqp-priority': '3',
  'amqp-ttl': '600000',
  'amqp-creation-time': '2023-11-14T22:13:20.000Z',
  'amqp-content-type': 'application/json',
});

test('what an AMQP 0-9-1 publisher says reaches the route and the handler, also out of custody', async (context) => {
  const [scene, queue] = [await Scene.open(context), await boundQueue()];
  const seen = [];
  const placed = recordOrder({
    run: ({ id }, { tx, delivery }) => (seen.push({ ...delivery.headers }) === 1 ? declined() : insert(tx, id)),
  });
  const handler = route({ by: { header: 'x-event-type' }, to: { placed }, otherwise: 'skip' });
  await queue.publish('order.placed', properties);
  await scene.start({ consumers: [{ source: queue.source, handler }] });

  await expect.poll(() => scene.ledger.custody()).toHaveLength(1);
  await scene.ledger.redriveAll({}, decision);
  await expect.poll(() => scene.rows()).toEqual(['a']);
  expect(seen).toEqual([headersOn(queue), headersOn(queue)]);
});

test('a dead letter that is published keeps it all, and does not expire', async (context) => {
  const [scene, queue, dead] = [await Scene.open(context), await boundQueue(), await freshQueue('rabbitmq')];
  await queue.publish('order.placed', properties);
  const consumer = { source: queue.source, handler: recordOrder({ run: declined }) };
  await scene.start({ consumers: [{ ...consumer, deadLetter: amqpPublisher(dead.options) }] });

  const subscription = await dead.open();
  const [copy] = await take(subscription, 1);
  expect(Object.fromEntries(copy.headers.map(([name, value]) => [name, String(value)]))).toMatchObject(
    headersOn(queue),
  );
  expect(new Map(copy.headers).size).toBe(copy.headers.length);
  await subscription.close();
  await expect.poll(dead.backlog).toBe(1);
  const old = await queue.channel.get(dead.options.address);
  expect(old.properties).toMatchObject({
    type: 'OrderPlaced',
    appId: 'shop',
    expiration: undefined,
    headers: { 'x-event-type': 'placed', 'x-routing-key': 'order.placed' },
  });
});

test("the broker's own dead letter has the headers and its history", async () => {
  const queue = await boundQueue();
  await queue.publish('order.placed', properties);
  const subscription = await queue.open();
  await subscription.settle([{ action: 'reject', delivery: (await take(subscription, 1))[0], reason: 'A test.' }]);
  const [copy] = await take(await queue.open({ address: `${queue.options.address}-dead` }), 1);
  const headers = Object.fromEntries(copy.headers);
  expect(headers['x-event-type']).toBe('placed');
  expect(JSON.parse(headers['x-opt-deaths'])).toMatchObject([{ 'routing-keys': ['order.placed'], reason: 'rejected' }]);
});

test.for(brokers)('%s: annotations and properties are headers, and a published copy has the same', async (broker) => {
  const queue = await freshQueue(broker);
  const sent = {
    to: 'elsewhere',
    group_id: 'g',
    group_sequence: 2,
    reply_to_group_id: 'r',
    creation_time: new Date(5),
  };
  await queue.send([{ ...sent, body: 'one', message_annotations: { 'x-kind': 'placed' } }]);
  const subscription = await queue.open();
  const [delivery] = await take(subscription, 1);
  await subscription.settle([ack(delivery)]);
  const publisher = amqpPublisher(queue.options);
  onTestFinished(() => publisher.close());
  await publisher.publish([{ ...delivery, id: 'copy', destination: '' }]);

  for (const { headers } of [delivery, ...(await take(subscription, 1))]) {
    expect(Object.fromEntries(headers)).toMatchObject({
      'x-kind': 'placed',
      'amqp-to': 'elsewhere',
      'amqp-group-id': 'g',
      'amqp-group-sequence': '2',
      'amqp-reply-to-group-id': 'r',
      'amqp-creation-time': '1970-01-01T00:00:00.005Z',
    });
  }
});

/** A source whose acks never reach the broker, and whose deliveries pass through `read`. */
function losingAcks(source, read = (delivery) => delivery) {
  return {
    ...source,
    async open(...args) {
      const subscription = await source.open(...args);
      return {
        scope: subscription.scope,
        receive: async (...asked) => (await subscription.receive(...asked)).map(read),
        settle: async (settlements) => settlements.map(() => ({ status: 'sent' })),
        close: () => subscription.close(),
      };
    },
  };
}

test('with no id, messages that differ only in an annotation are kept apart, and a redelivery is not', async (context) => {
  const [scene, queue] = [await Scene.open(context), await boundQueue()];
  await queue.publish('order', { headers: { 'x-event-type': 'placed' } });
  await queue.publish('order', { headers: { 'x-event-type': 'paid' } });
  await queue.publish('refund', { headers: { 'x-event-type': 'paid' } });
  const handler = route({ by: { header: 'x-event-type' }, to: { other: recordOrder() }, otherwise: 'dead-letter' });
  const first = await scene.start({ consumers: [{ source: losingAcks(queue.source), handler }] });
  await expect.poll(() => scene.ledger.custody()).toHaveLength(3);
  await first.stop();

  await scene.start({ consumers: [{ source: queue.source, handler }] });
  await expect.poll(queue.backlog).toBe(0);
  expect(await scene.ledger.custody()).toHaveLength(3);
});

test('a row of the last release is matched by its redelivery, and gains the headers that it lacked', async (context) => {
  const [scene, queue, released] = [await Scene.open(context), await boundQueue(), await lastRelease()];
  await queue.publish('order.placed', {
    appId: 'shop',
    contentType: 'application/json',
    headers: { 'x-event-type': 'placed', plain: 7 },
  });
  const headers = [
    ['plain', '7'],
    ['amqp-content-type', 'application/json'],
  ];
  const asReleased = ({ body, lost }) => ({ body, lost, headers, orderingKey: 'shop' });
  const place = { connectionString: scene.database.url, schema: 'upgraded' };
  const [oldLedger, ledger] = [released.postgresLedger(place), scene.anotherLedger(place)];
  scene.atEnd(() => oldLedger.close());
  await oldLedger.migrate();
  const run = () => Promise.reject(new released.PermanentError('Declined.'));
  const consumer = {
    source: losingAcks(queue.source, asReleased),
    handler: released.transactional({ workflow, key: ({ id }) => id, run }),
  };
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const old = released.createWorker({ ledger: oldLedger, consumers: [consumer], logger });
  await old.start();
  await expect.poll(() => oldLedger.custody()).toHaveLength(1);
  await old.stop();
  const [{ custodyId }] = await oldLedger.custody();

  await ledger.migrate();
  const subscription = await queue.open();
  const [message] = await take(subscription, 1);
  await subscription.close();
  const bound = await ledger['~store'].bindings([{ consumer: queue.source.name, message }]);
  expect(bound).toMatchObject([[{ identity: { workflow, key: 'a' } }]]);

  const types = [];
  const handler = recordOrder({
    run: ({ id }, { tx, delivery }) => {
      types.push(delivery.headers['x-event-type']);
      return insert(tx, id);
    },
  });
  await scene.start({ ledger, consumers: [{ source: queue.source, handler }] });
  await expect.poll(queue.backlog).toBe(0);
  expect(await ledger.custody()).toMatchObject([{ custodyId }]);
  await ledger.redriveAll({}, decision);
  await expect.poll(() => types).toEqual(['placed']);
});
