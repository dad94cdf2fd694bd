import { pending } from 'quittance';
import { expect, it } from 'vitest';
import { A, BY, charging, custodySettled, openShop, provider } from './scene.ts';

const byShop = (_, { headers }) => headers.shop;
const send = (shop, body = { id: 'a' }, name = 'acme') => {
  shop.send(body, { headers: { shop: name } });
  return shop.drained();
};

async function charged(options) {
  const shop = await openShop();
  const payments = provider();
  const charge = (changes) => charging({ attempt: payments.attempt, ...changes });
  const worker = await shop.start(charge(options));
  await send(shop);
  await worker.stop();
  return { shop, payments, charge };
}

it.each([
  ['adds a tenant', {}, { tenant: byShop }],
  ['removes the tenant', { tenant: byShop }, {}],
  ['renames a fixed tenant', { tenant: 'eu' }, { tenant: 'europe' }],
  ['renames the workflow', { tenant: byShop }, { tenant: byShop, workflow: 'charge' }],
  ['adds a tenant and a fingerprint version', {}, { tenant: byShop, fingerprint: { version: 2, pick: [] } }],
])('holds a new copy of a finished charge after a deploy that %s, and runs new work', async (_, before, after) => {
  const { shop, payments, charge } = await charged(before);
  await shop.start(charge(after));
  await send(shop);
  expect([payments.charges.length, await shop.causes()]).toEqual([1, ['retention-gap']]);
  await send(shop, { id: 'b' });
  expect(payments.charges).toHaveLength(2);

  const [{ custodyId }] = await shop.ledger.custody();
  await shop.ledger.redrive({ custodyId }, BY);
  await expect.poll(() => payments.charges).toHaveLength(3);
});

it.each([
  ['is in doubt', { tenant: 'acme' }, {}],
  ['is pending', { workflow: 'charge' }, {}],
  ['is pending', { workflow: 'charge' }, { alreadyDone: true }],
  ['was abandoned in doubt', { workflow: 'charge' }, {}],
])('holds a copy of a charge that %s, renamed to %o, through a redrive %o, until a move', async (state, to, how) => {
  const shop = await openShop();
  let calls = 0;
  const attempt = () => {
    calls++;
    return state === 'is pending' ? pending('ch_1', { within: '1h' }) : Promise.reject(new Error('No reply.'));
  };
  const first = await shop.start(charging({ attempt }));
  await send(shop);
  await first.stop();
  if (state.includes('abandoned')) await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  await shop.start(charging({ attempt, ...to }));
  await send(shop);
  const gaps = () => shop.ledger.custody({ cause: 'retention-gap' });
  const [{ custodyId, reason }] = await gaps();

  await shop.ledger.redrive({ custodyId }, { ...BY, ...how });
  await custodySettled(shop);
  expect([calls, await shop.ledger.inspect({ ...A, ...to })]).toEqual([1, undefined]);
  expect(await gaps()).toMatchObject([{ custodyId, reason }]);
  expect(reason).toMatch(/record "a".*quittance move/);
  const decided = await shop.ledger.query(
    `select from ${shop.ledger.schema}.custody where waived_in || done_in <> '{}'`,
  );
  expect(decided.rowCount).toBe(0);

  expect(await shop.ledger.move(A, to, BY)).toEqual({ matched: 1, done: 1 });
  await shop.ledger.redrive({ custodyId }, BY);
  await custodySettled(shop);
  expect([calls, await gaps()]).toEqual([1, []]);
});

it('holds another payload under the key of a charge that is pending under its former name', async () => {
  const shop = await openShop();
  let calls = 0;
  const attempt = () => pending(`ch_${++calls}`, { within: '1h' });
  const first = await shop.start(charging({ attempt }));
  await send(shop, { id: 'a', sentAt: 1 });
  await first.stop();
  await shop.start(charging({ attempt, workflow: 'charge' }));
  await send(shop, { id: 'a', sentAt: 2 });
  expect([calls, await shop.causes()]).toEqual([1, ['pending', 'retention-gap']]);
});

it('lets tenants share a key, and a payload that the old name never had', async () => {
  const { shop, payments, charge } = await charged();
  await shop.start(charge({ tenant: byShop }));
  for (const name of ['acme', 'globex']) await send(shop, { id: 'a', total: 2 }, name);
  expect([payments.charges.length, await shop.causes()]).toEqual([3, []]);
});

it('runs local work again under a new workflow, but not under a new tenant', async () => {
  const shop = await openShop();
  for (const change of [{}, { workflow: 'rebuild' }, { workflow: 'rebuild', tenant: 'acme' }]) {
    const worker = await shop.start(shop.handler(change));
    await send(shop);
    await worker.stop();
  }
  expect([await shop.rows(), await shop.causes()]).toEqual([['a', 'a'], ['retention-gap']]);
});

it.each([
  ['a tombstone', {}, { workflow: A.workflow }],
  ['a watermark', { occurredAt: () => new Date(0) }, { workflow: A.workflow }],
  ['the tombstone of one key', {}, A],
])('carries %s through two moves of finished work', async (_, options, from) => {
  const { shop, payments, charge } = await charged(options);
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
  expect(await shop.ledger.prune()).toBe(1);
  await shop.start(charge({ ...options, workflow: 'charge' })).then((worker) => worker.stop());
  await shop.ledger.move(from, { workflow: 'charge' }, { ...BY, finished: true });
  await shop.ledger.move({ ...from, workflow: 'charge' }, { tenant: 'acme' }, { ...BY, finished: true });

  await shop.start(charge({ ...options, workflow: 'charge', tenant: byShop }));
  await send(shop);
  expect([payments.charges.length, await shop.causes()]).toEqual([1, ['retention-gap']]);
});
