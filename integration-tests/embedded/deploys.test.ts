import { confirmed, route, transactional } from 'quittance';
import { describe, expect, it } from 'vitest';
import {
  A,
  altered,
  BY,
  charging,
  custodySettled,
  inDoubt,
  insert,
  latch,
  loggedAbout,
  needs,
  never,
  openShop,
  provider,
  startWith,
} from '../../packages/core/test/change/scene.ts';
import { scripted } from '../../packages/core/test/outbox/post.ts';

const HAPPENED = { outcome: 'happened', effectId: 'ch_1', ...BY };
const CHANGES = [
  ['a tenant', { tenant: 'acme' }, { tenant: 'acme' }],
  ['another workflow', { workflow: 'charge' }, { workflow: 'charge' }],
  ['another key', { key: ({ id }) => `order-${id}` }, { key: 'order-a' }],
];

describe.each(CHANGES)('a deploy that gives a call in doubt %s', (_, change, to) => {
  it('charges once, and waits for a person, who can move it', async () => {
    const { shop, payments, charge } = await inDoubt();
    await shop.start(charge(change));
    await shop.ledger.resolve(A, HAPPENED);
    await custodySettled(shop);
    expect(payments.charges).toHaveLength(1);
    expect(await needs(shop)).toEqual(['unserved']);
    expect(await shop.ledger.discardAll(A, BY)).toEqual({ matched: 0, done: 0 });

    expect(await shop.ledger.move(A, to, { ...BY, dryRun: true })).toEqual({ matched: 1, done: 0 });
    expect(await shop.ledger.move(A, to, BY)).toEqual({ matched: 1, done: 1 });
    await expect.poll(shop.rows).toEqual(['ch_1']);
    await expect.poll(() => needs(shop)).toEqual([]);
    expect(payments.charges).toHaveLength(1);
    expect((await shop.ledger.inspect({ ...A, ...to })).history).toContainEqual(
      expect.objectContaining({ kind: 'moved', by: BY.by }),
    );
    expect(await shop.ledger.actions()).toMatchObject([
      { action: 'move', done: 1 },
      { action: 'resolve', done: 1 },
    ]);
  });

  it('charges once though its worker died before the message was stored, and keeps the provider key', async () => {
    const shop = await openShop();
    const payments = provider({ deduplicates: true });
    const options = { idempotencyWindow: '1h', lease: { duration: '1s', cap: '1m' } };
    const first = await shop.startCrashable(
      charging({ ...options, attempt: (...call) => payments.attempt(...call).then(never) }),
    );
    shop.send({ id: 'a' });
    await expect.poll(() => payments.charges).toHaveLength(1);
    await first.crash();

    await shop.start(charging({ ...options, ...change, attempt: payments.attempt }));
    await shop.drained();
    expect(payments.charges).toHaveLength(1);
    await expect.poll(async () => (await shop.ledger.move(A, to, BY)).done).toBe(1);
    await expect.poll(shop.rows).toEqual(['ch_1']);
    expect(payments.keys).toEqual([payments.keys[0], payments.keys[0]]);
  });
});

it('does not run an earlier step again under a new name, and goes on once it is moved', async () => {
  const noting = (shop, workflow) => shop.handler({ workflow });
  const { shop, charge } = await inDoubt({ before: (shop) => [noting(shop, 'note')] });
  await shop.start([noting(shop, 'note-order'), charge()]);
  await shop.ledger.resolve(A, HAPPENED);
  await custodySettled(shop);
  expect(await shop.rows()).toEqual(['a']);

  await shop.ledger.move({ workflow: 'note' }, { workflow: 'note-order' }, BY);
  await expect.poll(shop.rows).toEqual(['a', 'ch_1']);
});

it('does not run step 1 again for a new tenant while step 2 waits at the broker', async () => {
  const shop = await openShop();
  const ship = (_, { tx, attemptNumber }) =>
    attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, { id: 'shipped' });
  const list = (tenant) => [
    shop.handler({ tenant }),
    shop.handler({ tenant, workflow: 'ship', run: ship, retry: { delay: () => 1500 } }),
  ];
  const first = await shop.start(list(undefined));
  shop.send({ id: 'a' });
  await expect.poll(() => shop.queue().releases).toBe(1);
  await first.stop();

  await shop.start(list('acme'));
  await shop.drained();
  expect([await shop.rows(), await needs(shop)]).toEqual([['a'], ['unserved']]);
  for (const workflow of ['record', 'ship']) await shop.ledger.move({ workflow }, { tenant: 'acme' }, BY);
  await expect.poll(shop.rows).toEqual(['a', 'shipped']);
});

it('does not run step 1 again for a new tenant where the broker does not count a release', async () => {
  const shop = await openShop({ lease: { kind: 'connection' } });
  const shipping = latch();
  const hang = () => {
    shipping.open();
    return never();
  };
  const list = (tenant, run) => [shop.handler({ tenant }), shop.handler({ tenant, workflow: 'ship', run })];
  const first = await shop.start(list(undefined, hang), {}, { shutdownGrace: 1 });
  shop.send({ id: 'a' });
  await shipping.opened;
  await first.stop();

  const source = altered(shop, () => ({ receiveCount: 1 }));
  await startWith(shop, { source, handler: list('acme', (_, { tx }) => insert(tx, { id: 'shipped' })) });
  await shop.drained();
  expect([await shop.rows(), await needs(shop)]).toEqual([['a'], ['unserved']]);
});

