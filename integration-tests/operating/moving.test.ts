import { randomUUID } from 'node:crypto';
import { createWorker, transactional } from 'quittance';
import { expect, it, onTestFinished } from 'vitest';
import { moduleOf, quittance, WHY } from '../../packages/cli/test/terminal.ts';
import { fixturesOf } from '../brokers/index.ts';
import { sourceOf } from '../brokers/spec.ts';
import { pgbouncerBefore } from '../ledger/pgbouncer.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase, server } from '../servers/index.ts';

const BY = { by: 'ada', reason: 'a test' };
const message = (id, orderingKey) => ({ body: Buffer.from(JSON.stringify({ id })), headers: [], orderingKey });

async function openShop(fixture, options = {}) {
  const database = await freshDatabase();
  await database.query('create table orders (id text)');
  const queue = await fixture.createQueue(await server(fixture.server), `moving-${randomUUID()}`);
  onTestFinished(() => queue.remove());
  const ledger = () => ledgerFor({ connectionString: database.url, schema: 'quittance' });
  const run = ({ id }, { tx }) => tx.query('insert into orders values ($1)', [id]);
  const handler = transactional({ workflow: 'record', key: ({ id }) => id, run, ...options });
  const source = await sourceOf(queue.source);
  const warnings = [];
  const logger = { debug() {}, info() {}, warn: (_, line) => warnings.push(line), error() {} };
  const worker = () => createWorker({ ledger: ledger(), migrate: true, logger, consumers: [{ source, handler }] });
  async function consume() {
    const started = worker();
    onTestFinished(() => started.stop());
    await started.start();
    await expect.poll(queue.backlog, { interval: 250 }).toBe(0);
    await started.stop();
  }
  const rows = async () => (await database.query('select id from orders order by id')).map(({ id }) => id);
  return { queue, source, ledger, worker, consume, rows, warnings };
}

it('says that rewound Kafka offsets rebuild nothing by themselves, and rebuilds each row once when asked', async () => {
  const [kafka] = await fixturesOf('kafka');
  const shop = await openShop(kafka);
  const ids = Array.from({ length: 200 }, (_, n) => `o-${n + 100}`);
  await shop.queue.send([...ids, ...ids].map((id) => message(id, id)));
  await shop.consume();
  await shop.queue.rewind();
  await shop.consume();
  expect(shop.warnings.filter((line) => line.includes('quittance rebuild'))).toHaveLength(1);

  await shop.ledger().rebuild({ workflows: ['record'], reset: 'truncate orders' }, BY);
  for (const _ of ['replay', 'replay by mistake']) {
    await shop.queue.rewind();
    await shop.consume();
    expect(await shop.rows()).toEqual(ids);
  }
  expect(await shop.ledger().erase({ keys: ids }, BY)).toMatchObject({ done: 200 });
});

it.each(['sqs', 'pubsub', 'amqp'])('returns custody to %s in the order of its key', async (adapter) => {
  const fixture = (await fixturesOf(adapter)).find(({ abilities }) => abilities.ordered);
  const shop = await openShop(fixture, {
    run: () => Promise.reject(new Error('Not now.')),
    retry: { delay: () => '10m' },
  });
  const ids = [...'abcdef'];
  await shop.queue.send(ids.map((id) => message(id, 'customer-1')));
  await shop.consume();
  const returned = await quittance('return', moduleOf(shop.worker()), '--shared-topic', ...WHY);
  expect(returned).toMatchObject({ code: 0, out: '6 messages returned, of 6 in custody.\n' });

  const plain = await shop.source.open(new AbortController().signal, { leaseMs: 30_000 });
  onTestFinished(() => plain.close());
  const received = [];
  while (received.length < ids.length) {
    const deliveries = await plain.receive(10, AbortSignal.timeout(5_000));
    received.push(...deliveries.map(({ body }) => JSON.parse(Buffer.from(body).toString()).id));
    await plain.settle(deliveries.map((delivery) => ({ action: 'ack', delivery })));
  }
  expect(received).toEqual(ids);
});

it("imports a query's rows through PgBouncer, a page at a time, and lets it write nothing", async () => {
  const database = await freshDatabase();
  await database.query('create table inbox as select n as id, n % 3 as shop from generate_series(1, 9000) n');
  await database.query('create sequence counter');
  const on = ['--database-url', await pgbouncerBefore(database)];
  await quittance('migrate', ...on);
  const importing = (...args) => quittance('import', 'record', ...args, ...on, ...WHY);

  expect(await importing('--query', 'table inbox', '--column', 'id', '--tenant-column', 'shop')).toMatchObject({
    code: 0,
    out: '9,000 keys imported for "record", of 9000 read.\n',
  });
  expect((await quittance('explain', 'record', '8999', '--tenant', '2', ...on)).err).toContain('was imported');
  expect((await importing('--query', "select nextval('counter')")).err).toContain('read-only');
});
