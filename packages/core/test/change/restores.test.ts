import { absent, confirmed } from 'quittance';
import { describe, expect, it } from 'vitest';
import {
  A,
  altered,
  BY,
  backUp,
  charging,
  insert,
  latch,
  loggedAbout,
  needs,
  openShop,
  provider,
  startWith,
} from './scene.ts';

const byCause = async ({ ledger }, cause) => (await ledger.incidents()).filter((each) => each.cause === cause);

/** Holds the first run for the key `a` until it is let go. */
function heldOnce() {
  const [reached, go] = [latch(), latch()];
  let first = true;
  const wait = async ({ id }) => {
    if (id !== 'a' || !first) return;
    first = false;
    reached.open();
    await go.opened;
  };
  return { wait, reached: reached.opened, go: go.open };
}

describe.each([
  ['a dump', { asDisk: false }],
  ['a copy of its disk', { asDisk: true }],
])('a ledger that is restored from %s under a running worker', (_, how) => {
  it("runs again what it has lost, and lands nothing on the operation that has that one's id now", async () => {
    const shop = await openShop();
    const held = heldOnce();
    await shop.start(shop.handler({ run: (order, { tx }) => held.wait(order).then(() => insert(tx, order)) }));
    const restore = await backUp(shop, how);
    shop.send({ id: 'a' });
    await held.reached;
    await restore();
    shop.send({ id: 'b' });
    await expect.poll(shop.rows).toEqual(['b']);
    held.go();
    await shop.drained();
    expect(await shop.rows()).toEqual(['b', 'a']);
    expect((await shop.inspect('b')).deliveries).toHaveLength(1);
    expect(await needs(shop)).toEqual(['lost-commits']);
    expect(JSON.stringify(shop.logged)).not.toContain('has been pruned');
  });

  it("stores a provider's answer again, and gives it to no other operation", async () => {
    const shop = await openShop();
    const payments = provider();
    const held = heldOnce();
    const attempt = async (order, context) => {
      const answer = await payments.attempt(order, context);
      await held.wait(order);
      return answer;
    };
    await shop.start(charging({ attempt }));
    const restore = await backUp(shop, how);
    shop.send({ id: 'a' });
    await held.reached;
    await restore();
    shop.send({ id: 'in the span' });
    await expect.poll(() => needs(shop)).toContain('lost-commits');
    held.go();
    await shop.drained();
    await expect.poll(() => shop.inspect('a')).toMatchObject({ effect: { id: 'ch_1' } });
    expect(payments.charges).toHaveLength(1);
    expect(await shop.inspect('in the span')).toMatchObject({ state: 'effect-indeterminate', effect: undefined });
  });
});

it("notices that a worker's call is lost, though another worker has made one under the same fence", async () => {
  const shop = await openShop();
  await shop.start(charging({ attempt: provider().attempt }));
  shop.send({ id: 'a' });
  await shop.drained();
  // All that is different once the ledger has gone back, and the other worker has done the same.
  await shop.ledger.query(`update ${shop.ledger.schema}.calls set owner = gen_random_uuid()`);
  shop.send({ id: 'b' });
  await shop.drained();
  expect(await needs(shop)).toContain('lost-commits');
});

/** A charge has been made and acknowledged, and then the ledger was restored to before it, with no worker running. */
async function restoredAfterCharge(handler, how = {}) {
  const shop = await openShop();
  const payments = provider();
  const charge = charging({ attempt: payments.attempt, lease: { cap: 500 }, ...handler(payments) });
  await (await shop.start(charge)).stop();
  const restore = await backUp(shop, how);
  const worker = await shop.start(charge);
  shop.send({ id: 'a' });
  await shop.drained();
  await worker.stop();
  await restore();
  shop.send({ id: 'a' });
  return { shop, payments, charge };
}