it('goes on when an earlier step has only been removed', async () => {
  const { shop, charge } = await inDoubt({ before: (shop) => [shop.handler({ workflow: 'note' })] });
  await shop.start(charge());
  await shop.ledger.resolve(A, HAPPENED);
  await expect.poll(shop.rows).toEqual(['a', 'ch_1']);
});

it('holds a copy that old code gets after a move, and knows one of finished work under its new name', async () => {
  const shop = await openShop();
  const old = await shop.start();
  shop.send({ id: 'a' });
  await shop.drained();
  expect((await shop.ledger.move({ workflow: 'record' }, { workflow: 'note' }, BY)).matched).toBe(0);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'note' }, { ...BY, finished: true });
  shop.send({ id: 'a' });
  await shop.drained();
  await old.stop();
  await shop.start(shop.handler({ workflow: 'note' }));
  shop.send({ id: 'a' });
  await shop.drained();
  expect([await shop.rows(), await shop.causes()]).toEqual([['a'], ['retention-gap']]);
});

it('keeps the doubt when the workflow becomes a transaction with an outbox', async () => {
  const { shop } = await inDoubt();
  const requests = scripted();
  const run = (order, { outbox }) => outbox.add('requests', { body: order });
  await shop.start(shop.handler({ run }), {}, { destinations: { requests } });
  await shop.ledger.redrive(A, BY);
  await custodySettled(shop);
  expect([await shop.stateOf('a'), requests.sent]).toEqual(['effect-indeterminate', []]);
  expect(await shop.ledger.custody({ needsPerson: true })).toHaveLength(1);
});

it('keeps a copy of a message whose call hung through a stop, though the next route skips it', async () => {
  const shop = await openShop();
  const called = latch();
  const attempt = () => {
    called.open();
    return never();
  };
  const hanging = charging({ attempt, idempotencyWindow: '1h', retry: { delay: 0 }, lease: { cap: '2s' } });
  const first = await shop.start(
    route({ by: 'type', to: { placed: hanging }, otherwise: 'skip' }),
    {},
    { shutdownGrace: 0 },
  );
  shop.send({ id: 'a', type: 'placed' });
  await called.opened;
  await first.stop();

  await shop.start(route({ by: 'type', to: { other: shop.handler({ workflow: 'other' }) }, otherwise: 'skip' }));
  await shop.drained();
  await custodySettled(shop);
  expect(await shop.ledger.custody({ needsPerson: true })).toMatchObject([{ operation: A }]);
});

it.each([
  ['a new version with no previous', { version: 2 }],
  ['another pick under the same version', { pick: [] }],
])("refuses to discard a real charge's message after its fingerprint got %s", async (_, fingerprint) => {
  const { shop, charge } = await inDoubt();
  await shop.start(charge({ fingerprint }));
  await shop.ledger.resolve(A, HAPPENED);
  await custodySettled(shop);
  const [entry] = await shop.ledger.custody();
  expect(await shop.ledger.discardAll({}, BY)).toEqual({ matched: 0, done: 0 });
  expect(await shop.ledger.discard(entry, BY)).toBe(false);
  expect(await shop.ledger.custody({ needsPerson: true })).toHaveLength(1);
});

it('keeps the contract under which each call was made', async () => {
  const { shop, charge } = await inDoubt({ handler: { effect: 'a first contract' } });
  await shop.start(charge({ effect: 'a second' }));
  await shop.ledger.resolve(A, { outcome: 'not-happened', ...BY });
  await expect.poll(shop.rows).toHaveLength(1);
  const { calls } = await shop.inspect('a');
  expect(calls.map(({ contract }) => contract?.terms.effect)).toEqual(['a first contract', 'a second']);
});

it('says at start, and in the doctor, which open work its code cannot serve', async () => {
  const { shop, charge } = await inDoubt();
  const same = await shop.start(charge());
  expect(loggedAbout(shop, /cannot serve/)).toEqual([]);
  await same.stop();

  const worker = await shop.start(charge({ tenant: () => 'acme' }));
  expect(loggedAbout(shop, /cannot serve/)).toMatchObject([{ problem: expect.stringContaining('"record": 1') }]);
  const links = (await worker.diagnose()).chain.flatMap(({ weakLinks }) => weakLinks);
  expect(links.map(({ code }) => code)).toContain('unserved-work');
});

it('makes one call when two workers of a rolling deploy read one message as two operations', async () => {
  const shop = await openShop();
  const payments = provider();
  const [reached, go] = [latch(), latch()];
  const slowly = transactional({
    workflow: 'note',
    key: ({ id }) => id,
    run: (order, { tx }) => insert(tx, order),
  });
  const attempt = async (...call) => confirmed((await payments.attempt(...call)).id);
  const held = { ...shop.ledger['~store'].calls };
  const calls = {
    ...held,
    recordIntent: (...intent) => {
      reached.open();
      return go.opened.then(() => held.recordIntent(...intent));
    },
  };
  const ledger = { ...shop.ledger, '~store': { ...shop.ledger['~store'], calls } };
  const message = { id: 'm1' };
  await startWith(shop, { name: 'shop', handler: [slowly, charging({ attempt })] }, { ledger });
  shop.send({ id: 'a' }, message);
  await reached.opened;

  const source = shop.broker.source('again');
  await startWith(shop, { name: 'shop', source, handler: [slowly, charging({ attempt, tenant: 'acme' })] });
  shop.broker.send('again', { id: 'a' }, message);
  await shop.broker.drained('again');
  go.open();
  await shop.drained();
  expect(payments.charges).toHaveLength(1);
});
