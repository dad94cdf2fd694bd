import { external } from 'quittance';
import { expect, it } from 'vitest';
import { failingShop } from './failing-shop.ts';
import { openShop } from './shop.ts';

const BY = { by: 'ann', reason: 'mended' };
const REDRIVE = { action: 'redrive' } as const;
const DISCARD = { action: 'discard' } as const;

it('takes reasons that differ only in their values for one error, and tells other causes apart', async () => {
  const { ledger } = await openShop();
  const errors = [
    ['No stock for order-51', 'No stock for order-[redacted]', 'No stock for [redacted]', 'No stock for "a \\" b"'],
    ['No price for order-51'],
    ["Can't find 'ann' in 3.5 s", "Can't find 'bob lee' in 12 s"],
    ["Can't lock 'ann' in 3.5 s"],
    ['connect ECONNREFUSED 10.0.0.1:5432', 'connect ECONNREFUSED 10.0.3.77:6432'],
    ['connect ETIMEDOUT 10.0.0.1:5432'],
    ['No such charge: ch_3Nq8xK', 'No such charge: ch_AbCdEf', 'No such charge: 3fa85f64-5717-4562-b3fc-2c963f66afa6'],
    ['Declined: insufficient_funds'],
    ['Declined: expired_card'],
    ['Bounced: a@b.example at 2030-01-31T03:15:00.120Z', 'Bounced: c.d@e.example at 2031-12-01T23:00:59Z'],
    ['Missing items 1, 2, 3', 'Missing items 7'],
    ['Key (id)=(a) already exists', 'Key (id)=(b c) already exists'],
    ['Request 7 failed with status code 402', 'Request 503 failed with status code 402'],
    ['Request 7 failed with status code 503'],
    ['{"error":{"code":"card_declined","charge":"a"}}', '{"error":{"code":"card_declined","charge":"b"}}'],
    ['{"error":{"code":"rate_limit","charge":"a"}}'],
    ["Refused: { message: 'No stock' }"],
    ["Refused: { message: 'No price' }"],
    ['duplicate key value violates unique constraint "orders_pkey"'],
    ['duplicate key value violates unique constraint "payments_pkey"'],
    [`For 1 ${'x '.repeat(247)}…`, `For 12345 ${'x '.repeat(245)}…`],
  ];
  const { rows } = await ledger.query(
    `select array_agg(reason order by n) as reasons from unnest($1::text[]) with ordinality as given (reason, n)
     group by ${ledger.schema}.error_id('terminal-failure', reason) order by min(n)`,
    [errors.flat()],
  );
  expect(rows.map(({ reasons }) => reasons)).toEqual(errors);
});

