import { PermanentError } from 'quittance';
import { noBody } from 'quittance/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { insert, openShop, SHORT_LEASE, tampered } from './shop.ts';

const failing =
  (times) =>
  async (order, { tx, attemptNumber }) => {
    await insert(tx, order);
    if (attemptNumber <= times) throw new Error(`attempt ${attemptNumber} failed`);
  };

test('a failed attempt is rolled back and tried again', async () => {
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(shop.handler({ run: failing(2) }));
  await shop.drained();
  expect(await shop.rows()).toEqual(['a']);
  expect(await shop.inspect('a')).toMatchObject({ attempts: 3, fence: 3 });
});

test('a long retry delay is left with the broker, and no renewal overwrites it', async () => {
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(shop.handler({ run: failing(1), retry: { delay: () => '1h' }, lease: SHORT_LEASE }));
  await expect.poll(() => shop.queue()).toMatchObject({ delayed: 1, inFlight: 0 });
  expect(await shop.causes()).toEqual([]);
});

test.each([
  ['the broker cannot delay', { maxReleaseDelayMs: 0 }],
  ["the broker's delivery limit is near", { deliveryLimit: 2 }],
])('a long retry delay goes into custody when %s', async (_, abilities) => {
  const shop = await openShop(abilities);
  shop.send({ id: 'a' });
  await shop.start(shop.handler({ run: failing(1), retry: { delay: () => '1h' } }));
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ cause: 'retry', dueAt: expect.any(Date) }]);
  expect(shop.queue().deadLettered).toEqual([]);
});

test('a terminal operation runs again only after a redrive, which is recorded', async () => {
  const shop = await openShop();
  let runs = 0;
  const run = async (order, { tx }) => {
    if (++runs === 1) throw new PermanentError('no such product');
    await insert(tx, order);
  };
  shop.send({ id: 'a' });
  await shop.start(shop.handler({ run }));
  await shop.drained();
  shop.send({ id: 'a' });
  await shop.drained();
  expect(runs).toBe(1);
  expect(await shop.inspect('a')).toMatchObject({ state: 'terminal-failure', reason: 'no such product' });

  expect(await shop.ledger.redrive({ workflow: 'record', key: 'a' }, { by: 'on-call', reason: 'added it' })).toBe(2);
  await expect.poll(shop.causes).toEqual([]);
  expect(await shop.rows()).toEqual(['a']);
  expect((await shop.inspect('a')).history).toContainEqual(
    expect.objectContaining({ kind: 'redriven', by: 'on-call' }),
  );
});

test('bad messages go into custody once, with their cause, and the worker carries on', async () => {
  const shop = await openShop();
  shop.broker.faults.redeliverAfterAck('orders');
  shop.send('{"id": ');
  shop.send('['.repeat(1_000));
  shop.send({ id: 'a', total: 'much' });
  shop.send({ total: 1 });
  shop.send({ id: 'b', total: 1 });
  await shop.start(shop.handler({ schema: z.object({ id: z.string().optional(), total: z.number() }) }));
  await shop.drained();

  expect((await shop.causes()).sort()).toEqual(['invalid', 'malformed', 'no-key', 'oversized']);
  expect(await shop.rows()).toEqual(['b']);
});

test('a reason is storable and does not quote the payload', async () => {
  const shop = await openShop();
  shop.send({ id: 'a', card: '4000-1234-5678' });
  const run = async ({ card }) => {
    throw new PermanentError(`declined ${card}\0\ud800${'x'.repeat(100_000)}`);
  };
  await shop.start(shop.handler({ run }));
  await shop.drained();

  const evidence = await shop.inspect('a');
  expect(evidence.reason).toMatch(/^declined .{1,500}$/);
  expect(JSON.stringify([evidence, shop.logged])).not.toContain('4000-1234');
});

test('while the ledger is down nothing is acked or taken in, and no attempt is spent', async () => {
  const shop = await openShop();
  let down = true;
  let refusals = 0;
  const admit = async (real, admissions) => {
    if (!down) return real(admissions);
    // The reservation commits and its reply is lost, which is the harder case.
    await real(admissions);
    refusals++;
    throw new Error('connection reset');
  };
  for (let id = 0; id < 30; id++) shop.send({ id });
  await shop.start(shop.handler(), { concurrency: 2 }, { ledger: tampered(shop.ledger, { admit }) });
  await expect.poll(() => refusals).toBeGreaterThan(3);
  expect(shop.queue()).toMatchObject({ acks: 0, deliveries: 4 });

  down = false;
  await shop.drained();
  expect(await shop.rows()).toHaveLength(30);
  expect(await shop.inspect('0')).toMatchObject({ attempts: 1, fence: 1 });
});

