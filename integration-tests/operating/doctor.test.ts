import { randomUUID } from 'node:crypto';
import { SQS } from '@aws-sdk/client-sqs';
import pg from 'pg';
import { confirmed, createWorker, external, transactional } from 'quittance';
import { amqpSource } from 'quittance/amqp';
import { kafkaSource } from 'quittance/kafka';
import { pubsubSource } from 'quittance/pubsub';
import { sqsSource } from 'quittance/sqs';
import { memoryBroker } from 'quittance/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { fileOf, moduleOf, quittance } from '../../packages/cli/test/terminal.ts';
import { artemisAdmin, rabbitmqAdmin } from '../brokers/amqp-admin.ts';
import { Topic } from '../kafka/topic.ts';
import { ledgerFor, plainRole } from '../ledger/subject.ts';
import { EmulatorQueue } from '../pubsub/emulator.ts';
import { freshDatabase, privateServer, server } from '../servers/index.ts';

const key = (order) => order.id;
const record = (options = {}) => transactional({ workflow: 'record', key, run: () => {}, ...options });
const unique = () => `doctor-${randomUUID()}`;

function workerOn(connectionString, source = memoryBroker().source('orders'), handler = record(), consumer = {}) {
  return createWorker({
    ledger: ledgerFor({ connectionString }),
    migrate: true,
    consumers: [{ source, handler, ...consumer }],
  });
}

async function weakLinks(worker) {
  return (await worker.diagnose()).chain.flatMap((link) => link.weakLinks.map(({ code }) => code));
}

const found = async (...consumer) => weakLinks(workerOn((await server('postgres')).url, ...consumer));

/** Sends one message with the command, and says how many the queue then has. */
async function sendsTo(source, count = async () => (await source.describe()).backlog) {
  const file = moduleOf(workerOn((await server('postgres')).url, source));
  expect(await quittance('send', file, '--input', fileOf('in.jsonl', '{"id":"a"}'))).toMatchObject({
    code: 0,
    err: '',
  });
  await expect.poll(count).toBe(1);
}

it('on SQS', async () => {
  const access = { endpoint: (await server('fauxqs')).url, region: 'us-east-1' };
  const sqs = new SQS(access);
  onTestFinished(() => sqs.destroy());
  const create = async (Attributes) => (await sqs.createQueue({ QueueName: unique(), Attributes })).QueueUrl;
  const redrivenTo = async (QueueUrl, maxReceiveCount) => {
    const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['QueueArn'] });
    const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: Attributes.QueueArn, maxReceiveCount });
    return sqsSource({ ...access, queueUrl: await create({ RedrivePolicy, MessageRetentionPeriod: '345600' }) });
  };
  const dead = await create({ MessageRetentionPeriod: '1209600' });
  const sound = await redrivenTo(dead, 10);

  const printed = await quittance('doctor', moduleOf(workerOn((await server('postgres')).url, sound)));
  expect(printed).toMatchObject({
    code: 0,
    out: expect.stringMatching(/^ok +broker of sqs:.*After 10 deliveries.*\nNo weak link was found\.\n$/s),
  });
  expect(await found(sound, record({ retention: '1d' }))).toEqual(['evidence-expires-first']);
  expect(await found(await redrivenTo(dead, 3))).toEqual(['delivery-limit-first']);
  expect(await found(await redrivenTo(await create({ MessageRetentionPeriod: '60' }), 10))).toEqual([
    'dead-letters-expire',
  ]);
  const bare = sqsSource({ ...access, queueUrl: await create({}) });
  expect(await found(bare, record(), { deadLetter: 'broker' })).toEqual(['cannot-reject', 'no-dead-letter-target']);
  await sqs.deleteQueue({ QueueUrl: dead });
  expect(await found(sound)).toEqual(['dead-letters-unread']);
  expect(await found(sqsSource({ ...access, queueUrl: dead }))).toEqual(['source-unusable']);
  await sendsTo(bare);
});

