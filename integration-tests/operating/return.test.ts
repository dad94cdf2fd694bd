import { randomUUID } from 'node:crypto';
import { createWorker, transactional } from 'quittance';
import { kafkaSource } from 'quittance/kafka';
import { expect, it, onTestFinished } from 'vitest';
import { moduleOf, quittance, WHY } from '../../packages/cli/test/terminal.ts';
import { clientOf, createTopic } from '../brokers/kafka.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { server } from '../servers/index.ts';

it("returns custody to each record's own Kafka topic, where a plain consumer of the group gets it as it was", async () => {
  const [kafka, { url: connectionString }] = await Promise.all([server('kafka'), server('postgres')]);
  const groupId = `return-${randomUUID()}`;
  const topics = [`${groupId}-orders`, `${groupId}-refunds`];
  for (const topic of topics) await createTopic(kafka, { topic, numPartitions: 1 });
  const record = (topic, key, id) => ({
    topic,
    key,
    value: Buffer.from(`{ "id": "${id}" }`),
    headers: { trace: Buffer.of(0, 255) },
  });
  const records = [
    ...['a', 'b', 'c'].map((id) => record(topics[0], Buffer.from('customer-1'), id)),
    record(topics[1], Buffer.of(0, 0, 0, 200), 'd'),
  ];
  const producer = clientOf(kafka).producer();
  await producer.connect();
  for (const { topic, ...message } of records) await producer.send({ topic, messages: [message] });
  await producer.disconnect();

  const ledger = ledgerFor({ connectionString });
  const run = () => Promise.reject(new Error('Not now.'));
  const handler = transactional({ workflow: 'record', key: (order) => order.id, run, retry: { delay: () => '10m' } });
  const source = kafkaSource({ brokers: [kafka.url], groupId, topics });
  const workerOn = (ledger) => createWorker({ ledger, migrate: true, logger: false, consumers: [{ source, handler }] });
  const worker = workerOn(ledger);
  await worker.start();
  onTestFinished(() => worker.stop());
  await expect.poll(() => ledger.custody(), { timeout: 30_000 }).toHaveLength(4);
  expect(await worker.stop()).toMatchObject({ inCustody: 4 });

  const file = () => moduleOf(workerOn(ledgerFor({ connectionString, schema: ledger.schema })));
  expect(await quittance('return', file(), ...WHY)).toMatchObject({ code: 2 });
  expect(await quittance('return', file(), '--shared-topic', ...WHY)).toEqual({
    code: 0,
    out: '4 messages returned, of 4 in custody.\n',
    err: '',
  });

  const received = [];
  const plain = clientOf(kafka).consumer({ groupId, maxWaitTimeInMs: 100 });
  await plain.connect();
  onTestFinished(() => plain.disconnect());
  await plain.subscribe({ topics });
  await plain.run({ eachMessage: async ({ topic, message }) => void received.push({ topic, ...message }) });
  await expect.poll(() => received.length, { timeout: 30_000 }).toBe(4);
  expect(received.sort((one, other) => one.topic.localeCompare(other.topic))).toMatchObject(records);
});
