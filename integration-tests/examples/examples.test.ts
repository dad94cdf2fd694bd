import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import Stripe from 'stripe';
import { test } from 'vitest';
import { Account } from '../../examples/payments/stand-in/account.ts';
import { eventFor, startStandIn } from '../../examples/payments/stand-in/server.ts';
import kafka from '../brokers/kafka.ts';
import sqs from '../brokers/sqs.ts';
import { send } from '../hazards/queues.ts';
import { Scene } from '../hazards/scene.ts';
import { post } from '../http/endpoint.ts';
import { freePort } from '../servers/free-port.ts';
import { server } from '../servers/index.ts';

const root = join(import.meta.dirname, '../..');

/** Starts an example as its README says. The result stops it as a deploy would, and resolves to how it ended. */
async function start(scene, example, env) {
  await scene.database.query(await readFile(join(root, 'examples', example, 'schema.sql'), 'utf8'));
  const child = spawn(process.execPath, ['--import', 'tsx', `examples/${example}/src/main.ts`], {
    cwd: root,
    env: { ...process.env, DATABASE_URL: scene.database.url, ...env },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  scene.atEnd(() => child.kill('SIGKILL'));
  return () => {
    child.kill('SIGTERM');
    return exited;
  };
}

test.concurrent('balances counts each posting once', async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const queue = await scene.queueOn(kafka[0]);
  const postings = Array.from({ length: 300 }, (_, n) => ({ id: `p-${n}`, account: n % 3 ? 'ann' : 'bob', cents: 7 }));
  await send(queue, ...postings, ...postings);
  const { brokers, groupId } = queue.source.options;
  const stop = await start(scene, 'balances', {
    KAFKA_BROKERS: brokers.join(),
    TOPIC: queue.destination,
    GROUP_ID: groupId,
  });

  await expect.poll(queue.backlog, { interval: 500 }).toBe(0);
  expect(await stop()).toEqual([0, null]);
  expect(await scene.database.query('select account, cents from balances order by 1')).toEqual([
    { account: 'ann', cents: '1400' },
    { account: 'bob', cents: '700' },
  ]);
});

test.concurrent('checkout announces each order that it stores, and ends by its own signal handler', async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const [queue, port, { url }] = await Promise.all([scene.queueOn(sqs[0]), freePort(), server(sqs[0].server)]);
  const stop = await start(scene, 'checkout', { QUEUE_URL: queue.destination, AWS_ENDPOINT_URL: url, PORT: port });
  const ask = async (path, init) => (await fetch(`http://127.0.0.1:${port}${path}`, init)).status;
  const post = (order) =>
    ask('/orders', { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(order) });
  await expect.poll(() => ask('/readyz'), { interval: 250 }).toBe(200);

  const statuses = [await post({ id: 'a', total: 5 }), await post({ id: 'a', total: 5 }), await post({ id: 'b' })];
  expect(statuses).toEqual([201, 409, 400]);
  await expect.poll(() => scene.database.query('select state from quittance.outbox')).toEqual([{ state: 'published' }]);
  expect(await stop()).toEqual([0, null]);
  expect(await queue.backlog()).toBe(1);
});

test.concurrent('payments ships an order once its signed event comes to the webhook', async (context) => {
  const { expect } = context;
  const scene = await Scene.open(context);
  const [orders, receipts] = [await scene.queueOn(sqs[0]), await scene.queueOn(sqs[0])];
  const stripe = await startStandIn();
  scene.atEnd(stripe.close);
  stripe.account = new Account(['process']);
  const [port, secret] = [await freePort(), 'whsec_test'];
  // The example has a table of that name.
  await scene.database.query('drop table orders');
  const stop = await start(scene, 'payments', {
    AWS_ENDPOINT_URL: (await server(sqs[0].server)).url,
    QUEUE_URL: orders.destination,
    RECEIPTS_QUEUE_URL: receipts.destination,
    STRIPE_SECRET_KEY: 'sk_test_none',
    STRIPE_WEBHOOK_SECRET: secret,
    STRIPE_URL: stripe.url,
    HOST: '127.0.0.1',
    PORT: String(port),
  });
  await scene.database.query("insert into stock values ('kettle', 5)");
  await send(orders, {
    type: 'order.placed',
    id: 'o-1',
    product: 'kettle',
    cents: 42,
    customer: 'c',
    paymentMethod: 'pm',
  });
  await expect.poll(() => scene.ledger.custody()).toMatchObject([{ cause: 'pending' }]);

  // A lookup would still find it processing, so only the event can complete it.
  const event = eventFor({ ...stripe.account.made[0], status: 'succeeded' });
  const deliver = async (secret, more = {}) => {
    const payload = JSON.stringify({ ...event, ...more });
    const headers = { 'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload, secret }) };
    return (await post(`http://127.0.0.1:${port}`, payload, headers)).status;
  };
  expect(await deliver('whsec_other')).toBe(401);
  expect(await deliver(secret, { pending_webhooks: 2 })).toBe(200);
  expect(await deliver(secret, { pending_webhooks: 1 })).toBe(200);

  await expect.poll(receipts.backlog).toBe(1);
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect(await stop()).toEqual([0, null]);
  expect(await scene.database.query('select state, available from orders, stock')).toEqual([
    { state: 'shipped', available: 4 },
  ]);
});
