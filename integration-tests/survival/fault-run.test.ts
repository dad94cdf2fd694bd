import { expect, inject, onTestFinished, test } from 'vitest';
import { fixturesOf } from '../brokers/index.ts';
import { privateServer } from '../servers/index.ts';
import { fullSize } from '../size.ts';
import { Churn } from '../workers/churn.ts';
import { ordersOf, Shop } from '../workers/shop.ts';

const customers = 200;
const fixtures = await fixturesOf(inject('adapter'));
const modes = fixtures.filter(({ faultRun }) => faultRun);
const brokers = (fullSize ? modes : modes.slice(0, 1)).map((broker) => [broker.name, broker]);

/** Every tenth order twice: half of those back to back, to race each other, and half after the rest. */
function withDuplicates(orders) {
  const racing = orders.flatMap((order, index) => (index % 20 === 0 ? [order, order] : [order]));
  return [...racing, ...orders.filter((_, index) => index % 20 === 10)];
}

/** The ids of each customer's orders, in the order of `list`. */
function byCustomer(list, orders) {
  const customerOf = new Map(orders.map(({ id, customer }) => [id, customer]));
  const ids = Object.fromEntries(orders.map(({ customer }) => [customer, []]));
  for (const { id } of list) ids[customerOf.get(id)].push(id);
  return ids;
}

/** Sends `messages`, and holds the first worker to reach a handler. The broker decides which that is. */
async function catchOneMidHandler(shop, workers, messages) {
  const holds = workers.map(async (worker, victim) => ({ victim, ...(await worker.hold(1))[0] }));
  const [caught] = await Promise.all([Promise.any(holds), shop.send(messages)]);
  for (const worker of workers) if (worker !== workers[caught.victim]) worker.release();
  return caught;
}

test.for(brokers)('%s: 5,000 orders are recorded once through kills, freezes and a restart', async ([, broker]) => {
  const postgres = await privateServer('postgres');
  const shop = await Shop.open(broker, postgres);
  const workers = await Promise.all([shop.startWorker(), shop.startWorker(), shop.startWorker()]);
  const churning = broker.faultRun === 'churn';
  const churn = new Churn(shop);
  onTestFinished(() => churn.stop());

  async function kill(victim) {
    await workers[victim].kill();
    workers[victim] = await shop.startWorker();
  }

  async function freezePastTheLease(victim, orderId) {
    workers[victim].freeze();
    await expect
      .poll(() => shop.database.query('select from orders where id = $1', [orderId]), {
        interval: 200,
        timeout: broker.freezeMs + 60_000,
      })
      .toHaveLength(1);
    workers[victim].thaw();
    workers[victim].release();
  }

  async function restartPostgres(victim) {
    await postgres.restart();
    workers[victim].release();
  }

  // Each fault has its own share of the orders, and strikes part-way through it, with a row written and not committed.
  const faults = [kill, freezePastTheLease, restartPostgres, freezePastTheLease, kill];
  const orders = ordersOf(5_000).map((order, index) => ({ ...order, customer: `customer-${index % customers}` }));
  const share = orders.length / faults.length;
  const struck = [];
  for (const [round, fault] of faults.entries()) {
    const messages = withDuplicates(orders.slice(round * share, (round + 1) * share));
    if (churning) churn.start();
    await shop.send(messages.slice(0, share / 2));
    await expect.poll(() => shop.rowCount(), { interval: 200 }).toBeGreaterThan(round * share + share / 10);

    // A worker refuses to start while its ledger is down.
    if (fault === restartPostgres) await churn.stop();
    const { victim, orderId } = await catchOneMidHandler(shop, workers, messages.slice(share / 2));
    await fault(victim, orderId);
    struck.push({ fault, orderId });
  }

  await expect.poll(() => shop.drained(), { interval: 200 }).toBe(true);
  // Stopped before the count, so that no stale owner can add a row after it.
  await Promise.all([churn.stop(), ...workers.map((worker) => worker.terminate())]);
  expect(await Promise.all(workers.map(({ exited }) => exited))).toEqual([0, 0, 0]);
  if (churning) expect(new Set(churn.exits)).toEqual(new Set([0]));
  await shop.expectRecordedOnce(orders);
  if (broker.orderedAcrossWorkers) expect(byCustomer(await shop.rows(), orders)).toEqual(byCustomer(orders, orders));

  for (const { fault, orderId } of struck) {
    const { fence, history } = await shop.evidence(orderId);
    expect(fence, fault.name).toBeGreaterThan(1);
    // A restart or a rebalance ends the attempt before its lease can run out.
    if (fault === restartPostgres || churning) continue;
    // A reservation that was made ahead, and never renewed, ends as an interruption.
    const expired = history.filter(({ kind, reason }) => kind === 'lease-expired' || reason?.includes('lease expired'));
    expect(expired, fault.name).not.toEqual([]);
  }
});
