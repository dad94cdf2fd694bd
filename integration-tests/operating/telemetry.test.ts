import { readFile } from 'node:fs/promises';
import { inspect } from 'node:util';
import { metrics, trace } from '@opentelemetry/api';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { createWorker, external, PermanentError, transactional } from 'quittance';
import { amqpPublisher, amqpSource } from 'quittance/amqp';
import { memoryBroker } from 'quittance/testing';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { moduleOf, quittance } from '../../packages/cli/test/terminal.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freePort } from '../servers/free-port.ts';
import { freshDatabase } from '../servers/index.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const reader = new (class extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
})();
const prometheus = new PrometheusExporter({ preventServerStart: true });
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader, prometheus] }));
beforeEach(() => exporter.reset());

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const traceparent = `00-${TRACE}-b7ad6b7169203331-01`;
const key = (order) => order.id;
const spans = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const traceOf = (span) => span.spanContext().traceId;

async function collected() {
  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  return Object.fromEntries(
    scopeMetrics.flatMap((scope) => scope.metrics).map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]),
  );
}

async function started(options) {
  const worker = createWorker({ migrate: true, logger: false, ...options });
  await worker.start();
  onTestFinished(() => worker.stop());
  return worker;
}

it('carries a trace from the headers through the handler, custody and the outbox', async () => {
  const ledger = ledgerFor({ connectionString: (await freshDatabase()).url });
  const broker = memoryBroker();
  let mended = false;
  const record = transactional({
    workflow: 'record',
    key,
    async run(order, { outbox }) {
      trace.getTracer('mine').startSpan('my own').end();
      if (!mended) throw new PermanentError('not yet');
      await outbox.add('receipts', { body: order });
    },
  });
  const send = transactional({ workflow: 'send', key, writes: () => ({ text: 'select' }) });
  const consumers = [
    { source: broker.source('orders'), handler: record },
    { source: broker.source('receipts'), handler: send },
  ];
  await started({ ledger, consumers, destinations: { receipts: broker.publisher() } });

  broker.send('orders', { id: 'a' }, { headers: { TraceParent: Buffer.from(traceparent) } });
  await broker.drained('orders');
  expect((await collected())['quittance.needs_person.messages']).toMatchObject([{ value: 1 }]);
  mended = true;
  await ledger.redrive({ workflow: 'record', key: 'a' }, { by: 'me', reason: 'mended' });
  await expect.poll(() => spans('process memory:receipts')).toHaveLength(1);

  const inTrace = [
    'process memory:orders',
    'attempt record',
    'my own',
    'create receipts',
    'process memory:receipts',
    'attempt send',
  ];
  expect(inTrace.map((name) => spans(name).filter((span) => traceOf(span) === TRACE).length)).toEqual([
    2, 2, 2, 1, 1, 1,
  ]);
  expect(spans('my own')[1].parentSpanContext.spanId).toBe(spans('attempt record')[1].spanContext().spanId);
  expect(spans('process memory:orders').map(({ attributes }) => attributes)).toMatchObject([
    { 'messaging.operation.type': 'process', 'quittance.via': 'broker', 'error.type': 'terminal-failure' },
    { 'quittance.via': 'custody', 'quittance.disposition': 'acked' },
  ]);
  for (const name of ['send receipts', 'commit send'])
    expect(spans(name)[0].links).toMatchObject([{ context: { traceId: TRACE } }]);

  await expect.poll(collected).toMatchObject({
    'messaging.client.consumed.messages': [{ value: 1 }, { value: 1 }],
    'messaging.client.sent.messages': [{ value: 1, attributes: { 'messaging.destination.name': 'receipts' } }],
    'quittance.needs_person.messages': [{ value: 0 }],
    'quittance.worker.ready': [{ value: 1 }],
  });
});

it("shows a renamed consumer's custody in status, the doctor and the metrics, until it is moved", async () => {
  const ledger = ledgerFor({ connectionString: (await freshDatabase()).url });
  const broker = memoryBroker();
  const run = () => Promise.reject(new Error('Not now.'));
  const handler = transactional({ workflow: 'record', key, run, retry: { delay: () => '10m' } });
  const named = (name) => started({ ledger, consumers: [{ name, source: broker.source('orders'), handler }] });
  const old = await named('old');
  broker.send('orders', { id: 'a' }, { orderingKey: 'a' });
  await broker.drained('orders');
  await old.stop();

  const worker = await named('new');
  const shown = async () => ({
    status: (await ledger.status()).needsPerson.map(({ cause }) => cause),
    doctor: (await worker.diagnose()).chain.at(-1).weakLinks.filter(({ code }) => code === 'unserved-work').length,
    metric: (await collected())['quittance.needs_person.by_cause'].find(
      ({ attributes }) => attributes['quittance.cause'] === 'unserved',
    )?.value,
  });
  expect(await shown()).toEqual({ status: ['unserved'], doctor: 1, metric: 1 });
  await ledger.move({ consumer: 'old' }, { consumer: 'new' }, { by: 'me', reason: 'renamed' });
  expect(await shown()).toEqual({ status: [], doctor: 0, metric: 0 });
});

