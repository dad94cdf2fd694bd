import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createTopic, withAdmin } from '../brokers/kafka.ts';
import { publisherOf } from '../brokers/spec.ts';
import { recordOrder } from '../hazards/orders.ts';
import { Scene } from '../hazards/scene.ts';
import { threeNodes } from './three-nodes.ts';

/** `adapter` is a name in `brokers/spec.ts`. */
const drivers = [
  // One row for each driver.
  { adapter: 'kafka' },
];

const topic = 'orders';
const keys = Array.from({ length: 24 }, (_, index) => `key${index}`);
const patiently = { timeout: 120_000, interval: 250 };

/** Sends numbered orders under each key, and repeats one until it is confirmed, as the outbox does. */
function startTraffic(publisher) {
  const confirmed = new Map(keys.map((key) => [key, 0]));
  const traffic = { confirmed, unknown: 0, stopping: false };
  const sending = (async () => {
    for (let wave = keys; wave.length > 0; await sleep(200)) {
      const ids = wave.map((key) => `${key}-${confirmed.get(key)}`);
      const results = await publisher.publish(
        ids.map((id, index) => ({
          id,
          destination: topic,
          orderingKey: wave[index],
          headers: [],
          body: Buffer.from(JSON.stringify({ id })),
        })),
      );
      const failed = wave.filter((_, index) => results[index].status !== 'confirmed');
      for (const key of wave) if (!failed.includes(key)) confirmed.set(key, confirmed.get(key) + 1);
      traffic.unknown += results.filter(({ status }) => status === 'unknown').length;
      wave = traffic.stopping ? failed : keys;
    }
  })();
  return Object.assign(traffic, {
    stop() {
      traffic.stopping = true;
      return sending;
    },
  });
}

test.for(drivers)(
  "$adapter loses and doubles nothing on three nodes when the group's coordinator and a partition's leader are killed",
  async ({ adapter }, context) => {
    const nodes = await threeNodes();
    const scene = await Scene.open(context);
    const brokers = nodes.map(({ url }) => url);
    const partitionsOf = (name, node = nodes[0]) =>
      withAdmin(node, async (admin) => (await admin.fetchTopicMetadata({ topics: [name] })).topics[0].partitions);
    await createTopic(nodes[0], { topic, numPartitions: 6, replicationFactor: 3 });
    const consume = (seeds) => {
      const options = { brokers: seeds, groupId: topic, topics: [topic], sessionTimeout: '10s' };
      return scene.consume({ source: { adapter, options } }, { handler: recordOrder() });
    };
    const publisher = await publisherOf({ adapter, options: { brokers } });
    scene.atEnd(() => publisher.close());
    await consume(brokers);
    const traffic = startTraffic(publisher);
    scene.atEnd(() => Promise.race([traffic.stop(), sleep(5_000)]));

    /** Every key, and so every partition, gets an order from the publisher to the table. */
    async function expectProgress() {
      const awaited = keys.map((key) => `${key}-${traffic.confirmed.get(key) + 2}`);
      await expect.poll(() => scene.rows(), patiently).toEqual(expect.arrayContaining(awaited));
    }
    // The offsets topic has one partition here, and its leader is every group's coordinator.
    const coordinator = async () => (await partitionsOf('__consumer_offsets'))[0].leader;
    const replicasInSync = async () =>
      [...(await partitionsOf(topic)), ...(await partitionsOf('__consumer_offsets'))].map(({ isr }) => isr.length);

    await expectProgress();
    const first = await coordinator();
    // This worker is told only of the node that is about to die.
    await consume([brokers[first]]);
    await expectProgress();
    await nodes[first].kill();
    await expectProgress();

    await nodes[first].start();
    await expect.poll(replicasInSync, patiently).toEqual(Array(7).fill(3));
    const spared = await coordinator();
    const leaders = (await partitionsOf(topic)).map(({ leader }) => leader);
    const second = leaders.find((leader) => leader !== spared) ?? spared;
    await nodes[second].kill();
    await expectProgress();
    await traffic.stop();

    const sent = keys.map((key) => Array.from({ length: traffic.confirmed.get(key) }, (_, n) => `${key}-${n}`));
    const offsets = () =>
      withAdmin(nodes[(second + 1) % 3], async (admin) => {
        const sum = (partitions) => partitions.reduce((total, { offset }) => total + Number(offset), 0);
        const [commits] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
        const records = sum(await admin.fetchTopicOffsets(topic));
        return { records, uncommitted: records - sum(commits.partitions) };
      });
    await expect.poll(offsets, patiently).toMatchObject({ uncommitted: 0 });
    await expect.poll(async () => (await scene.rows()).length).toBeGreaterThanOrEqual(sent.flat().length);
    const rows = await scene.rows();
    expect(keys.map((key) => rows.filter((id) => id.startsWith(`${key}-`)))).toEqual(sent);
    // Only a send that was called unknown may have left a second record.
    expect((await offsets()).records).toBeLessThanOrEqual(rows.length + traffic.unknown);
    expect((await scene.ledger.status()).needsPerson).toEqual([]);
  },
);