it('on Pub/Sub', async () => {
  const address = await server('pubsub');
  const create = async (settings) => {
    const queue = await new EmulatorQueue(address, unique()).create(settings);
    onTestFinished(() => queue.remove());
    return queue;
  };
  const sourceOf = ({ subscription }, exactlyOnce) =>
    pubsubSource({ apiEndpoint: address.url, emulatorMode: true, subscription, exactlyOnce });
  const dead = await create({});
  const unread = `${dead.topic}-unread`;
  await dead.publisher.createTopic({ name: unread });
  const to = (deadLetterTopic) => ({ deadLetterPolicy: { deadLetterTopic, maxDeliveryAttempts: 10 } });

  expect(await found(sourceOf(await create({ ...to(dead.topic), enableExactlyOnceDelivery: true }), true))).toEqual([]);
  expect(await found(sourceOf(await create(to(dead.topic)), true))).toEqual(['exactly-once-off']);
  expect(await found(sourceOf(await create(to(unread))))).toEqual(['dead-letters-unread']);
  expect(await found(sourceOf(dead))).toEqual(['no-dead-letter-target']);
  await sendsTo(sourceOf(dead), () => dead.backlog());
});

it.each([
  ['rabbitmq', rabbitmqAdmin],
  ['artemis', artemisAdmin],
])('on %s', async (name, adminOf) => {
  const address = await server(name);
  const admin = adminOf(address);
  const [sound, bare, dead] = [unique(), unique(), unique()];
  await admin.create(sound, dead);
  await admin.create(bare);
  const sourceOf = (queue) => amqpSource({ url: address.url, address: queue });
  expect(await found(sourceOf(sound))).toEqual([]);
  expect(await found(sourceOf(bare))).toEqual([name === 'rabbitmq' ? 'no-dead-letter-target' : 'dead-letters-unread']);
  await admin.remove(dead);
  expect(await found(sourceOf(sound))).toEqual(['dead-letters-unread']);
  await sendsTo(sourceOf(sound));
});

// One node cannot be sound, so that case is judged in the adapter's own tests.
it('on Kafka', async () => {
  const topic = await Topic.create(1, {
    'unclean.leader.election.enable': 'true',
    'retention.ms': String(40 * 86_400_000),
  });
  expect(await found(kafkaSource(topic.options))).toEqual([
    'evidence-expires-first',
    'one-replica-in-sync',
    'unclean-election',
  ]);
  await sendsTo(kafkaSource(topic.options));
});

it('on a provider', async () => {
  const charge = (options) => external({ workflow: 'charge', key, attempt: () => confirmed('c'), ...options });
  expect(await found(undefined, charge({ idempotencyWindow: '24h' }))).toEqual([]);
  expect(await found(undefined, charge({ idempotencyWindow: '30m' }))).toEqual(['window-shorter-than-retries']);
  expect(await found(undefined, charge({}))).toEqual(['nobody-reconciles']);
});

describe('on Postgres', () => {
  it('finds what can lose a commit, and says what it may not read', async () => {
    const postgres = await privateServer('postgres');
    const database = await freshDatabase(postgres);
    const set = async (name, value) => {
      await database.query(`alter system set ${name} = '${value}'`);
      await database.query('select pg_reload_conf()');
    };
    const now = () => weakLinks(workerOn(database.url));
    const role = await plainRole(database);
    expect(await now()).toEqual([]);

    // To the primary, any physical replication connection is a standby.
    const standby = new pg.Client({ connectionString: database.url, replication: 'true' }).on('error', () => {});
    await standby.connect();
    onTestFinished(() => standby.end());
    await set('fsync', 'off');
    await set('synchronous_commit', 'off');
    await expect.poll(now).toEqual(['fsync-off', 'synchronous-commit-off', 'asynchronous-replica']);
    expect(await quittance('doctor', moduleOf(workerOn(database.url)))).toMatchObject({
      code: 5,
      out: expect.stringContaining('Fix: Set fsync = on.'),
    });

    await set('synchronous_standby_names', 'elsewhere');
    const unknown = async () => (await workerOn(role.url).diagnose()).chain.at(-1).unknown;
    await expect.poll(unknown).toEqual([expect.stringContaining('pg_read_all_stats')]);
    expect(await database.query(`select from pg_namespace where nspname = 'quittance'`)).toEqual([]);
  });
});