describe('a ledger that was restored while no worker ran', () => {
  it('tells a person the span, and holds a message from it that has no safe way to repeat', async () => {
    const began = new Date();
    const { shop, payments, charge } = await restoredAfterCharge(() => ({}));
    const restored = new Date();
    await shop.start(charge);
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
    expect(await shop.inspect('a')).toMatchObject({ review: { owner: 'payments' }, calls: [{ presumed: true }] });
    const [loss] = await byCause(shop, 'lost-commits');
    expect([loss.since >= began, loss.since < restored, loss.until >= restored]).toEqual([true, true, true]);
    expect(loggedAbout(shop, /lost commits/)).toHaveLength(1);

    shop.send({ id: 'later' });
    await expect.poll(shop.rows).toEqual(['ch_2']);
    await shop.ledger.resolve(A, { outcome: 'happened', effectId: 'ch_1', ...BY });
    expect(await shop.ledger.dismiss(loss, BY)).toBe(true);
    await expect.poll(shop.rows).toEqual(['ch_2', 'ch_1']);
    expect(await needs(shop)).toEqual([]);
  });

  it('makes no call though the reply that told the worker to hold back was lost', async () => {
    const { shop, payments, charge } = await restoredAfterCharge(() => ({}));
    const store = shop.ledger['~store'];
    const recordIntent = (...intent) =>
      store.calls.recordIntent(...intent).then(() => store.calls.recordIntent(...intent));
    await shop.start(
      charge,
      {},
      { ledger: { ...shop.ledger, '~store': { ...store, calls: { ...store.calls, recordIntent } } } },
    );
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
  });

  it('suspects a message that is older than the span, where the broker does not count every delivery', async () => {
    const shop = await openShop({ lease: { kind: 'connection' } });
    const payments = provider();
    const charge = charging({ attempt: payments.attempt });
    await (await shop.start(charge)).stop();
    await (await backUp(shop))();
    shop.send({ id: 'a' });
    const source = altered(shop, () => ({ receiveCount: 1, enqueuedAt: new Date(0) }));
    await startWith(shop, { source, handler: charge });
    await shop.drained();
    expect(payments.charges).toEqual([]);
    expect(await shop.inspect('a')).toMatchObject({ calls: [{ presumed: true }] });
  });

  const LONG_AGO = new Date(0);
  it.each([
    ['was in the backlog before the span', {}, { enqueuedAt: LONG_AGO }],
    ['has no time', {}, { enqueuedAt: undefined }],
    ['is published anew, of an event before the span', { occurredAt: () => LONG_AGO }, { enqueuedAt: new Date(4e12) }],
  ])('suspects the first delivery of a copy that %s', async (_, handler, change) => {
    const { shop, payments, charge } = await restoredAfterCharge(() => handler);
    await startWith(shop, { source: altered(shop, () => change), handler: charge });
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
    expect(await shop.inspect('a')).toMatchObject({ calls: [{ presumed: true }] });
  });

  it('suspects a message with no time after a plain dismissal, unless its event is later or nothing was lost', async () => {
    const { shop, payments, charge } = await restoredAfterCharge(() => ({}));
    await (await shop.start(shop.handler({ workflow: 'other' }), { source: shop.broker.source('other') })).stop();
    const [loss] = await byCause(shop, 'lost-commits');
    await shop.ledger.dismiss(loss, BY);
    const source = altered(shop, () => ({ enqueuedAt: undefined, receiveCount: 2 }));
    const worker = await startWith(shop, { source, handler: charge });
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
    await worker.stop();

    const dated = charging({ attempt: payments.attempt, occurredAt: () => new Date(Date.now() + 10_000) });
    const next = await startWith(shop, { source, handler: dated });
    shop.send({ id: 'dated' });
    await expect.poll(shop.rows).toEqual(['ch_2']);
    await next.stop();

    await shop.ledger.dismiss(loss, { ...BY, nothingLost: true });
    await startWith(shop, { source, handler: charge });
    shop.send({ id: 'undated' });
    await expect.poll(shop.rows).toEqual(['ch_2', 'ch_3']);
  });

  it('counts the window from the first of two losses that a message has waited through', async () => {
    const { shop, payments, charge } = await restoredAfterCharge(() => ({ idempotencyWindow: '1h' }));
    await shop.ledger.query(`insert into ${shop.ledger.schema}.losses (since, until, reason)
                             values (now() - interval '3 hours', now() - interval '2 hours', 'Earlier.')`);
    await startWith(shop, { source: altered(shop, () => ({ enqueuedAt: LONG_AGO })), handler: charge });
    await expect.poll(shop.causes).toEqual(['indeterminate']);
    await expect.poll(() => shop.inspect('a')).toMatchObject({ review: { owner: 'payments' } });
    expect(payments.keys).toHaveLength(1);
  });

  it('asks the lookup before it calls', async () => {
    const { shop, payments, charge } = await restoredAfterCharge(({ lookup }) => ({ lookup }));
    await shop.start(charge);
    await expect.poll(shop.rows).toEqual(['ch_1']);
    expect(payments.keys).toHaveLength(1);
  });

  it('suspects nothing once a person has said that nothing was lost', async () => {
    const { shop, charge } = await restoredAfterCharge(() => ({ attempt: () => confirmed('ch') }));
    await shop.ledger.pause({ workflow: 'record' }, BY);
    const worker = await shop.start(charge);
    await shop.ledger.dismiss((await byCause(shop, 'lost-commits'))[0], { ...BY, nothingLost: true });
    await shop.ledger.resume({ workflow: 'record' }, BY);
    await worker.stop();
    await shop.start(charge);
    await expect.poll(shop.rows).toEqual(['ch']);
  });
});

