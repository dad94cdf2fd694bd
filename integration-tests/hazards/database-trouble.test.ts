import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { test } from 'vitest';
import { latch } from '../../packages/core/test/worker/shop.ts';
import amqp from '../brokers/amqp.ts';
import sqs from '../brokers/sqs.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { sized } from '../size.ts';
import { insert, numberedOrders, recordOrder } from './orders.ts';
import { send, watched } from './queues.ts';
import { Scene } from './scene.ts';

const [standardQueue] = sqs;

function poolOf(scene, max, connectionString = scene.database.url) {
  const pool = new pg.Pool({ connectionString, max });
  // end() resolves before the sockets close, so dropping the database can still terminate one.
  scene.atEnd(() => pool.on('error', () => {}).end());
  return pool;
}

test.concurrent('while Postgres is stopped AMQP intake pauses, and afterwards each order has one row', async (context) => {
  const { expect } = context;
  const postgres = await Scene.privatePostgres(context);
  const scene = await Scene.open(context, postgres);
  const queue = await scene.queueOn(amqp[0]);
  const handler = recordOrder({ lease: { duration: '3s' }, retry: { attempts: 1 } });
  let receives = 0;
  const source = await watched(queue, () => receives++);
  // There is room for all that is sent, so only the outage can stop intake.
  await scene.consume(queue, { source, handler, concurrency: 500 });
  const sent = [];
  const trafficFor = async (ms) => {
    for (const end = performance.now() + ms; performance.now() < end; await sleep(200)) {
      const orders = numberedOrders(4, `${sent.length}-`);
      sent.push(...orders.map(({ id }) => id));
      await send(queue, ...orders);
    }
  };

  await trafficFor(500);
  await Promise.all([postgres.stop(), trafficFor(500)]);
  await expect
    .poll(() => scene.logged)
    .toContainEqual(expect.objectContaining({ message: expect.stringContaining('intake is paused') }));
  const receivesAtPause = receives;
  await trafficFor(sized({ small: 4_000, full: 30_000 }));
  // One was open already.
  expect(receives - receivesAtPause).toBeLessThanOrEqual(1);
  await Promise.all([postgres.start(), trafficFor(500)]);

  await expect.poll(queue.backlog, { interval: 250 }).toBe(0);
  expect([await scene.ledger.custody(), await queue.deadLetters()]).toEqual([[], 0]);
  expect((await scene.rows()).sort()).toEqual(sent.sort());
  expect(await scene.database.query('select from quittance.deliveries')).toHaveLength(sent.length);
});

test.concurrent('handlers that outlast a lease, and queue for a pool of four, lose no lease', {
  timeout: 400_000,
}, async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(standardQueue);
  const orders = numberedOrders(sized({ small: 8, full: 200 }));
  const run = ({ id }, { tx }) => insert(tx, id).then(() => sleep(3_300));
  const consumer = { handler: recordOrder({ run, lease: { duration: '3s' } }), concurrency: 16 };
  await send(queue, ...orders);
  await scene.consume(queue, consumer, { ledger: scene.anotherLedger({ pool: poolOf(scene, 4) }) });

  await expect.poll(queue.backlog, { interval: 250, timeout: 360_000 }).toBe(0);
  expect(await scene.rows()).toHaveLength(orders.length);
  for (const { id } of orders) expect(await scene.evidence(id)).toMatchObject({ fence: 1, deliveries: [{}] });
});

test.concurrent('handlers that wait for the pool which they have used up fail with a reason that says so', {
  timeout: 400_000,
}, async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(standardQueue);
  const pool = poolOf(scene, 4);
  const orders = numberedOrders(sized({ small: 16, full: 200 }));
  const usedUp = latch();
  let holders = 0;
  const run = async ({ id }, { tx }) => {
    await insert(tx, id);
    if (++holders === 4) usedUp.open();
    await usedUp.opened;
    await pool.query('select');
  };
  const handler = recordOrder({ run, lease: { stallAfter: '1s' }, retry: { attempts: 1 } });
  await send(queue, ...orders);
  await scene.consume(queue, { handler, concurrency: 16 }, { ledger: scene.anotherLedger({ pool }) });

  await expect.poll(queue.backlog, { interval: 250, timeout: 360_000 }).toBe(0);
  const deadLetters = await scene.ledger.custody({ limit: orders.length });
  expect(deadLetters.length).toBeGreaterThan(0);
  for (const { reason } of deadLetters) expect(reason).toMatch(/lease\.stallAfter.*the pool that tx came from/);
  const accountedFor = [...(await scene.rows()), ...deadLetters.map(({ operation }) => operation.key)];
  expect(accountedFor.sort()).toEqual(orders.map(({ id }) => id).sort());
});

test.concurrent.for([
  ['is terminated', ({ scene, pid }) => scene.database.query('select pg_terminate_backend($1, 30000)', [pid])],
  [
    'never answers COMMIT',
    ({ proxy }) => void proxy.dropReply((sent) => /\.confirm\(.*commit\0/s.test(sent.toString('latin1')), 'silence'),
  ],
])("a connection that %s does not go back into the user's pool", async ([, strike], context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const [queue, proxy] = [await scene.queueOn(standardQueue), await faultProxy(scene.database, scene.atEnd)];
  const pids = [];
  const run = async ({ id }, { tx }) => {
    const [{ pid }] = (await tx.query('select pg_backend_pid() as pid')).rows;
    if (pids.push(pid) === 1) await strike({ scene, proxy, pid });
    await insert(tx, id);
  };
  const pool = poolOf(scene, 1, proxy.url);
  const discarded = [];
  pool.on('release', (error, { processID }) => error && discarded.push(processID));
  await scene.consume(queue, { handler: recordOrder({ run }) }, { ledger: scene.anotherLedger({ pool }) });
  await send(queue, { id: 'a' });

  await expect.poll(() => scene.evidence('a')).toMatchObject({ state: 'acknowledged', attempts: 1 });
  expect(discarded).toEqual([pids[0]]);
  expect(await scene.rows()).toEqual(['a']);
});