it("gives Prometheus every name that the manual's alert rules use", async () => {
  const ledger = ledgerFor({ connectionString: (await freshDatabase()).url });
  const handler = transactional({ workflow: 'record', key, run: () => {} });
  await started({ ledger, consumers: [{ source: memoryBroker().source('orders'), handler }] });
  const page = new PrometheusSerializer().serialize((await prometheus.collect()).resourceMetrics);

  const used = (await readFile(new URL('../../docs/guides/monitoring.md', import.meta.url), 'utf8')).match(
    /quittance_\w+/g,
  );
  expect(page.match(/quittance_\w+/g)).toEqual(expect.arrayContaining(used));
});

it('lets a secret in bodies, headers and connection strings into no log, span, metric, event or evidence row', async () => {
  const secret = 'hunter2-0451-swordfish';
  const database = await freshDatabase();
  await database.query('create table cards (number integer)');
  const proxy = await faultProxy(database);
  const connectionString = Object.assign(new URL(proxy.url), { password: secret }).href;
  const url = `amqp://user:${secret}@127.0.0.1:${await freePort()}`;
  const ledger = ledgerFor({ connectionString });
  const broker = memoryBroker();
  const told = [];
  const tell = (...what) => told.push(what);

  const common = {
    key,
    retry: { attempts: 1 },
    schema: z.object({ id: z.string(), card: z.string(), kind: z.enum(['visa']).optional() }),
  };
  const record = transactional({
    ...common,
    workflow: 'record',
    async run({ id, card }, { tx, outbox, delivery }) {
      if (id === 'sql') await tx.query('insert into cards values ($1)', [card]);
      if (id === 'throws')
        throw new Error(`${card} and ${delivery.headers.authorization} failed at ${connectionString}`);
      await outbox.add('unreachable', { body: { card }, headers: { card } });
    },
  });
  const charge = external({
    ...common,
    workflow: 'charge',
    attempt: ({ card }) => Promise.reject(new Error(`declined ${card}`)),
  });
  const worker = await started({
    ledger,
    consumers: [{ source: broker.source('orders'), handler: [record, charge] }],
    destinations: { unreachable: amqpPublisher({ url }) },
    logger: { debug: tell, info: tell, warn: tell, error: tell },
  });
  for (const name of ['attempt', 'settled', 'custody', 'sent', 'receive-failed', 'ledger-down'])
    worker.on(name, (event) => tell(name, event));

  await proxy.refuse();
  const headers = { authorization: `Bearer ${secret}`, traceparent, baggage: `user=${secret}` };
  const card = `card-${secret}`;
  for (const body of [
    { id: 'sql', card },
    { id: 'throws', card },
    { id: 'calls', card },
    { id: 'calls', card: `${card}2` },
    { id: 'schema', card, kind: secret },
    `{"card":${secret}`,
  ]) {
    broker.send('orders', body, { headers, orderingKey: typeof body === 'string' ? secret : undefined });
  }
  await expect.poll(() => worker.health().ready).toBe(false);
  tell(worker.health());
  await proxy.heal();
  await broker.drained('orders');
  await expect.poll(() => told.some(([name]) => name === 'sent')).toBe(true);

  const file = moduleOf(
    createWorker({
      ledger: ledgerFor({ connectionString }),
      consumers: [{ source: amqpSource({ url, address: 'q' }), handler: record }],
    }),
  );
  const printed = [
    await quittance('doctor', file),
    await quittance('list', 'waiting', '--database-url', connectionString),
  ];
  const tables = await database.query(`select tablename from pg_tables where schemaname = 'quittance'`);
  // Custody and the outbox are there to hold messages.
  const rows = tables.map(({ tablename }) =>
    database.query(`select to_jsonb(t) - 'body' - 'envelope' as row from quittance.${tablename} t`),
  );
  const everything = {
    told,
    printed,
    rows: await Promise.all(rows),
    metrics: await collected(),
    spans: exporter
      .getFinishedSpans()
      .map(({ name, attributes, status, events, links }) => ({ name, attributes, status, events, links })),
  };
  expect((await ledger.custody()).map(({ cause }) => cause).sort()).toEqual([
    'conflict',
    'indeterminate',
    'invalid',
    'malformed',
    'terminal-failure',
    'terminal-failure',
  ]);
  const text = inspect(everything, { depth: null, maxArrayLength: null, maxStringLength: null });
  for (const sign of [
    'invalid input syntax',
    'declined [redacted]',
    'ECONNREFUSED',
    'attempt charge',
    'messaging.process.duration',
  ])
    expect(text).toContain(sign);
  expect(
    text.split('\n').filter((line) => line.includes('swordfish') || line.includes(Buffer.from(secret).toString('hex'))),
  ).toEqual([]);
});
