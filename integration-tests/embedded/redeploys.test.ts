import { route } from 'quittance';
import { expect, it } from 'vitest';
import {
  A,
  BY,
  backUp,
  charging,
  custodySettled,
  inDoubt,
  insert,
  needs,
  never,
  openShop,
  provider,
  startWith,
} from '../../packages/core/test/change/scene.ts';
import { scripted } from '../../packages/core/test/outbox/post.ts';

const fail = () => Promise.reject(new Error('Not now.'));
const routing = (shop, otherwise) =>
  route({ by: 'type', to: { other: shop.handler({ workflow: 'other' }) }, otherwise });

it('keeps a message whose first step waits at the broker, though the next route skips it', async () => {
  const shop = await openShop();
  const first = await shop.start(shop.handler({ run: fail, retry: { delay: () => 1500 } }));
  shop.send({ id: 'a', type: 'placed' });
  await expect.poll(() => shop.queue().releases).toBe(1);
  await first.stop();

  await shop.start(routing(shop, 'skip'));
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ cause: 'unrouted', operation: A }]);
});

it.each([
  ['drops its type', (shop) => routing(shop, 'dead-letter')],
  ['retires its fingerprint version', (shop) => shop.handler({ fingerprint: { version: 2 } })],
])("keeps a key's order when a deploy that %s meets a retry in custody", async (_, next) => {
  const shop = await openShop();
  const first = await shop.start(shop.handler({ run: fail, retry: { delay: () => 60_000 } }));
  shop.send({ id: 'a', type: 'placed' }, { orderingKey: 'k' });
  shop.send({ id: 'b', type: 'other' }, { orderingKey: 'k' });
  await shop.drained();
  await first.stop();

  await shop.start(next(shop));
  await shop.ledger.redrive(A, BY);
  await expect.poll(shop.causes).not.toContain('retry');
  shop.send({ id: 'c', type: 'other' }, { orderingKey: 'k' });
  await shop.drained();
  expect([await shop.rows(), (await shop.causes()).slice(1)]).toEqual([[], ['follower', 'follower']]);
});

it.each([undefined, 'old'])(
  'binds a message that is still at the broker when its consumer %s is renamed',
  async (name) => {
    const shop = await openShop();
    const payments = provider();
    const lease = { duration: '1s', cap: '1m' };
    const attempt = (...call) => payments.attempt(...call).then(never);
    const first = await shop.startCrashable(charging({ lease, attempt }), { name });
    shop.send({ id: 'a' });
    await expect.poll(() => payments.charges).toHaveLength(1);
    await first.crash();

    await shop.start(charging({ lease, attempt: payments.attempt, key: ({ id }) => `order-${id}` }), { name: 'new' });
    await shop.drained();
    expect([payments.charges.length, await shop.causes()]).toEqual([1, ['unrouted']]);
  },
);

it("holds a copy of work that was finished with no tenant, once its consumer is moved to another queue's", async () => {
  const shop = await openShop();
  const first = await shop.start(shop.handler(), { name: 'old' });
  shop.send({ id: 'a' });
  await shop.drained();
  await first.stop();

  await shop.ledger.move({ consumer: 'old' }, { consumer: 'next' }, BY);
  await shop.ledger.move({ consumer: 'next' }, { consumer: 'new' }, BY);
  await startWith(shop, {
    name: 'new',
    source: shop.broker.source('other'),
    handler: shop.handler({ tenant: 'acme' }),
  });
  shop.broker.send('other', { id: 'a' });
  await shop.broker.drained('other');
  expect([await shop.rows(), await shop.causes()]).toEqual([['a'], ['retention-gap']]);
});

it('does not charge again when the charge is renamed and put after the step that waits', async () => {
  const shop = await openShop();
  const payments = provider();
  const charge = (workflow) => charging({ workflow, attempt: payments.attempt });
  const first = await shop.start([charge('charge'), shop.handler({ run: fail, retry: { attempts: 1 } })]);
  shop.send({ id: 'a' });
  await shop.drained();
  await first.stop();

  await shop.start([shop.handler(), charge('take-payment')]);
  await shop.ledger.redrive(A, BY);
  await custodySettled(shop);
  expect([payments.charges.length, await shop.causes()]).toEqual([1, ['retention-gap']]);
});

it.each([
  ['no absentAfter', {}],
  ['a long absentAfter', { absentAfter: '1h' }],
])("does not take a later deploy's word that an absence is proof, of a call made with %s", async (_, before) => {
  const terms = { lookup: provider().lookup, lookups: 1, lease: { duration: '200ms', cap: '300ms' } };
  const { shop, payments, charge } = await inDoubt({ handler: { ...terms, ...before } });
  await shop.ledger.query(`update ${shop.ledger.schema}.calls set deadline = now() - interval '1 minute'`);
  await shop.start(charge({ ...terms, absentAfter: '1s' }));
  await shop.ledger.redrive(A, BY);
  await custodySettled(shop);
  expect([payments.charges.length, await shop.stateOf('a')]).toEqual([1, 'effect-indeterminate']);
});

