import { confirmed, PermanentError, retryLater } from 'quittance';
import { expect, it } from 'vitest';
import { BY, charging, inTurn, note, stage, step } from '../answers/stage.ts';

const ADA = 'ada@example.com';

/** Every row of the ledger as text, with the bytes of bodies readable. */
async function dump({ ledger }) {
  await ledger.query(`set bytea_output = 'escape'`);
  const { rows } = await ledger.query(`select tablename from pg_tables where schemaname = 'quittance'`);
  const tables = rows.map(({ tablename }) => `select t::text from quittance.${tablename} t`);
  const text = JSON.stringify((await ledger.query(tables.join(' union all '))).rows);
  await ledger.query('reset bytea_output');
  return text;
}

const failing = (options) =>
  step('ship', { run: ({ id }) => Promise.reject(new PermanentError(`No address for ${id}.`)), ...options });

it('leaves nothing of a key in any table, not even in the record of the erasure, and spares the rest', async () => {
  const attempt = ({ id }) => confirmed(`ch-${id}`, { card: `card-of-${id}` });
  const shop = await stage([charging({ attempt }), failing()]);
  for (const id of [ADA, 'bob']) await shop.deliver({ id, street: `street-of-${id}` }, { id: `m-${id}` });
  await shop.deliver({ id: ADA, street: 'other-street' }, { id: `other-${ADA}` });
  await shop.ledger.redriveAll({ workflow: 'ship', key: ADA }, { ...BY, reason: 'She phoned.' });
  await shop.ledger.redriveAll({ cause: 'conflict' }, { ...BY, separately: true, reason: `A second order (${ADA}).` });
  await shop.advance('5s');
  await shop.deliver('not JSON');
  await shop.ledger.pause({ workflow: 'ship' }, { ...BY, reason: `While we look at ${ADA}.` });
  expect(await dump(shop)).toMatch(/street-of-ada.*card-of-ada|card-of-ada.*street-of-ada/);

  const decision = { ...BY, reason: `${ADA} asked for it.` };
  const found = { matched: 3, messages: 2, unattributed: 1 };
  expect(await shop.ledger.erase({ keys: [ADA] }, { ...decision, dryRun: true })).toEqual({ ...found, done: 0 });
  expect(await shop.ledger.erase({ keys: [ADA] }, decision)).toEqual({ ...found, done: 3 });

  const left = await dump(shop);
  expect(left).not.toMatch(/ada@|other-street|She phoned/);
  expect(left).toContain('street-of-bob');
  expect((await shop.ledger.actions())[0]).toMatchObject({
    action: 'erase',
    reason: '[erased] asked for it.',
    done: 3,
  });
});

it('holds a later copy for a person without naming its key, and erases that too when asked again', async () => {
  const attempt = inTurn(confirmed('ch_1'));
  const shop = await stage(charging({ attempt }));
  await shop.deliver({ id: ADA });
  await shop.ledger.erase({ keys: [ADA] }, BY);

  const { custody } = await shop.deliver({ id: ADA });
  expect([custody.cause, custody.reason, attempt.calls.length]).toEqual([
    'retention-gap',
    'Its key was erased, so it may have run already: charge.',
    1,
  ]);
  expect(await shop.ledger.erase({ keys: [ADA] }, BY)).toMatchObject({ matched: 0, messages: 1 });
  await shop.advance('1m');
  expect(await dump(shop)).not.toContain(ADA);
  expect(await shop.needs()).toEqual([]);
});

