import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { pubsubPublisher, pubsubSource } from 'quittance/pubsub';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { server } from '../servers/index.ts';
import { EmulatorQueue } from './emulator.ts';

const never = new AbortController().signal;
const ack = (delivery) => ({ action: 'ack', delivery });
const release = (delivery) => ({ action: 'release', delivery, delayMs: 0 });
const statuses = (results) => results.map(({ status }) => status);
const bodies = (deliveries) => deliveries.map(({ body }) => String(body));
const exactlyOnce = { enableExactlyOnceDelivery: true };
const ordered = { enableMessageOrdering: true };

afterEach(() => void vi.unstubAllEnvs());

async function setUp(settings = {}, { pull = 'unary', leaseMs = 60_000, linked = false } = {}) {
  const address = await server('pubsub');
  const proxy = linked ? await faultProxy(address) : undefined;
  vi.stubEnv('PUBSUB_EMULATOR_HOST', (proxy ?? address).url);
  const queue = await new EmulatorQueue(address, randomUUID()).create(settings);
  onTestFinished(() => queue.remove());
  const source = pubsubSource({ subscription: queue.subscription, pull });
  const opened = await source.open(never, { leaseMs });
  onTestFinished(() => opened.close());
  const send = (texts, orderingKey) =>
    queue.send(texts.map((text) => ({ body: Buffer.from(text), headers: [], orderingKey })));
  async function take(count) {
    const taken = [];
    while (taken.length < count) taken.push(...(await opened.receive(count - taken.length, never)));
    return taken;
  }
  return { queue, source, opened, proxy, send, take };
}

test('the backlog that the shared tests rely on counts held and waiting messages, and takes none', async () => {
  const { queue, opened, send, take } = await setUp();
  await send(['1', '2', '3']);
  const [first] = await take(2);
  expect(await queue.backlog()).toBe(3);
  await opened.settle([ack(first)]);
  expect(await Promise.all([queue.backlog(), queue.backlog()])).toEqual([2, 2]);
  expect(await take(1)).toHaveLength(1);
});

test("a message is held for the worker's lease, and not the subscription's", async () => {
  const { queue, send, take } = await setUp({ ackDeadlineSeconds: 1 });
  await send(['ours']);
  await take(1);
  await send(['later']);
  // A message that came later has run out the subscription's lease twice before this ends.
  const seen = [];
  while (seen.length < 3) {
    const [reply] = await queue.subscriber.pull(
      { subscription: queue.subscription, maxMessages: 2 },
      { timeout: 2000 },
    );
    seen.push(...reply.receivedMessages.map(({ message }) => String(message.data)));
  }
  expect(seen).toEqual(['later', 'later', 'later']);
});

test('exactly-once: an ack ahead of its key is unknown, and a repeat in order is confirmed', async () => {
  const { opened, send, take } = await setUp({ ...exactlyOnce, ...ordered });
  await send(['1', '2', '3'], 'key');
  const deliveries = await take(3);
  expect(await opened.settle([ack(deliveries[1])])).toEqual([
    { status: 'unknown', reason: 'TRANSIENT_FAILURE_UNORDERED_ACK_ID' },
  ]);
  expect(statuses(await opened.settle(deliveries.map(ack)))).toEqual(['confirmed', 'confirmed', 'confirmed']);
});

test('exactly-once: a superseded id does not cost a live one its confirmation', async () => {
  const { opened, send, take } = await setUp(exactlyOnce);
  await send(['1', '2']);
  const [stale, live] = await take(2);
  await opened.settle([release(stale)]);
  await take(1);
  expect(statuses(await opened.settle([ack(stale), ack(live)]))).toEqual(['refused', 'confirmed']);
});

test('exactly-once: an id that a failure does not list is unknown', async () => {
  const { opened, send, take } = await setUp({ ...exactlyOnce, ...ordered });
  await send(['1', '2', '3'], 'key');
  const [first, , third] = await take(3);
  expect(await opened.settle([ack(first), ack(third)])).toEqual([
    { status: 'unknown', reason: 'another id of the same request failed' },
    { status: 'unknown', reason: 'TRANSIENT_FAILURE_UNORDERED_ACK_ID' },
  ]);
});

test('exactly-once: an ack whose reply is lost is unknown', async () => {
  const { opened, send, take, proxy } = await setUp(exactlyOnce, { linked: true });
  await send(['1']);
  const deliveries = await take(1);
  void proxy.dropReply((request) => request.includes('/subscriptions/s-'));
  expect(statuses(await opened.settle(deliveries.map(ack)))).toEqual(['unknown']);
});

