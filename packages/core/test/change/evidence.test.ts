import { setImmediate } from 'node:timers/promises';
import { PermanentError, skipped } from 'quittance';
import { expect, it } from 'vitest';
import { refused, scripted } from '../outbox/post.ts';
import { BY, insert, latch, loggedAbout, needs, openShop, startWith } from './scene.ts';

async function handled(options, { consumer = {}, worker = {}, bodies = [{ id: 'a' }] } = {}) {
  const shop = await openShop();
  for (const body of bodies) shop.send(body);
  await shop.start(shop.handler(options), consumer, worker);
  await shop.drained();
  return shop;
}

const everything = async (shop, keys) =>
  JSON.stringify([shop.logged, await shop.ledger.custody(), await Promise.all(keys.map((key) => shop.inspect(key)))]);

it.each([1, 5, 50])('commits all or none of writes that follow %d unawaited steps', async (steps) => {
  const run = async (_, { tx }) => {
    await insert(tx, { id: 'order' });
    ['line 1', 'line 2'].forEach(async (id) => {
      for (let step = 0; step < steps; step++) await null;
      await insert(tx, { id }).catch(() => {});
    });
  };
  const shop = await handled({ run, retry: { attempts: 1 } });
  expect(await shop.rows()).toEqual((await shop.inspect('a')).effect ? ['order', 'line 1', 'line 2'] : []);
});

it.each([
  ['tx', (late) => ({ run: (order, { tx }) => insert(tx, order).then(() => late(() => insert(tx, order))) })],
  [
    'the outbox of writes',
    (late) => ({
      run: undefined,
      writes(order, { outbox }) {
        late(() => outbox.add('out', { body: order }));
        return { text: 'insert into orders (id) values ($1)', values: [order.id] };
      },
    }),
  ],
])('reports a write through %s after the commit', async (_, options) => {
  const go = latch();
  const late = (write) => void go.opened.then(write).catch(() => {});
  const shop = await handled(options(late), { worker: { destinations: { out: scripted() } } });
  go.open();
  await expect.poll(() => needs(shop), { timeout: 3_000 }).toEqual(['late-write']);
  expect(loggedAbout(shop, /after its commit/)).toMatchObject([{ level: 'error', key: 'a' }]);
  expect((await shop.inspect('a')).anomalies).toMatchObject([{ kind: 'late-write' }]);
});

it.each([
  ['run only reads', { run: (_, { tx }) => tx.query('select from orders') }],
  ['run only sets a setting', { run: (_, { tx }) => tx.query("select set_config('shop.tenant', 'acme', true)") }],
  ['runBatch only reads', { run: undefined, runBatch: (_, { tx }) => tx.query('select from orders') }],
])('acknowledges as skipped, with one warning, where %s', async (_, options) => {
  const shop = await handled(options, { bodies: [{ id: 'a' }, { id: 'b' }] });
  for (const key of ['a', 'b']) expect((await shop.inspect(key)).effect.skipped).toMatch(/wrote nothing/);
  expect(loggedAbout(shop, /wrote nothing/)).toHaveLength(1);
});

it('does not call it skipped where run wrote, though it does where run only locked a row', async () => {
  const run = async (order, { tx }) => {
    await (order.id === 'a' ? insert(tx, order) : tx.query('select from orders for update'));
    return skipped('Nothing to do.');
  };
  const shop = await handled({ run }, { consumer: { concurrency: 1 }, bodies: [{ id: 'a' }, { id: 'b' }] });
  expect(await shop.rows()).toEqual(['a']);
  expect([(await shop.inspect('a')).effect.skipped, (await shop.inspect('b')).effect.skipped]).toEqual([
    undefined,
    'Nothing to do.',
  ]);
});

const publishing = { run: (order, { outbox }) => outbox.add('out', { body: order }) };

it('makes a consumer that acks after publication wait for work that another committed', async () => {
  const confirm = latch();
  const out = scripted(() => confirm.opened);
  const shop = await handled(publishing, { worker: { destinations: { out } } });
  const source = shop.broker.source('second');
  await startWith(shop, { source, handler: shop.handler(publishing), ackAfter: 'publication' });
  shop.broker.send('second', { id: 'a' });
  await expect.poll(async () => (await shop.inspect('a')).deliveries).toHaveLength(2);
  for (let turn = 0; turn < 20; turn++) await setImmediate();
  const early = shop.broker.inspect('second').acks;
  confirm.open();
  await shop.broker.drained('second');
  expect(early).toBe(0);
});

