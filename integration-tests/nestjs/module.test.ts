import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { currentTransaction, transactional } from 'quittance';
import { QuittanceModule, QuittanceService, workerOf } from 'quittance/nestjs';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { latch } from '../../packages/core/test/worker/shop.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

function moduleOf(metadata) {
  class Made {}
  Module(metadata)(Made);
  return Made;
}

/** `place` says where the handler's provider is: in the root module, or in one imported before or after Quittance's. */
async function openShop({ work = () => {}, place = 'before', ...options } = {}) {
  const database = await freshDatabase();
  await database.query('create table orders (id text)');
  const [events, lines] = [[], []];
  class Orders {
    handler() {
      const run = async ({ id }, context) => {
        events.push('began');
        await work(context);
        await currentTransaction().query('insert into orders values ($1)', [id]);
        events.push('wrote');
      };
      return transactional({ workflow: 'w', key: ({ id }) => id, run });
    }
    onModuleInit = () => void events.push('initialised');
    onModuleDestroy = () => void events.push('destroyed');
    onApplicationShutdown = () => void events.push('shut down');
  }
  const broker = memoryBroker();
  const ledger = ledgerFor({ connectionString: database.url });
  const consumers = [{ source: broker.source('orders'), handler: Orders }];
  const quittance = QuittanceModule.forRoot({ ledger, consumers, migrate: true, ...options });
  const own = { providers: [Orders] };
  const root = moduleOf(
    {
      before: { imports: [moduleOf(own), quittance] },
      after: { imports: [quittance, moduleOf(own)] },
      root: { ...own, imports: [quittance] },
      nowhere: { imports: [quittance] },
    }[place],
  );
  const at = (level) => (line, context) => lines.push(`${level} [${context}] ${line}`);
  const logger = { log: at('log'), warn: at('warn'), error: (line, _, context) => at('error')(line, context) };
  broker.send('orders', { id: 'a' });
  return {
    root,
    broker,
    ledger,
    events,
    lines,
    rows: () => database.query('select id from orders'),
    async start() {
      const application = await NestFactory.createApplicationContext(root, { logger, abortOnError: false });
      onTestFinished(() => application.close());
      return { application, service: application.get(QuittanceService) };
    },
  };
}

it.each(['before', 'after', 'root'])(
  'starts after a provider that is placed %s, and drains before that is destroyed',
  async (place) => {
    const [began, finish] = [latch(), latch()];
    const shop = await openShop({ place, work: () => began.open() ?? finish.opened });
    const { application, service } = await shop.start();
    await began.opened;
    expect(service.healthIndicator()).toMatchObject({ quittance: { status: 'up' } });

    const closed = application.close();
    await expect.poll(() => service.healthIndicator().quittance.status).toBe('down');
    finish.open();
    await closed;

    expect(shop.events).toEqual(['initialised', 'began', 'wrote', 'destroyed', 'shut down']);
    expect([await shop.rows(), shop.broker.inspect('orders').ready]).toEqual([[{ id: 'a' }], 0]);
    await expect(shop.ledger.status()).rejects.toThrow();
  },
);

it("fails the application's start with the worker's error, and closes the ledger", async () => {
  const shop = await openShop({ migrate: false });
  await expect(shop.start()).rejects.toMatchObject({ code: 'SCHEMA_TOO_OLD' });
  expect(shop.broker.inspect('orders').ready).toBe(1);
  await expect(shop.ledger.migrate()).rejects.toThrow();
});

it('names a handler that no module provides', async () => {
  const shop = await openShop({ place: 'nowhere' });
  await expect(shop.start()).rejects.toThrow("Orders must be among a module's providers");
});

it('with start: false, is live but not ready until the application starts it', async () => {
  const shop = await openShop({ start: false });
  const { service } = await shop.start();
  const statuses = () => ['live', 'ready'].map((probe) => service.healthIndicator(probe).quittance.status);
  expect(statuses()).toEqual(['up', 'down']);
  await service.worker.start();
  await shop.broker.drained('orders');
  expect(statuses()).toEqual(['up', 'up']);
});

it("writes to Nest's logger, whatever a handler's fields hold", async () => {
  const fields = { cents: 5n };
  const shop = await openShop({ work: ({ log }) => log.warn(Object.assign(fields, { self: fields }), 'odd order') });
  await shop.start();
  await shop.broker.drained('orders');
  expect(shop.lines).toContainEqual(expect.stringMatching(/^warn \[Quittance\] odd order .*key: 'a'.*cents: 5n/));
});

it('gives workerOf a worker that has not started, and closes the application when its run ends', async () => {
  const shop = await openShop();
  const worker = await workerOf(shop.root);
  expect(worker.health().ready).toBe(false);
  const ran = worker.run();
  await shop.broker.drained('orders');
  await worker.stop();
  await ran;
  expect(shop.events).toEqual(['initialised', 'began', 'wrote', 'destroyed', 'shut down']);
});
