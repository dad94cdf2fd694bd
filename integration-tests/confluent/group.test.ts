import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { kafkaRelay } from '../faults/kafka-relay.ts';
import { recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { ack, bodiesOf, never, numbered, receive, Topic } from '../kafka/topic.ts';
import { open, sourceOn } from './driver.ts';

const protocols = ['classic', 'consumer'];
const partitionOf = ({ id }) => Number(id.split(':')[1]);
const inEach = (partitions, values) =>
  numbered(partitions).flatMap((partition) => values.map((value) => ({ value, partition: Number(partition) })));
const whenLost = ({ lost }) => lost.aborted || once(lost, 'abort');

async function members(topic) {
  const { groups } = await topic.admin((admin) => admin.describeGroups([topic.name]));
  return groups[0].members.map(({ memberId }) => memberId).sort();
}

test.for(protocols)(
  'in a rolling restart of four workers under the %s protocol, no handler is aborted on a partition that did not move',
  async (protocol, context) => {
    const topic = await Topic.create(12);
    const scene = await Scene.open(context);
    const ids = numbered(12);
    await topic.send(ids.map((id) => ({ value: JSON.stringify({ id }), partition: Number(id) })));
    // Each partition has one record, whose handler runs until it is aborted or the test lets all of them finish.
    const runs = [];
    const finished = new AbortController();
    const start = (name) => {
      async function run({ id }, { tx, signal }) {
        const entry = { id, name, signal };
        runs.push(entry);
        if (!finished.signal.aborted) await once(AbortSignal.any([signal, finished.signal]), 'abort');
        signal.throwIfAborted();
        await tx.query('insert into orders (id) values ($1)', [id]);
      }
      const handler = recordOrder({ run, retry: { attempts: 20, delay: 50 }, lease: { stallAfter: '5m', cap: '10m' } });
      const source = sourceOn(topic, { librdkafka: { 'group.protocol': protocol } });
      return scene.start({
        ledger: scene.anotherLedger(),
        consumers: [{ source, handler, concurrency: 12 }],
        shutdownGrace: 200,
      });
    };
    const workers = new Map();
    /** Waits until every partition has a running handler and the workers have equal shares. */
    async function settled() {
      const running = () => runs.filter(({ signal }) => !signal.aborted);
      const shares = () => [...workers.keys()].map((name) => running().filter((run) => run.name === name).length);
      await expect.poll(shares).toEqual(Array(workers.size).fill(12 / workers.size));
      return running();
    }
    for (const name of ['a', 'b', 'c', 'd']) {
      workers.set(name, await start(name));
      await settled();
    }

    let before = await settled();
    async function expectOnlyMovedAborted(count) {
      const after = await settled();
      const moved = before.filter(({ id, name }) => after.find((run) => run.id === id).name !== name);
      expect(before.filter(({ signal }) => signal.aborted)).toEqual(moved);
      expect(moved).toHaveLength(count);
      before = after;
    }
    for (const name of ['a', 'b', 'c', 'd']) {
      await workers.get(name).stop();
      workers.delete(name);
      await expectOnlyMovedAborted(3);
      workers.set(`new ${name}`, await start(`new ${name}`));
      await expectOnlyMovedAborted(3);
    }

    finished.abort();
    await expect.poll(() => topic.committed()).toEqual(Array(12).fill(1));
    expect((await scene.rows()).sort()).toEqual(ids.toSorted());
  },
);

test.for(protocols)(
  'under the %s protocol, a partition that moved is never committed by its former owner',
  async (protocol) => {
    const topic = await Topic.create(2);
    await topic.send(inEach(2, numbered(3)));
    const options = { librdkafka: { 'group.protocol': protocol } };
    const first = await open(topic, options);
    const held = await receive(first, 6);
    await ack(
      first,
      held.filter(({ id }) => id.endsWith(':0')),
    );
    const behindTheGap = held
      .filter(({ id }) => id.endsWith(':2'))
      .map((delivery) => [delivery, ack(first, [delivery])]);

    const second = await open(topic, options);
    const takenOver = await receive(second, 2);
    const moved = partitionOf(takenOver[0]);
    const gaps = held.filter(({ id }) => id.endsWith(':1')).sort((a) => (partitionOf(a) === moved ? -1 : 1));

    expect(bodiesOf(takenOver)).toEqual(['1', '2']);
    expect(gaps.map(({ lost }) => lost.aborted)).toEqual([true, false]);
    expect(await ack(first, gaps)).toEqual(['refused', 'accepted']);
    for (const [delivery, result] of behindTheGap) {
      expect(await result).toEqual([partitionOf(delivery) === moved ? 'refused' : 'accepted']);
    }
    expect(await topic.committed()).toEqual(moved === 0 ? [1, 3] : [3, 1]);
  },
);

test('an eager strategy gives up every partition, and loses nothing', async () => {
  const topic = await Topic.create(2);
  await topic.send(inEach(2, ['x']));
  const options = { librdkafka: { 'partition.assignment.strategy': 'range' } };
  const first = await open(topic, options);
  const held = await receive(first, 2);

  const second = await open(topic, options);
  await Promise.all(held.map(whenLost));

  for (const member of [first, second]) expect(await ack(member, await receive(member, 1))).toEqual(['accepted']);
  expect(await topic.committed()).toEqual([1, 1]);
});

test("a member that was cut off does not move the new owner's commit back when it returns", async () => {
  const topic = await Topic.create();
  await topic.send(numbered(3));
  const proxy = await faultProxy(topic.server);
  const cutOff = await open(topic, { brokers: [await kafkaRelay(proxy)], sessionTimeout: '3s' });
  const held = await receive(cutOff, 3);
  await ack(cutOff, [held[0]]);
  await proxy.refuse();
  const stale = ack(cutOff, [held[1]]);
  const owner = await open(topic);
  await ack(owner, await receive(owner, 2));
  await owner.close();

  await proxy.heal();
  await topic.send(['later']);

  expect(bodiesOf(await vi.waitFor(() => receive(cutOff, 1), 60_000))).toEqual(['later']);
  expect(await stale).toEqual(['unknown']);
  expect(await topic.committed()).toEqual([3]);
});

test('a member that takes nothing for longer than max.poll.interval.ms keeps its place, and then reads on', async () => {
  const topic = await Topic.create();
  await topic.send(numbered(3_000));
  const librdkafka = { 'max.poll.interval.ms': 4_000 };
  const subscription = await open(topic, { sessionTimeout: '4s', runAhead: { records: 300 }, librdkafka });
  const held = await receive(subscription, 300);
  const before = await members(topic);

  await sleep(6_000);

  expect(await members(topic)).toEqual(before);
  const bodies = [];
  for (let batch = held; batch.length > 0; batch = await receive(subscription, Math.min(300, 3_000 - bodies.length))) {
    expect(new Set(await ack(subscription, batch))).toEqual(new Set(['accepted']));
    bodies.push(...bodiesOf(batch));
  }
  expect(bodies).toEqual(numbered(3_000));
});

test('a static member that restarts gets its partition back, and the other member keeps its own', async () => {
  const topic = await Topic.create(2);
  const as = (id) => ({ librdkafka: { 'group.instance.id': id } });
  const [stays, restarts] = [await open(topic, as('stays')), await open(topic, as('restarts'))];
  await expect.poll(async () => (await restarts.lag()).partitions.held).toBe(1);
  await topic.send(inEach(2, ['x']));
  const [[kept], [left]] = [await receive(stays, 1), await receive(restarts, 1)];

  await restarts.close();
  expect(await members(topic)).toHaveLength(2);
  const [again] = await receive(await open(topic, as('restarts')), 1);

  expect(again.id).toBe(left.id);
  expect(kept.lost.aborted).toBe(false);
});

test('a static member whose id is taken loses its records, says why, and joins again', async () => {
  const topic = await Topic.create();
  await topic.send(['x']);
  const options = { librdkafka: { 'group.instance.id': 'shared' } };
  const fenced = await open(topic, options);
  const [held] = await receive(fenced, 1);

  const rival = await open(topic, options);
  await whenLost(held);
  await rival.close();

  await expect(fenced.receive(1, never)).rejects.toThrow(/group\.instance\.id/);
  expect(await ack(fenced, await vi.waitFor(() => receive(fenced, 1), 60_000))).toEqual(['accepted']);
});

test('members that look up their lag and close in the middle of rebalances all leave', async () => {
  const topic = await Topic.create(6);
  await topic.send(inEach(6, numbered(500)));
  async function visit(receives) {
    const member = await open(topic);
    const lookup = member.lag().catch(() => {});
    for (let count = 0; count < receives; count++) {
      void ack(member, await member.receive(10, AbortSignal.timeout(100)));
    }
    await lookup;
    await member.close();
  }

  for (let round = 0; round < 4; round++) await Promise.all([1, 3, 6].map(visit));

  await expect.poll(() => members(topic)).toEqual([]);
});

test('an outage is an error of receive, and not an empty topic', async () => {
  const topic = await Topic.create();
  const proxy = await faultProxy(topic.server);
  const subscription = await open(topic, { brokers: [await kafkaRelay(proxy)], sessionTimeout: '3s' });

  await proxy.refuse();

  await expect(subscription.receive(1, never)).rejects.toMatchObject({ code: 'SOURCE_UNREACHABLE' });
  await proxy.heal();
});