describe('a loss that a person declares', () => {
  it('is on record, and holds what was sent again before it, but no later message', async () => {
    const since = new Date();
    const { shop, payments, charge } = await restoredAfterCharge(() => ({}), { asDisk: true });
    const loss = await shop.ledger.declareLoss({ since, ...BY });
    expect(await shop.ledger.incidents()).toEqual([loss]);
    expect(loss).toMatchObject({ cause: 'lost-commits', since, reason: expect.stringContaining(BY.reason) });
    expect(await shop.ledger.actions()).toMatchObject([
      { action: 'declare-loss', ...BY, terms: { incident: loss.id, since: since.toISOString() }, done: 1 },
    ]);

    await shop.start(charge);
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
    expect(await shop.inspect('a')).toMatchObject({ calls: [{ presumed: true }] });
    shop.send({ id: 'later' });
    await expect.poll(shop.rows).toEqual(['ch_2']);
  });

  it.each([undefined, 'yesterday', new Date(Number.NaN), new Date(4e12), new Date(-8e15)])(
    'cannot begin at %s',
    async (since) => {
      const { ledger } = await openShop();
      await expect(ledger.declareLoss({ since, ...BY })).rejects.toThrow(/since must be/);
      expect([await ledger.incidents(), await ledger.actions()]).toEqual([[], []]);
    },
  );
});

it('shows a person the operation that a restore has left reserved with no message', async () => {
  const shop = await openShop();
  const held = heldOnce();
  const handler = shop.handler({
    lease: { duration: 200 },
    run: (order, { tx }) => held.wait(order).then(() => insert(tx, order)),
  });
  const worker = await shop.start(handler);
  shop.send({ id: 'a' });
  await held.reached;
  const restore = await backUp(shop);
  held.go();
  await shop.drained();
  await worker.stop();
  await restore();

  await shop.start(handler);
  await expect.poll(() => needs(shop)).toEqual(['lost-commits', 'no-message']);
  const [lone] = await byCause(shop, 'no-message');
  expect(lone.operation).toMatchObject(A);
  expect(await shop.ledger.dismiss(lone, BY)).toBe(true);
  expect(await shop.stateOf('a')).toBe('terminal-failure');
});

it('finds a charge that a lost call made under a new key', async () => {
  const shop = await openShop();
  const payments = provider({ script: ['lose-request'] });
  const lookup = (...asked) =>
    payments.lookup(...asked).then((found) => ('id' in found ? found : absent({ newKey: true })));
  const charge = charging({
    attempt: payments.attempt,
    lookup,
    absentAfter: 1,
    lease: { duration: '300ms', cap: '600ms' },
  });
  await (await shop.start(charge)).stop();
  const restore = await backUp(shop);
  const worker = await shop.start(charge);
  shop.send({ id: 'a' });
  await expect.poll(shop.rows).toEqual(['ch_1']);
  await worker.stop();
  expect(new Set(payments.keys).size).toBe(2);

  await restore();
  shop.send({ id: 'a' });
  await shop.start(charge);
  await expect.poll(shop.rows).toHaveLength(1);
  expect([await shop.rows(), payments.charges.length]).toEqual([['ch_1'], 1]);
});
