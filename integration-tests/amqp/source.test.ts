import { randomUUID } from 'node:crypto';
import { amqpSource } from 'quittance/amqp';
import rhea from 'rhea';
import { describe, expect, test } from 'vitest';
import { artemisCall } from '../brokers/amqp-admin.ts';
import { freePort } from '../servers/free-port.ts';
import { ack, brokers, freshQueue, never, numbered, take, textOf } from './queues.ts';

const { data_section, data_sections, sequence_section, sequence_sections } = rhea.message;
const long = (hex) => rhea.types.wrap_long(Buffer.from(hex, 'hex'));
const ulong = (hex) => rhea.types.wrap_ulong(Buffer.from(hex, 'hex'));
const uuid = '00112233-4455-6677-8899-aabbccddeeff';

describe.for(brokers)('%s', (broker) => {
  const canReject = broker !== 'activemq';

  test('each of 300 mixed outcomes reaches its own message, in one call or in calls side by side', async () => {
    const queue = await freshQueue(broker);
    await queue.send(numbered(300));
    const subscription = await queue.open();
    const actions = ['ack', 'release', canReject ? 'reject' : 'ack', 'release', 'ack', canReject ? 'reject' : 'ack'];
    const settlements = (await take(subscription, 300)).map((delivery, index) => ({
      delivery,
      action: actions[index % actions.length],
      delayMs: 0,
      reason: 'a test',
    }));
    await subscription.settle(settlements.slice(0, 150));
    await Promise.all(settlements.slice(150).map((settlement) => subscription.settle([settlement])));

    const released = settlements.filter(({ action }) => action === 'release').map(({ delivery }) => textOf(delivery));
    expect((await take(subscription, 100)).map(textOf).sort()).toEqual(released.sort());
    if (canReject) await expect.poll(queue.deadLetters).toBe(100);
    await subscription.close();
    await expect.poll(queue.backlog).toBe(100);
  });

  test('10,000 messages pass a held one, which can still be acked', async () => {
    const queue = await freshQueue(broker);
    await queue.send(numbered(10_001));
    const subscription = await queue.open();
    const [slow] = await take(subscription, 1);
    for (let round = 0; round < 20; round++) await subscription.settle((await take(subscription, 500)).map(ack));
    expect(await subscription.settle([ack(slow)])).toEqual([{ status: subscription.scope.ackProves }]);
    await subscription.close();
    await expect.poll(queue.backlog).toBe(0);
  });

  test('a consumer holds no more than it asked for', async () => {
    const queue = await freshQueue(broker);
    await queue.send(numbered(50));
    await take(await queue.open(), 3);
    expect(await take(await queue.open(), 47)).toHaveLength(47);
  });

  test('credit that is left from a large receive is taken back for a small one', async () => {
    const queue = await freshQueue(broker);
    const subscription = await queue.open();
    await queue.send(numbered(1));
    await subscription.receive(500, never);
    const small = take(subscription, 1);
    const other = await queue.open();
    await queue.send(numbered(50));
    await small;
    expect(await take(other, 49)).toHaveLength(49);
  });

  test('a stopped receive leaves no credit behind', async () => {
    const queue = await freshQueue(broker);
    expect(await (await queue.open()).receive(100, AbortSignal.timeout(100))).toEqual([]);
    await queue.send(numbered(20));
    expect(await take(await queue.open(), 20)).toHaveLength(20);
  });

  test('every kind of body becomes bytes', async () => {
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const large = Buffer.alloc(1_000_000, everyByte);
    const wide = { a: long('0020000000000001'), b: long('8000000000000000'), c: ulong('ffffffffffffffff') };
    const cases = [
      [data_section(large), large],
      [data_sections([Buffer.from('{"a"'), Buffer.from(':1}')]), '{"a":1}'],
      ['größe 🧾', 'größe 🧾'],
      ['', ''],
      [everyByte, everyByte],
      [null, null],
      [1.5, '1.5'],
      [wide, '{"a":9007199254740993,"b":-9223372036854775808,"c":18446744073709551615}'],
      [[true, null, 'a"b', [], {}], '[true,null,"a\\"b",[],{}]'],
      [[new Date(0), Buffer.of(255)], '["1970-01-01T00:00:00.000Z","/w=="]'],
      [{ typecode: 117, content: 'x' }, '{"typecode":117,"content":"x"}'],
      [new Map([['__proto__', 1]]), '{"__proto__":1}'],
      [sequence_section([1, 'two']), '[1,"two"]'],
      [sequence_sections([[1], [2, [3]]]), '[1,2,[3]]'],
    ];
    const queue = await freshQueue(broker);
    await queue.send(cases.map(([body]) => ({ body })));
    const bodies = (await take(await queue.open(), cases.length)).map(({ body }) => body?.toString('hex'));
    expect(bodies).toEqual(cases.map(([, bytes]) => (bytes === null ? undefined : Buffer.from(bytes).toString('hex'))));
  });

  test('ids and properties of every type become text', async () => {
    const queue = await freshQueue(broker);
    const ids = ['one', ulong('0020000000000001'), rhea.string_to_uuid(uuid), rhea.types.wrap_binary(Buffer.of(255))];
    const rest = { body: '', subject: 'placed', application_properties: { big: long('0020000000000001'), yes: true } };
    await queue.send([...ids.map((message_id) => ({ message_id, ...rest })), rest]);
    const deliveries = await take(await queue.open(), 5);
    expect(deliveries.map(({ id }) => id)).toEqual(['one', '9007199254740993', uuid, '/w==', undefined]);
    expect(Object.fromEntries(deliveries[0].headers)).toMatchObject({
      big: '9007199254740993',
      yes: 'true',
      'amqp-subject': 'placed',
    });
  });

  test('where a rejected message would be discarded, it is not rejected', async () => {
    const queue = await freshQueue(broker, { deadLetters: false });
    await queue.send(numbered(1));
    const subscription = await queue.open();
    const [delivery] = await take(subscription, 1);
    expect(subscription.scope.canReject).toBe(false);
    expect(await subscription.settle([{ action: 'reject', delivery, reason: 'x' }])).toMatchObject([
      { status: 'refused' },
    ]);
    await subscription.close();
    await expect.poll(queue.backlog).toBe(1);
  });
});