it('groups dead letters by workflow and error, and filters them by when they failed', async () => {
  const { ledger, fail, send, drained, keys } = await failingShop();
  await fail({ a: 'Declined 1', b: 'Timed out after 30 ms' });
  await ledger.query(
    `update ${ledger.schema}.custody set stored_at = now() - interval '3 hours', cause_since = now() - interval '150 minutes'`,
  );
  await fail({ c: 'Timed out after 31 ms' });
  await fail({ d: 'Timed out after 4 ms' }, { tenant: 'zenith' });
  for (const body of ['{ 1', '{   2']) send(body);
  await drained();

  const { groups, atLeast } = await ledger.failures();
  expect(atLeast).toBeUndefined();
  expect(groups).toMatchObject([
    { workflow: 'record', cause: 'terminal-failure', count: 3, reason: 'Timed out after 4 ms' },
    { workflow: undefined, consumer: 'memory:orders', cause: 'malformed', count: 2 },
    { workflow: 'record', count: 1, reason: 'Declined 1', id: '4a4772e439db-d4daceea' },
  ]);
  const [{ id: group, trend, firstAt, lastAt }, malformed] = groups;
  expect(trend).toEqual([...Array(21).fill(0), 1, 0, 2]);
  expect(Math.floor((lastAt - firstAt) / 3_600_000)).toBe(2);
  expect(await keys({ group })).toEqual(['b', 'c', 'd']);
  expect(await ledger.custody({ group: ` ${malformed.id.toUpperCase()}` })).toHaveLength(2);
  expect(await keys({ error: 'TIMED out', tenant: 'acme' })).toEqual(['b', 'c']);
  expect(await keys({ error: '%' })).toEqual([]);
  expect((await ledger.failures({ group, tenant: 'zenith' })).groups).toMatchObject([{ id: group, count: 1 }]);
  expect(await keys({ failedBefore: '1h' })).toEqual(['a', 'b']);

  // It fails again now, though it was stored hours ago.
  await ledger.redriveAll({ error: 'declined' }, BY);
  await expect.poll(() => keys({ failedSince: '1h', tenant: 'acme' })).toEqual(['a', 'c']);
  expect(await keys({ failedBefore: lastAt, olderThan: '1h' })).toEqual(['b']);
  await expect(ledger.failures({ group: 'timeouts' })).rejects.toThrow('group must be the id of a group');
  await expect(ledger.failures({ workflow: 'recrod' })).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

it.each(['redrive', 'discard'] as const)('does not %s what has failed since its preview', async (action) => {
  const { ledger, fail, faults, keys, dead, rows } = await failingShop();
  await fail({ older: 'Down' });
  await fail({ again: 'Down', seen: 'Down' });
  const [{ custodyId }] = await dead();
  await ledger.query(`update ${ledger.schema}.custody set due_at = now() + interval '1 hour' where id = ${custodyId}`);
  const { token: preview, matched } = await ledger.preview({}, { action });
  expect(matched).toBe(2);

  await ledger.query(`update ${ledger.schema}.custody set due_at = now() where id = ${custodyId}`);
  await ledger.redrive({ workflow: 'record', key: 'again', tenant: 'acme' }, BY);
  await fail({ newer: 'Down' });
  await expect.poll(keys).toEqual(['again', 'newer', 'older', 'seen']);
  faults.clear();
  expect(await ledger[`${action}All`]({}, { ...BY, preview })).toEqual({ matched: 1, done: 1 });
  expect(await keys()).toEqual(['again', 'newer', 'older']);
  await expect.poll(rows).toEqual(action === 'redrive' ? ['seen'] : []);
});

it('refuses a token for another action or filter, or one that is cut short', async () => {
  const { ledger, fail, keys } = await failingShop();
  await fail({ a: 'Down', b: 'Declined' });
  const { token: preview } = await ledger.preview({ error: 'Down' }, REDRIVE);
  await expect(ledger.discardAll({ error: 'Down' }, { ...BY, preview })).rejects.toThrow('another action, filter');
  await expect(ledger.redriveAll({}, { ...BY, preview })).rejects.toThrow('another action, filter');
  for (const cut of [preview.slice(0, -1), ''])
    await expect(ledger.redriveAll({ error: 'Down' }, { ...BY, preview: cut })).rejects.toThrow('Copy all of it');
  expect(await keys()).toEqual(['a', 'b']);
  expect(await ledger.actions()).toEqual([]);
});

it('takes only the oldest when its preview has a limit', async () => {
  const { ledger, fail, keys } = await failingShop();
  for (const id of ['a', 'b', 'c']) await fail({ [id]: 'Down' });
  const { token: preview, ...seen } = await ledger.preview({}, { ...DISCARD, limit: 2 });
  expect(seen).toMatchObject({ matched: 2, limited: true });
  await ledger.discardAll({ key: 'a', tenant: 'acme' }, BY);
  expect(await ledger.discardAll({}, { ...BY, preview })).toEqual({ matched: 1, done: 1 });
  expect(await keys()).toEqual(['c']);
});

/** The charge of `a` is in doubt. */
async function inDoubt() {
  const shop = await openShop();
  const attempt = () => Promise.reject(new Error('timed out'));
  await shop.start(external({ workflow: 'charge', key: (order) => order.id, attempt }));
  const send = async (body) => {
    shop.send(body);
    await shop.drained();
  };
  await send({ id: 'a' });
  return { ledger: shop.ledger, send };
}

it('says what it leaves out, and why', async () => {
  const { ledger, send } = await inDoubt();
  for (const body of [{ id: 'a', changed: true }, '{']) await send(body);
  expect(await ledger.preview({}, REDRIVE)).toMatchObject({ matched: 2, leftOut: [{ why: 'conflict', count: 1 }] });
  const custodyIds = ['1', '3', '3', '99'];
  const { token: preview, ...seen } = await ledger.preview({ custodyIds }, DISCARD);
  expect(seen).toMatchObject({
    matched: 1,
    groups: [{ cause: 'malformed', count: 1 }],
    messages: [{ custodyId: '3' }],
    leftOut: [
      { why: 'open-effect', count: 1 },
      { why: 'gone', count: 1 },
    ],
  });
  expect(await ledger.discardAll({ custodyIds }, { ...BY, preview })).toEqual({ matched: 1, done: 1 });
  expect(await ledger.discardAll({ custodyIds: [] }, BY)).toEqual({ matched: 0, done: 0 });
});

it('redrives the copies of an unknown outcome together, or not at all', async () => {
  const { ledger, send } = await inDoubt();
  const filter = { custodyId: '1' };
  const early = await ledger.preview(filter, REDRIVE);
  await send({ id: 'a' });
  expect(await ledger.redriveAll(filter, { ...BY, preview: early.token })).toEqual({ matched: 1, done: 0 });
  const { token: preview, matched } = await ledger.preview(filter, REDRIVE);
  expect(matched).toBe(2);
  expect(await ledger.redriveAll(filter, { ...BY, preview })).toEqual({ matched: 2, done: 2 });
});

it("erases a key from the text of an action's filter", async () => {
  const { ledger, fail } = await failingShop();
  await fail({ ada: 'No stock for ada' });
  await ledger.discardAll({ error: 'for ada' }, BY);
  await ledger.erase({ tenant: 'acme', keys: ['ada'] }, BY);
  expect((await ledger.actions()).at(-1).terms).toEqual({ error: 'for [erased]' });
});
