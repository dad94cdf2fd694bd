import { expect, it } from 'vitest';
import { backUp, charging, insert, latch, needs, openShop, provider } from '../../core/test/change/scene.ts';
import { shopAfter } from './troubles.ts';
import { DECISION, visit } from './visitor.ts';

const OPERATION = '/operation?workflow=record&key=a';

const age = ({ ledger }, table, column) =>
  ledger.query(`update ${ledger.schema}.${table} set ${column} = now() - interval '1 hour'`);

/** Each of these orders has failed once, and has a retry due in ten minutes. With a key, it waits in custody. */
async function withRetries(ids, { inCustody = true } = {}) {
  const shop = await openShop();
  const run = (order, { tx, attemptNumber }) =>
    attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, order);
  const worker = await shop.start(shop.handler({ run, retry: { delay: () => '10m' } }), { name: 'old' });
  for (const id of ids) shop.send({ id }, inCustody ? { orderingKey: id } : {});
  await (inCustody ? shop.drained() : expect.poll(() => shop.queue().delayed).toBe(ids.length));
  return { shop, worker, ...(await visit(shop.ledger)) };
}

it('runs one waiting retry now, and discards another', async () => {
  const { shop, open, submit } = await withRetries(['a', 'b']);
  const page = await open(OPERATION);
  expect(page.text).toContain('Who acts next A worker of "old"');
  await submit(page.form('Run now'));
  await expect.poll(shop.rows).toEqual(['a']);
  await submit((await open('/operation?workflow=record&key=b')).form('Discard'));
  expect([await shop.causes(), await shop.stateOf('b')]).toEqual([[], 'terminal-failure']);
});

it('refuses a form for a message that has changed since it was shown', async () => {
  const { shop, open, submit } = await withRetries(['a']);
  const page = await open(OPERATION);
  for (const change of [`cause = 'conflict'`, `cause = 'retry', due_at = null`]) {
    await shop.ledger.query(`update ${shop.ledger.schema}.custody set ${change}`);
    for (const button of ['Run now', 'Discard']) expect((await submit(page.form(button))).status).toBe(409);
  }
  expect((await open('/waiting')).text).toMatch(/retry 1 No worker will take it up/);
});