// ActiveMQ Classic keeps no order, tells nothing of a queue, and creates one that is missing.
describe.for(['rabbitmq', 'artemis'])('%s', (broker) => {
  test('a released message is not overtaken by those of its key that had already arrived', async () => {
    const queue = await freshQueue(broker);
    const subscription = await queue.open();
    const [head, ...followers] = numbered(6).map((message) => ({ ...message, group_id: 'customer' }));
    await queue.send([head]);
    const [delivery] = await subscription.receive(10, never);
    await queue.send(followers);
    await subscription.settle([{ action: 'release', delivery, delayMs: 0 }]);
    expect((await take(subscription, 6)).map(textOf)).toEqual(['0', '1', '2', '3', '4', '5']);
  });

  test('describe reads the backlog and the delivery limit', async () => {
    const settings = broker === 'rabbitmq' ? { 'x-delivery-limit': 4 } : { maxDeliveryAttempts: 5 };
    const queue = await freshQueue(broker, { settings });
    await queue.send(numbered(3));
    await expect
      .poll(() => amqpSource(queue.options).describe())
      .toMatchObject({ backlog: 3, deliveryLimit: 5, deadLetterTarget: expect.any(String) });
    expect((await queue.open()).scope).toMatchObject({ deliveryLimit: 5, client: expect.stringMatching(/^rhea 3\./) });
  });

  test('a wrong queue, password or port is named, and no queue is created', async () => {
    const queue = await freshQueue(broker);
    const naming = (code, text) => ({ code, message: expect.stringContaining(text) });
    const missing = naming('SOURCE_NOT_FOUND', 'address (no-such-queue)');
    await expect(queue.open({ address: 'no-such-queue' })).rejects.toMatchObject(missing);
    await expect(amqpSource({ ...queue.options, address: 'no-such-queue' }).describe()).rejects.toMatchObject(missing);
    await expect(queue.open({ password: 'wrong' })).rejects.toMatchObject(naming('SOURCE_DENIED', 'password'));
    const url = `amqp://127.0.0.1:${await freePort()}`;
    await expect(queue.open({ url })).rejects.toMatchObject(naming('SOURCE_UNREACHABLE', 'ECONNREFUSED'));
  });
});