it('does not acknowledge as a success a message whose awaited publication was discarded', async () => {
  const shop = await openShop();
  const destinations = { out: scripted(() => refused(true)) };
  await shop.start(shop.handler({ ...publishing, ackAfter: 'publication' }), {}, { destinations });
  shop.send({ id: 'a' });
  await expect.poll(() => shop.ledger.outbox({ state: 'blocked' })).toHaveLength(1);
  await shop.ledger.unblock((await shop.ledger.outbox())[0], { action: 'discard', ...BY });
  await shop.drained();
  await expect.poll(() => needs(shop), { timeout: 12_000 }).toEqual(['unpublished']);
  expect(await shop.stateOf('a')).not.toBe('acknowledged');
});

it("records the broker's delivery, its ack, its scope and its redelivery under handoff", async () => {
  const shop = await openShop();
  await shop.start(shop.handler(), { ackAfter: 'handoff' });
  const fromBroker = async () => (await shop.inspect('a'))?.deliveries.filter(({ via }) => via === 'broker');
  const delivery = {
    messageId: 'm1',
    scope: { broker: 'memory' },
    settlement: { disposition: 'handed-over', result: 'accepted' },
  };
  shop.send({ id: 'a' }, { id: 'm1' });
  await expect.poll(fromBroker, { timeout: 3_000 }).toMatchObject([delivery]);
  shop.send({ id: 'a' }, { id: 'm1' });
  await expect.poll(fromBroker).toMatchObject([delivery, delivery]);
  expect((await shop.inspect('a')).anomalies).toMatchObject([{ kind: 'redelivery-after-ack' }]);
  await expect
    .poll(async () => (await shop.ledger.query(`select from ${shop.ledger.schema}.handovers`)).rowCount)
    .toBe(0);
});

it("extends the retention at a duplicate's ack", async () => {
  const shop = await handled({});
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now() + interval '1 day'`);
  shop.send({ id: 'a' });
  await expect.poll(async () => (await shop.inspect('a')).deliveries[1]?.settlement).toBeDefined();
  expect((await shop.inspect('a')).retainedUntil.getTime()).toBeGreaterThan(Date.now() + 29 * 86_400_000);
});

it("records the start and the deadline of the broker's lease, and when the ack was attempted", async () => {
  const shop = await handled({}, { bodies: [{ id: 'a' }, { id: 'a' }] });
  await expect
    .poll(async () => (await shop.inspect('a')).deliveries.filter(({ settlement }) => settlement))
    .toHaveLength(2);
  for (const { lease, settlement } of (await shop.inspect('a')).deliveries) {
    expect(lease?.deadline - lease?.startedAt).toBeCloseTo(30_000, -1);
    expect([lease.startedAt <= settlement.attemptedAt, settlement.attemptedAt <= settlement.at]).toEqual([true, true]);
  }
});

const people = ['a', 'b', 'c'].map((id) => ({ id, email: `${id}.private@example.com` }));

it("keeps every member's values out of a batch's reason", async () => {
  const runBatch = (orders) => skipped(`Unsubscribed: ${orders.map(({ email }) => email)}`);
  const shop = await handled({ run: undefined, runBatch }, { bodies: people });
  expect((await shop.inspect('a')).effect.skipped).toBe('Unsubscribed: [redacted],[redacted],[redacted]');
  expect(await everything(shop, ['a', 'b', 'c'])).not.toContain('private');
});

it.each([
  ['JSON', 'json'],
  ["a user's codec", { decode: (body) => ({ id: 'a', email: [...JSON.parse(body).email].reverse().join('') }) }],
])('keeps a value out of the reason though the handler deleted it from a payload of %s', async (_, codec) => {
  const run = (order, { tx }) => {
    const { email } = order;
    delete order.email;
    return tx.query('select $1::int', [email]);
  };
  const shop = await handled({ run, retry: { attempts: 1 } }, { consumer: { codec }, bodies: [people[0]] });
  expect((await shop.inspect('a')).reason).toContain('[redacted]');
  expect(await everything(shop, ['a'])).not.toMatch(/private|etavirp/);
});

it("keeps the body out of a dead-letter publisher's refusal, and passes that through redact", async () => {
  const deadLetter = scripted((body) => ({ ...refused(true), reason: `Host secret-7 refused ${body}` }));
  const run = () => Promise.reject(new PermanentError('No.'));
  const redact = (reason) => reason.replace('secret-7', 'x');
  const shop = await handled({ run, redact }, { consumer: { deadLetter }, bodies: [people[0]] });
  expect((await shop.ledger.custody())[0].reason).toContain('Host x refused');
  expect(await everything(shop, ['a'])).not.toMatch(/private|secret-7/);
});