it('gives a person the message that no worker serves, on every page', async () => {
  const { worker, open } = await withRetries(['a']);
  await worker.stop();
  expect((await open('/')).text).toContain('1 need a person');
  expect((await open('/waiting')).text).toMatch(/unserved 1 No live worker's code.*quittance move.* a record in old /);
  expect((await open(OPERATION)).text).toMatch(/Who acts next A person: .*is unserved/);
  expect((await open('/message?id=1')).text).toMatch(/^Message 1 retry unserved No live worker's code/);
});

it('shows a message that workers have long put off', async () => {
  const { shop, open } = await withRetries(['a']);
  await shop.ledger.query(`update ${shop.ledger.schema}.custody set cause = 'unreadable'`);
  await age(shop, 'custody', 'cause_since');
  expect((await open('/waiting')).text).toMatch(/overdue 1 It has waited for a worker.* a record in old /);
  expect((await open('/message?id=1')).text).not.toContain('A worker takes it up');
});

it('names the destination that nobody relays, and no other', async () => {
  const shop = await openShop();
  const run = async (order, { outbox }) => {
    for (const to of ['receipts', 'invoices']) await outbox.add(to, { body: order });
  };
  const publisher = shop.broker.publisher();
  const destinations = { receipts: publisher, invoices: publisher };
  await shop.start(shop.handler({ run }), {}, { destinations, relay: false });
  shop.send({ id: 'a' });
  await shop.drained();
  await shop.ledger.query(
    `update ${shop.ledger.schema}.outbox set added_at = now() - interval '1 hour' where destination = 'receipts'`,
  );
  const { open } = await visit(shop.ledger);
  expect((await open('/waiting')).text).toMatch(/unrelayed 1 No live worker publishes.* Entries 1h 0m receipts 1$/);
  expect((await open('/')).text).toMatch(/invoices 1 .* receipts unrelayed 1 /);
});

it('does not say that the broker has the message of an operation that has none, and dismisses it', async () => {
  const { shop, open, submit } = await withRetries(['a'], { inCustody: false });
  expect((await open(OPERATION)).text).toContain('Who acts next The broker');
  for (const column of ['created_at', 'retry_at']) await age(shop, 'operations', column);
  await age(shop, 'transitions', 'at');
  const page = await open((await open('/waiting')).link('a'));
  expect(page.text).toMatch(/Who acts next A person, for operation-1 \(no-message\)/);
  await submit(page.form('Dismiss'));
  expect([await needs(shop), await shop.stateOf('a')]).toEqual([[], 'terminal-failure']);
  expect((await submit(page.form('Dismiss'))).text).toMatch(/^Already done by ann/);
});

it.each([
  ['Dismiss', { incident: 'loss-1' }],
  ['Nothing was lost', { incident: 'loss-1', nothingLost: true }],
])('shows the span of lost commits, and takes "%s"', async (button, terms) => {
  const shop = await openShop();
  await (await shop.start()).stop();
  await (await backUp(shop))();
  await shop.start();
  await expect.poll(() => needs(shop)).toEqual(['lost-commits']);
  const [{ since, until }] = await shop.ledger.incidents();
  const { open, submit } = await visit(shop.ledger);
  const page = await open('/waiting');
  for (const time of [since, until]) expect(page.html).toContain(time.toISOString());
  expect((await submit(page.form(button))).text).toContain('Nothing needs a person.');
  expect(await shop.ledger.actions()).toEqual([expect.objectContaining({ action: 'dismiss', terms, ...DECISION })]);
});

it('gives a person a finished operation whose handler wrote too late, and no other', async () => {
  const shop = await openShop();
  const late = latch();
  const run = (order, { tx }) => {
    if (order.id === 'a') late.opened.then(() => insert(tx, order)).catch(() => {});
    return insert(tx, order);
  };
  await shop.start(shop.handler({ run }));
  for (const id of ['a', 'b']) shop.send({ id });
  await shop.drained();
  late.open();
  await expect.poll(() => needs(shop)).toEqual(['late-write']);
  const { open, submit } = await visit(shop.ledger);
  expect((await open(OPERATION)).text).toMatch(/Who acts next A person, for anomaly-1 \(late-write\)/);
  expect((await open('/operation?workflow=record&key=b')).text).toContain('Who acts next Nobody');
  await submit((await open('/waiting')).form('Dismiss'));
  expect((await open(OPERATION)).text).toContain('Who acts next Nobody');
});

it('answers a retention gap with "done already"', async () => {
  const shop = await shopAfter({ id: 'a' });
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
  await age(shop, 'operations', 'retained_until');
  await shop.ledger.prune();
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['retention-gap']);
  const { open, submit } = await visit(shop.ledger);
  await submit((await open('/message?id=1')).form('Done already'));
  await expect.poll(shop.causes).toEqual([]);
  expect([await shop.rows(), (await shop.inspect('a')).effect.skipped]).toEqual([['a'], expect.any(String)]);
});

it('abandons an effect whose record keeps failing, and only then offers to discard its message', async () => {
  const shop = await openShop();
  const record = () => Promise.reject(new Error('No such table.'));
  await shop.start(charging({ attempt: provider().attempt, record, retry: { attempts: 1, delay: () => 1 } }));
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['unrecorded']);
  const { open, submit } = await visit(shop.ledger);
  const page = await open(OPERATION);
  expect(page.buttons).toEqual(['Abandon', 'Redrive']);
  expect((await submit(page.form('Abandon'))).buttons).toContain('Discard');
  expect(await shop.inspect('a')).toMatchObject({ state: 'terminal-failure', reason: expect.stringContaining('ch_1') });
});

it('shows a rebuild on both pages, and finishes it once', async () => {
  const shop = await openShop();
  await (await shop.start()).stop();
  await shop.ledger.migrate({ finalize: true });
  await shop.ledger.rebuild({ workflows: ['record'], reset: 'select 1' }, DECISION);
  const { open, submit } = await visit(shop.ledger);
  expect((await open('/')).text).toMatch(/Being rebuilt .* record /);
  const form = (await open('/waiting')).form('Finish');
  expect((await submit(form)).text).toMatch(/^Declared rebuilt by ann/);
  expect((await shop.ledger.status()).rebuilds).toBeUndefined();
  expect((await submit(form)).text).toMatch(/^Already done by ann/);
});

it('shows lag, and links to pending and compensated operations', async () => {
  const { ledger } = await openShop();
  await ledger.migrate();
  const workflows = [{ workflow: 'charge', counts: { 'pending-effect': 2, 'terminal-failure': 5 }, compensated: 3 }];
  const lag = [{ consumer: 'orders', messages: 1200, ageMs: 2000 }, { consumer: 'refunds' }];
  const { open } = await visit({ ...ledger, status: async () => ({ ...(await ledger.status()), workflows, lag }) });
  expect((await open('/')).text).toMatch(/1,200\+ messages behind.* orders 1,200 2s ago refunds unknown/);
  for (const page of [await open('/'), await open('/waiting')]) {
    expect(page.link('2 pending')).toBe('/operations?workflow=charge&state=pending-effect');
    expect(page.link('3 compensated')).toBe('/operations?workflow=charge&compensated=yes');
  }
});