test('an outage of the broker is ridden out', async () => {
  const shop = await openShop();
  await shop.start();
  const end = shop.broker.faults.outage();
  shop.send({ id: 'a' });
  await expect.poll(() => shop.logged.map(({ message }) => message)).toContain('could not receive; trying again');
  end();
  await shop.drained();
  expect(await shop.rows()).toEqual(['a']);
});

test('a duplicate is compared under the fingerprint version that the ledger stored', async () => {
  const shop = await openShop();
  const order = { id: 'a', total: 1, note: 'x' };
  const deliverTo = async (fingerprint) => {
    shop.send(order);
    const worker = await shop.start(shop.handler({ fingerprint }));
    await shop.drained();
    await worker.stop();
  };
  await deliverTo({ version: 1, pick: ['id'] });
  await deliverTo({ version: 2, pick: ['id', 'total'], previous: [{ version: 1, pick: ['id'] }] });
  expect(await shop.causes()).toEqual([]);
  await deliverTo({ version: 2, pick: ['id', 'total'] });
  expect(await shop.causes()).toEqual(['unknown-fingerprint-version']);
  expect(await shop.rows()).toEqual(['a']);
});

test('a retry gets the payload as it was sent, whatever the failed attempt did to it', async () => {
  const shop = await openShop();
  shop.send({ id: 'a', items: ['x', 'y'] });
  const run = async ({ items }, { tx, attemptNumber }) => {
    while (items.length > 0) {
      await insert(tx, { id: items.shift() });
      if (attemptNumber === 1) throw new Error('once');
    }
  };
  await shop.start(shop.handler({ run }));
  await shop.drained();
  expect(await shop.rows()).toEqual(['x', 'y']);
});

test.each([
  ['was refused', (tx) => insert(tx, { id: 'debit' }).then(() => void tx.query('select $1', 'credit'))],
  [
    'came too late',
    (tx) =>
      void insert(tx, { id: 'debit' })
        .then(() => insert(tx, { id: 'credit' }))
        .catch(() => {}),
  ],
])('half an effect is not committed when a statement that nobody awaited %s', async (_, write) => {
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(shop.handler({ run: (_order, { tx }) => write(tx), retry: { attempts: 1 } }));
  await shop.drained();
  expect(await shop.rows()).toEqual([]);
  expect(await shop.stateOf('a')).toBe('terminal-failure');
});

test('a schema that never answers does not stall the consumer', async () => {
  const shop = await openShop();
  const validate = (value) => (value.id === 'stuck' ? new Promise(() => {}) : { value });
  for (const id of ['stuck', 'stuck', 'a']) shop.send({ id });
  const schema = { '~standard': { version: 1, vendor: 'test', validate } };
  await shop.start(shop.handler({ schema, lease: { stallAfter: '1s' } }), { concurrency: 1 });
  await shop.drained();
  expect([await shop.rows(), await shop.causes()]).toEqual([['a'], ['invalid', 'invalid']]);
});

test("crashes do not take messages to the broker's own dead letters", async () => {
  const shop = await openShop({ deliveryLimit: 3 });
  for (const id of ['poison', 'a', 'b', 'c']) shop.send({ id });
  let worker = null;
  const run = async (order, { tx }) => {
    if (order.id !== 'poison') return insert(tx, order);
    worker.crash();
    worker = await shop.startCrashable(handler, { concurrency: 2 });
  };
  const handler = shop.handler({ run, lease: SHORT_LEASE, retry: { attempts: 4 } });
  worker = await shop.startCrashable(handler, { concurrency: 2 });
  await expect.poll(shop.causes).toEqual(['terminal-failure']);
  await expect.poll(async () => (await shop.rows()).sort()).toEqual(['a', 'b', 'c']);
  expect(shop.queue().deadLettered).toEqual([]);
});

test.each([
  ['dead-letter', ['null'], ['malformed', 'malformed']],
  ['handle', ['null', 'undefined'], ['malformed']],
])('no body, an empty body and null are told apart, with tombstones: %s', async (tombstones, rows, causes) => {
  const shop = await openShop();
  for (const body of [noBody, '', 'null']) shop.send(body);
  const run = (payload, { tx }) => insert(tx, { id: String(payload) });
  await shop.start(shop.handler({ run, key: (_, delivery) => delivery.id }), { tombstones });
  await shop.drained();
  expect([(await shop.rows()).sort(), await shop.causes()]).toEqual([rows, causes]);
});