test('at-least-once: the ack of a superseded id, which the emulator answers with OK, is refused', async () => {
  const { queue, opened, send, take } = await setUp({}, { leaseMs: 1000 });
  await send(['1']);
  const [stale] = await take(2);
  expect(statuses(await opened.settle([ack(stale)]))).toEqual(['refused']);
  expect(await queue.backlog()).toBe(1);
});

test.for(['unary', 'streaming'])('%s: a released head keeps its place in its key', async (pull) => {
  const { opened, send, take } = await setUp(ordered, { pull });
  await send(['1', '2', '3'], 'key');
  await opened.settle((await take(pull === 'unary' ? 1 : 3)).map(release));
  expect(bodies(await take(3))).toEqual(['1', '2', '3']);
});

test('a stream hands back what nobody takes, while it stays open', async () => {
  const { source, send, take } = await setUp({}, { pull: 'streaming', leaseMs: 600_000 });
  await send(['1', '2']);
  const [first] = bodies(await take(1));
  const other = await source.open(never, { leaseMs: 60_000 });
  onTestFinished(() => other.close());
  await expect.poll(async () => bodies(await other.receive(1, never))).toEqual([first === '1' ? '2' : '1']);
});

test('a dead-letter policy gives a count of deliveries and a limit', async () => {
  const dead = await setUp();
  const { source, opened, send, take } = await setUp({
    deadLetterPolicy: { deadLetterTopic: dead.queue.topic, maxDeliveryAttempts: 7 },
  });
  await Promise.all([send(['1']), dead.send(['uncounted'])]);
  await opened.settle((await take(1)).map(release));
  expect(await take(1)).toMatchObject([{ receiveCount: 2, enqueuedAt: expect.any(Date) }]);
  expect(await dead.take(1)).toMatchObject([{ receiveCount: undefined }]);
  expect(opened.scope).toMatchObject({ deliveryLimit: 7, redeliveryHorizonMs: 7 * 86_400_000 });
  expect(opened.scope.subscription).toBe(source.name.split(':').at(-1));
  expect(await source.describe()).toMatchObject({ deadLetterTarget: dead.queue.topic, settings: { delivery: 'pull' } });
  expect(await dead.source.describe()).toMatchObject({ deadLetterTarget: null, deliveryLimit: undefined });
});

test('a seek replays an acknowledged message under its id', async () => {
  const { queue, opened, send, take } = await setUp({ ...exactlyOnce, retainAckedMessages: true });
  await send(['1']);
  const [first] = await take(1);
  expect(statuses(await opened.settle([ack(first)]))).toEqual(['confirmed']);
  await queue.subscriber.seek({ subscription: queue.subscription, time: { seconds: 1 } });
  expect(await take(1)).toMatchObject([{ id: first.id }]);
});

test.for(['unary', 'streaming'])('%s: a missing subscription is named, at start and later', async (pull) => {
  const { queue, source, opened } = await setUp({}, { pull });
  await queue.subscriber.deleteSubscription({ subscription: queue.subscription });
  const missing = { code: 'SOURCE_NOT_FOUND', message: expect.stringContaining(queue.subscription) };
  await expect(source.open(never, { leaseMs: 1000 })).rejects.toMatchObject(missing);
  await expect(opened.receive(1, never)).rejects.toMatchObject(missing);
  await queue.subscriber.createSubscription({ name: queue.subscription, topic: queue.topic });
});

test('a silent address fails the start, naming the setting', async () => {
  const { source, proxy } = await setUp({}, { linked: true });
  proxy.silence();
  await expect(source.open(never, { leaseMs: 1000 })).rejects.toMatchObject({
    code: 'SOURCE_UNREACHABLE',
    message: expect.stringContaining('PUBSUB_EMULATOR_HOST'),
  });
  await proxy.heal();
});

test('a missing topic refuses its own messages only, and not for good', async () => {
  const { queue } = await setUp();
  const publisher = pubsubPublisher();
  onTestFinished(() => publisher.close());
  const to = (destination) => ({ id: '1', destination, body: Buffer.from('1'), headers: [] });
  expect(await publisher.publish([to(`${queue.topic}-missing`), to(queue.topic)])).toMatchObject([
    { status: 'refused', permanent: false, reason: expect.stringContaining('does not exist') },
    { status: 'confirmed' },
  ]);
});

test('a publisher that is never closed lets its process end', async () => {
  const { queue } = await setUp();
  const program = `
    const { pubsubPublisher } = await import('./adapters/pubsub/src/index.ts');
    const message = { id: '1', destination: process.argv[1], body: null, headers: [] };
    console.log((await pubsubPublisher().publish([message]))[0].status);`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', program, queue.topic];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: new URL('../..', import.meta.url) });
  expect(stdout).toBe('confirmed\n');
});
