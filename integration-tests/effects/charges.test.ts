import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fixturesOf } from '../brokers/index.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { Shop } from '../workers/shop.ts';
import { WorkerProcess } from '../workers/worker-process.ts';
import { isHeldAt, orderAt, workflow } from './charge-protocol.ts';
import { Provider } from './provider.ts';

const [standardQueue] = await fixturesOf('sqs');
const script = join(import.meta.dirname, 'charge-worker.ts');
const unhurried = { interval: 200 };

const ordersAt = (...steps) => steps.flatMap((step) => [1, 2, 3].map((index) => orderAt(step, index)));
const everyStep = ordersAt('reserved', 'intended', 'charged', 'answered', 'recording', 'committed');

/** A worker, the victim, that has each of `orders` held at its step, and a proxy on its way to each of its servers. */
async function holdCharges(orders, { canLookUp }) {
  const [shop, provider] = [await Shop.open(standardQueue), await Provider.start()];
  await shop.database.query('create table payments (order_id text not null, charge_id text not null)');
  const [toLedger, toProvider] = [await faultProxy(shop.database), await faultProxy(provider)];
  const start = (database, { url: providerUrl }) =>
    WorkerProcess.start({ databaseUrl: database.url, providerUrl, source: shop.queue.source, canLookUp }, script);
  const send = () => shop.send(orders.map((id) => ({ id, total: 100 })));

  const victim = await start(toLedger, toProvider);
  const atProvider = orders.filter((id) => isHeldAt('charged', id));
  provider.hold();
  await victim.hold(orders.length - atProvider.length, send);
  await expect.poll(() => atProvider.filter((id) => provider.chargesOf(id).length === 0)).toEqual([]);

  const evidence = (key) => shop.ledger.inspect({ workflow, key });
  return {
    shop,
    provider,
    victim,
    toLedger,
    toProvider,
    send,
    evidence,
    startSuccessor: () => start(shop.database, provider),
    payments: () => shop.database.query('select order_id, charge_id from payments'),
    release() {
      if (victim.alive) victim.release();
      provider.release();
    },
    async ordersWhere(matches) {
      const all = await Promise.all(orders.map(evidence));
      return all.filter(matches).map(({ key }) => key);
    },
  };
}

/** `strike` leaves some worker able to go on. `mend` comes last of all, when the victim can do the most harm. */
const faults = [
  {
    name: 'killed',
    doubtful: ordersAt('intended', 'charged', 'answered'),
    async strike({ victim, release, startSuccessor }) {
      await victim.kill();
      release();
      await startSuccessor();
    },
  },
  {
    name: 'frozen past its lease',
    doubtful: ordersAt('intended', 'charged', 'answered'),
    async strike({ victim, startSuccessor }) {
      victim.freeze();
      await startSuccessor();
    },
    mend({ victim, release }) {
      release();
      victim.thaw();
    },
  },
  {
    name: 'cut off from the ledger',
    doubtful: ordersAt('intended', 'charged', 'answered'),
    async strike({ toLedger, release, startSuccessor, send, ordersWhere }) {
      await toLedger.refuse();
      release();
      await startSuccessor();
      // The victim still reaches the queue and keeps its messages, so only copies can bring the successor in.
      const untouched = ({ effect, deliveries }) => !effect && deliveries.length === 1;
      await expect.poll(() => send().then(() => ordersWhere(untouched)), { interval: 1_000 }).toEqual([]);
    },
    mend: ({ toLedger }) => toLedger.heal(),
  },
  {
    name: 'cut off from the provider',
    doubtful: ordersAt('reserved', 'intended', 'charged'),
    async strike({ toProvider, release, ordersWhere }) {
      await toProvider.refuse();
      release();
      const gaveUp = ({ calls, lease }) => calls.some(({ answer }) => !answer) && lease.owner === undefined;
      const stillCalling = (evidence) => !evidence.effect && !gaveUp(evidence);
      await expect.poll(() => ordersWhere(stillCalling), unhurried).toEqual([]);
      await toProvider.heal();
    },
  },
];

function unconfirmed({ ordersWhere }) {
  return ordersWhere(({ effect }) => !effect);
}

/** Lets the victim do all that it still will, with one more copy of each message about, and then counts. */
async function expectChargedOnce(scene, fault) {
  const { shop, provider, victim, send, payments, evidence } = scene;
  await expect.poll(() => unconfirmed(scene), unhurried).toEqual([]);
  await fault.mend?.(scene);
  await send();
  await expect.poll(() => shop.drained(), unhurried).toBe(true);
  if (victim.alive) await victim.terminate();
  await victim.exited;

  const rows = await payments();
  expect(rows).toHaveLength(everyStep.length);
  for (const id of everyStep) {
    const charges = provider.chargesOf(id);
    expect(charges, id).toHaveLength(1);
    expect(rows).toContainEqual({ order_id: id, charge_id: charges[0] });
    const { effect, anomalies } = await evidence(id);
    expect(effect.id).toBe(charges[0]);
    expect(anomalies.filter(({ withinScope }) => !withinScope)).toEqual([]);
  }
  await expect.poll(() => shop.ledger.custody()).toEqual([]);
}

describe.for(faults)('a worker $name at every step of a charge', (fault) => {
  test('with a lookup, each order is confirmed with one charge and no person', async () => {
    const scene = await holdCharges(everyStep, { canLookUp: true });
    await fault.strike(scene);

    await expectChargedOnce(scene, fault);
    expect(await scene.ordersWhere(({ history }) => history.some(({ kind }) => kind === 'review'))).toEqual([]);
  });

  test('with no lookup, the doubtful orders wait for a person, whose decision leaves one charge', async () => {
    const scene = await holdCharges(everyStep, { canLookUp: false });
    const { shop, provider, ordersWhere, payments } = scene;
    await fault.strike(scene);

    await expect.poll(() => ordersWhere(({ review }) => review?.owner === 'payments')).toEqual(fault.doubtful);
    await expect.poll(() => unconfirmed(scene), unhurried).toEqual(fault.doubtful);
    expect((await payments()).filter((row) => fault.doubtful.includes(row.order_id))).toEqual([]);

    // A call whose worker went silent counts as in flight until its deadline, which the test does not wait for.
    await shop.database.query('update quittance.calls set deadline = now()');
    for (const key of fault.doubtful) {
      const [effectId] = provider.chargesOf(key);
      const verdict = effectId ? { outcome: 'happened', effectId } : { outcome: 'not-happened' };
      await shop.ledger.resolve({ workflow, key }, { ...verdict, by: 'on-call', reason: 'asked the provider' });
    }
    await expectChargedOnce(scene, fault);
  });
});

test('a worker frozen between its last check and the send charges twice, and the ledger says so', async () => {
  const id = orderAt('sending', 1);
  const { provider, victim, startSuccessor, release, payments, evidence } = await holdCharges([id], {
    canLookUp: true,
  });
  victim.freeze();
  await startSuccessor();
  await expect.poll(payments, unhurried).toHaveLength(1);
  expect(provider.chargesOf(id)).toHaveLength(1);
  expect((await evidence(id)).calls[0].answer).toMatchObject({ result: 'not-applied', from: 'lookup' });

  release();
  victim.thaw();

  await expect
    .poll(async () => (await evidence(id)).anomalies)
    .toContainEqual(expect.objectContaining({ kind: 'contradiction', withinScope: false }));
  expect(provider.chargesOf(id)).toHaveLength(2);
  expect(await payments()).toEqual([{ order_id: id, charge_id: provider.chargesOf(id)[0] }]);
});