describe('rabbitmq', () => {
  test('a bare name is taken as it is, whatever its characters', async () => {
    const queue = await freshQueue('rabbitmq', { name: `eu/größe 100% ${randomUUID()}` });
    await queue.send(numbered(1));
    expect(await take(await queue.open(), 1)).toHaveLength(1);
  });

  test('an address of the old syntax, which would create a queue, is refused', async () => {
    const queue = await freshQueue('rabbitmq');
    await expect(queue.open({ address: '/queue/typo' })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });

  test('a stream, which would skip what arrives between connections, is refused', async () => {
    const queue = await freshQueue('rabbitmq', { deadLetters: false, settings: { 'x-queue-type': 'stream' } });
    await expect(queue.open()).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining('is a stream'),
    });
  });

  test('a quorum queue with no limit among its arguments is taken to have the default', async () => {
    const queue = await freshQueue('rabbitmq');
    await queue.send(numbered(1));
    const subscription = await queue.open();
    expect(subscription.scope.deliveryLimit).toBe(21);
    for (let count = 1; count <= 21; count++) {
      const [delivery] = await take(subscription, 1);
      await subscription.settle([{ action: 'release', delivery, delayMs: 0 }]);
    }
    await expect.poll(queue.deadLetters).toBe(1);
  });

  test('a path names the virtual host', async () => {
    const queue = await freshQueue('rabbitmq');
    await expect(queue.open({ url: `${queue.options.url}/elsewhere` })).rejects.toThrow(/virtual host/);
  });

  test.for([
    ['quorum', 2],
    ['classic', undefined],
  ])('the second delivery from a %s queue has the count %s', async ([type, count]) => {
    const queue = await freshQueue('rabbitmq', { settings: { 'x-queue-type': type } });
    await queue.send(numbered(1));
    const subscription = await queue.open();
    const [delivery] = await take(subscription, 1);
    await subscription.settle([{ action: 'release', delivery, delayMs: 0 }]);
    const [again] = await take(subscription, 1);
    expect([delivery.receiveCount, again.receiveCount]).toEqual([1, count]);
  });
});

describe('activemq', () => {
  test('a wrong password is named', async () => {
    const queue = await freshQueue('activemq');
    await expect(queue.open({ password: 'wrong' })).rejects.toMatchObject({ code: 'SOURCE_DENIED' });
  });

  test('the flow goes on after many releases', async () => {
    const queue = await freshQueue('activemq');
    await queue.send(numbered(50));
    const subscription = await queue.open();
    for (let round = 0; round < 10; round++) {
      const held = await take(subscription, 5);
      await subscription.settle(held.map((delivery) => ({ action: 'release', delivery, delayMs: 0 })));
    }
    expect(new Set((await take(subscription, 50)).map(textOf)).size).toBe(50);
  });
});

test.for([
  ['activemq', (name) => ({ address: `topic://${name}` })],
  ['artemis', (name) => ({ address: name, capabilities: ['topic'] })],
])('%s: a topic, which would skip what arrives between connections, is refused', async ([broker, options]) => {
  const queue = await freshQueue(broker);
  const topic = `${queue.options.address}-topic`;
  if (broker === 'artemis') await artemisCall(queue.server, 'broker', 'createAddress', topic, 'MULTICAST');
  await expect(queue.open(options(topic))).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringContaining('is a topic'),
  });
});
