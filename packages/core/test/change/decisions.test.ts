import { confirmed, PermanentError } from 'quittance';
import { expect, it } from 'vitest';
import { scripted } from '../outbox/post.ts';
import { A, BY, charging, inDoubt, insert, latch, loggedAbout, needs, openShop } from './scene.ts';

const NOT_HAPPENED = { outcome: 'not-happened', ...BY };

/** The first call is cut off by `stallAfter` while it waits in its client's queue, and leaves when it is let go. */
async function cutOff(cap) {
  const shop = await openShop();
  const go = latch();
  const charges = [];
  let calls = 0;
  const attempt = async (_, { fence }) => {
    if (++calls === 1) await go.opened;
    return confirmed(`ch_${charges.push(fence)}`);
  };
  await shop.start(charging({ attempt, lease: { stallAfter: 500, cap } }));
  shop.send({ id: 'a' });
  await shop.drained();
  return { shop, charges, go: go.open };
}

it('refuses "not happened" until the deadline of a call that was cut off', async () => {
  const { shop, charges, go } = await cutOff('10s');
  await expect(shop.ledger.resolve(A, NOT_HAPPENED)).rejects.toThrow(/may still be on its way.* until 20/);
  expect((await shop.ledger.resolveAll({}, NOT_HAPPENED)).done).toBe(0);
  go();
  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(charges).toHaveLength(1);
});

it('tells a person when a late answer contradicts them, and keeps that until it is dismissed', async () => {
  const { shop, go } = await cutOff('1s');
  await expect
    .poll(() =>
      shop.ledger.resolve(A, NOT_HAPPENED).then(
        () => true,
        () => false,
      ),
    )
    .toBe(true);
  await expect.poll(shop.rows).toEqual(['ch_1']);
  go();
  await expect.poll(async () => (await shop.inspect('a')).anomalies).toHaveLength(1);
  expect(await needs(shop)).toEqual(['contradiction']);
  await expect.poll(() => loggedAbout(shop, /contradicts/)).toMatchObject([{ level: 'error', key: 'a' }]);

  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
  expect(await shop.ledger.prune()).toBe(0);
  const [incident] = await shop.ledger.incidents();
  expect([await shop.ledger.dismiss(incident, BY), await shop.ledger.dismiss(incident, BY)]).toEqual([true, false]);
  expect(await needs(shop)).toEqual([]);
});

it.each([
  ['together', false],
  ['after format version 4 ran the first', true],
])('runs one of two copies of a conflict that differ only in what is not picked, %s', async (_, earlier) => {
  const shop = await openShop();
  await shop.start(shop.handler({ fingerprint: { pick: ['id', 'total'] } }));
  const separately = async (...copies) => {
    for (const copy of copies) shop.send(`{"id":"a","total":2,"sentAt":${copy}}`);
    await shop.drained();
    await shop.ledger.redriveAll({}, { ...BY, separately: true });
    await expect.poll(shop.causes).toEqual([]);
  };
  shop.send({ id: 'a', total: 1 });
  await shop.drained();
  await (earlier ? separately(1) : separately(1, 2));
  if (earlier) {
    await shop.ledger.query(`delete from ${shop.ledger.schema}.conflicts`);
    await separately(2);
  }
  expect(await shop.rows()).toEqual(['a', 'a']);
  expect((await shop.ledger.list()).map(({ key }) => key)).toEqual([expect.stringMatching(/^a#[\da-f]{16}$/), 'a']);
});

it('lists an abandoned operation that is redriven while its dead letter is elsewhere', async () => {
  const consumer = { deadLetter: scripted() };
  const { shop, charge } = await inDoubt({ consumer });
  await shop.start(charge(), consumer);
  await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  await expect.poll(shop.causes).toEqual([]);
  await shop.ledger.redrive(A, BY);
  expect(await needs(shop)).toEqual(['no-message']);
  expect(await shop.ledger.dismiss((await shop.ledger.incidents())[0], BY)).toBe(false);
});

it('gives a way out, on record, for an effect whose record can never succeed', async () => {
  const shop = await openShop();
  const record = () => Promise.reject(new PermanentError('No such order.'));
  await shop.start(charging({ attempt: () => confirmed('ch_1'), record }));
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['unrecorded']);
  await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  await expect.poll(() => needs(shop)).toEqual(['terminal-failure']);
  expect((await shop.ledger.discardAll({}, BY)).done).toBe(0);
  expect((await shop.ledger.discardAll(A, BY)).done).toBe(1);
  expect(await shop.inspect('a')).toMatchObject({ state: 'terminal-failure', reason: expect.stringContaining('ch_1') });
});

/** The head of a key waits ten minutes for its retry, with one message behind it. */
async function blocked() {
  const shop = await openShop();
  const run = (order, { tx, attemptNumber }) =>
    order.id === 'a' && attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, order);
  await shop.start(shop.handler({ run, retry: { delay: () => '10m' } }));
  for (const id of ['a', 'b']) shop.send({ id }, { orderingKey: 'k' });
  await shop.drained();
  return shop;
}

it('runs a retry now that is due in ten minutes', async () => {
  const shop = await blocked();
  expect(await shop.ledger.redriveAll({}, BY)).toEqual({ matched: 0, done: 0 });
  expect(await shop.ledger.redriveAll(A, BY)).toEqual({ matched: 1, done: 1 });
  await expect.poll(shop.rows).toEqual(['a', 'b']);
});

it('discards one, and leaves no open operation behind', async () => {
  const shop = await blocked();
  expect(await shop.ledger.discardAll({}, BY)).toEqual({ matched: 0, done: 0 });
  expect(await shop.ledger.discardAll(A, BY)).toEqual({ matched: 1, done: 1 });
  await expect.poll(shop.rows).toEqual(['b']);
  expect(await shop.stateOf('a')).toBe('terminal-failure');
});

it('discards a record on which its codec keeps throwing, so that its key goes on', async () => {
  const shop = await openShop();
  await shop.start(shop.handler(), { codec: { decode: (body) => ({ id: /^\w$/.exec(body)[0] }) } });
  for (const body of ['??', 'b']) shop.send(body, { orderingKey: 'k' });
  await shop.drained();
  const [head] = await shop.ledger.custody();
  await expect.poll(() => shop.ledger.discard(head, BY), { timeout: 3_000 }).toBe(true);
  await expect.poll(shop.rows).toEqual(['b']);
});

it('keeps the id and the cause of a malformed message that is discarded', async () => {
  const shop = await openShop();
  await shop.start();
  for (const id of ['m1', 'm2']) shop.send('{', { id });
  await shop.drained();
  await shop.ledger.discard((await shop.ledger.custody())[0], BY);
  await shop.ledger.discardAll({}, BY);
  const discarded = (messageId) => ({ action: 'discard', by: BY.by, messages: [{ messageId, cause: 'malformed' }] });
  expect(await shop.ledger.actions()).toMatchObject([discarded('m2'), discarded('m1')]);
});