it('erases a tenant, and no other that has the same key', async () => {
  const shop = await stage(failing({ tenant: ({ shop }) => shop }));
  for (const tenant of ['acme', 'zenith']) await shop.deliver({ id: 'order-1', shop: tenant });
  await shop.ledger.redriveAll({ tenant: 'acme' }, BY);
  await shop.advance('5s');
  expect(await shop.ledger.erase({ tenant: 'acme' }, { ...BY, reason: 'acme has left' })).toMatchObject({ done: 1 });
  expect(await dump(shop)).not.toContain('acme');
  expect(await shop.ledger.custody()).toMatchObject([{ operation: { tenant: 'zenith', key: 'order-1' } }]);
  await expect(shop.ledger.erase({}, BY)).rejects.toThrow('a tenant, some keys');
  await expect(shop.ledger.erase({ tenant: 'zenith', keys: [] }, BY)).rejects.toThrow('1 to 10000');
});

it('erases the keys that a key had before it was moved', async () => {
  const shop = await stage(step('record', { run: (_, { tx }) => note(tx, 'run') }));
  await shop.deliver({ id: ADA });
  for (const [from, to] of [
    [ADA, 'c-1'],
    ['c-1', 'c-2'],
  ])
    await shop.ledger.move({ workflow: 'record', key: from }, { key: to }, { ...BY, finished: true });
  await shop.ledger.erase({ keys: ['c-2'] }, BY);
  expect(await dump(shop)).not.toMatch(/ada@|"c-[12]/);
});

it('leaves no key or effect id in the record of single decisions, even from before a move', async () => {
  const shop = await stage(charging({ attempt: () => null, tenant: ({ shop }) => shop }));
  for (const id of [ADA, 'bob']) {
    await shop.deliver({ id, shop: 'acme' });
    const verdict = { ...BY, outcome: 'happened', effectId: `ch-${id}`, reason: 'She phoned.' };
    await shop.ledger.resolve({ workflow: 'charge', key: id, tenant: 'acme' }, verdict);
    await shop.advance('5s');
  }
  for (const by of ['ann', 'bob']) await shop.ledger.pause({ workflow: 'charge' }, { by, reason: `For ${ADA}.` });
  await shop.ledger.move({ workflow: 'charge', key: ADA }, { tenant: 'zenith' }, { ...BY, finished: true });
  expect(await shop.ledger.actions({ key: ADA, tenant: 'zenith', action: 'resolve' })).toHaveLength(1);

  await shop.ledger.erase({ tenant: 'zenith', keys: [ADA] }, BY);
  expect(await dump(shop)).not.toContain(ADA);
  expect(await shop.ledger.actions({ key: 'bob', tenant: 'acme' })).toMatchObject([{ reason: 'She phoned.' }]);
});

it('refuses a dead letter that has followers, which would run once it had gone', async () => {
  const shop = await stage(failing(), { consumer: { holdFollowers: true } });
  for (const id of 'ab') await shop.deliver({ id }, { orderingKey: 'k' });
  await expect(shop.ledger.erase({ keys: ['a', 'b'] }, BY)).rejects.toMatchObject({ code: 'OPEN_WORK' });
});

it.each([
  ['a call in doubt', () => [charging({ attempt: ({ id }) => (id === 'a' ? null : confirmed(1)) })], undefined],
  [
    'a retry',
    () => [step('s', { run: ({ id }, { tx }) => (id === 'a' ? retryLater('1h') : note(tx, id)) })],
    undefined,
  ],
  ['a dead letter of a later step', () => [step('record'), failing()], 'record'],
  [
    'an unpublished entry',
    () => [
      step('s', { run: ({ id }, { outbox }) => outbox.add('out', { body: id, deliverAt: new Date('2999-01-01') }) }),
    ],
    undefined,
  ],
])('refuses %s, and erases nothing beside it', async (_, handlers, workflow) => {
  const shop = await stage(handlers());
  for (const id of ['a', 'b']) await shop.deliver({ id });
  const before = await shop.ledger.list();
  await expect(shop.ledger.erase({ keys: ['a', 'b'], workflow }, BY)).rejects.toMatchObject({ code: 'OPEN_WORK' });
  expect([await shop.ledger.list(), await shop.ledger.actions()]).toEqual([before, []]);
});