it("does not repeat a call that was made with no window, inside an earlier call's", async () => {
  const { shop, payments, charge } = await inDoubt({ handler: { idempotencyWindow: '1h', retry: { attempts: 1 } } });
  const attempt = (...call) => payments.attempt(...call).then(fail);
  const second = await shop.start(charge({ attempt, idempotencyWindow: undefined }));
  await shop.ledger.resolve(A, { outcome: 'not-happened', ...BY });
  await expect.poll(() => payments.keys).toHaveLength(2);
  await custodySettled(shop);
  await second.stop();

  await shop.start(charge({ retry: { attempts: 5 } }));
  await shop.ledger.redrive(A, BY);
  await custodySettled(shop);
  expect(payments.keys).toHaveLength(2);
});

it('leaves a lost call to a person where a deploy may have changed its provider key', async () => {
  const shop = await openShop();
  const payments = provider({ deduplicates: true });
  const terms = { idempotencyWindow: '1h', lease: { duration: '1s', cap: '1m' } };
  const attempt = (...call) => payments.attempt(...call).then(never);
  const first = await shop.startCrashable(charging({ ...terms, attempt }));
  const restore = await backUp(shop);
  shop.send({ id: 'a' });
  await expect.poll(() => payments.charges).toHaveLength(1);
  await first.crash();
  await restore();

  const fingerprint = { version: 2, previous: [{ version: 1 }] };
  await shop.start(charging({ ...terms, fingerprint, attempt: payments.attempt }));
  await shop.drained();
  await custodySettled(shop);
  expect(payments.charges).toHaveLength(1);
  expect(await needs(shop)).toContain('indeterminate');
});

it.each([
  ['with no move', () => {}, ['retention-gap']],
  ['with a move', (shop) => shop.ledger.move({ workflow: 'record' }, { workflow: 'charge' }, BY), []],
])('does not run a step that a person said was done, after it is renamed %s', async (_, move, causes) => {
  const shop = await openShop();
  const payments = provider();
  const deliver = async () => {
    const worker = await shop.start(charging({ attempt: payments.attempt }));
    shop.send({ id: 'a' });
    await shop.drained();
    await worker.stop();
  };
  await deliver();
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
  expect(await shop.ledger.prune()).toBe(1);
  await deliver();

  await move(shop);
  const [{ custodyId }] = await shop.ledger.custody();
  await shop.ledger.redrive({ custodyId }, { ...BY, alreadyDone: true });
  await shop.start(charging({ workflow: 'charge', attempt: payments.attempt }));
  await custodySettled(shop);
  expect([payments.charges.length, await shop.causes()]).toEqual([1, causes]);
});

it('gives no dead-letter publisher a message whose call is open, however long no code has served it', async () => {
  const { shop } = await inDoubt();
  const deadLetter = scripted();
  await shop.start(shop.handler({ run: (order, { tx }) => insert(tx, order) }), { deadLetter });
  await shop.ledger.redrive(A, BY);
  await expect.poll(shop.causes).toEqual(['unrouted']);
  await shop.ledger.query(
    `update ${shop.ledger.schema}.custody set cause_since = now() - interval '2h', due_at = now()`,
  );
  await custodySettled(shop);
  expect([await shop.causes(), deadLetter.sent]).toEqual([['unrouted'], []]);
});

it('keeps work paused under the name that it is moved to', async () => {
  const { shop } = await inDoubt();
  await shop.ledger.pause({ workflow: 'record' }, BY);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'charge' }, BY);
  const paused = async () => (await shop.ledger.status()).pauses.map(({ name }) => name).sort();
  expect(await paused()).toEqual(['charge', 'record']);
  await shop.ledger.resume({ workflow: 'charge' }, BY);
  expect(await paused()).toEqual(['record']);
});

it('counts headers among the bytes of a claim from custody', async () => {
  const shop = await openShop();
  const worker = await shop.start(shop.handler({ run: fail, retry: { attempts: 1 } }), { name: 'shop' });
  for (const id of ['a', 'b', 'c']) shop.send({ id }, { headers: { note: 'x'.repeat(1_000) } });
  await shop.drained();
  await worker.stop();
  await shop.ledger.redriveAll({}, BY);
  const request = { consumer: 'shop', token: crypto.randomUUID(), leaseMs: 1_000, limit: 10, maxBytes: 2_500 };
  expect(await shop.ledger['~store'].custody.claim(request)).toHaveLength(2);
});
