import { describe, expect, it } from 'vitest';
import { blockedOutbox, chargeInDoubt, shopAfter } from './troubles.ts';
import { DECISION, visit } from './visitor.ts';

const OPERATION = '/operation?workflow=record&key=a';

/** Opens a page and sends the form that has this button. */
async function press(shop, path: string, button: string, fields = {}) {
  const { open, submit } = await visit(shop.ledger);
  return submit((await open(path)).form(button), fields);
}

const onRecord = async (shop) => (await shop.inspect('a')).history.filter(({ by }) => by === DECISION.by);

describe('a charge in doubt', () => {
  it("that happened is recorded under the provider's id, and is not made again", async () => {
    const shop = await chargeInDoubt('lose-reply');
    const page = await press(shop, OPERATION, 'Resolve', { outcome: 'happened', effectId: ' ch_77 ' });
    expect(page.text).toContain(DECISION.reason);
    await expect.poll(shop.rows).toEqual(['ch_77']);
    expect(shop.bank.keys).toHaveLength(1);
    expect(await onRecord(shop)).toHaveLength(1);
  });

  it('that did not happen is made again', async () => {
    const shop = await chargeInDoubt('lose-request');
    await press(shop, OPERATION, 'Resolve', { outcome: 'not-happened', effectId: '' });
    await expect.poll(shop.rows).toEqual(['ch_1']);
    expect(shop.bank.charges).toHaveLength(1);
  });

  it('can be given up, but neither discarded nor given an answer that contradicts itself', async () => {
    const shop = await chargeInDoubt('lose-reply');
    const { open, submit } = await visit(shop.ledger);
    const page = await open(OPERATION);
    expect(page.buttons).not.toContain('Discard');
    expect((await submit(page.form('Resolve'), { outcome: 'not-happened', effectId: 'ch_1' })).status).toBe(400);
    expect(await shop.stateOf('a')).toBe('effect-indeterminate');

    expect((await submit(page.form('Resolve'), { outcome: 'abandoned' })).status).toBe(200);
    expect(await shop.stateOf('a')).toBe('terminal-failure');
    expect([shop.bank.keys.length, await shop.rows()]).toEqual([1, []]);
  });
});

describe('a dead letter', () => {
  it('runs once it is redriven, with the name and the reason on record', async () => {
    const shop = await shopAfter({ id: 'a', fault: true });
    shop.mend();
    await press(shop, OPERATION, 'Redrive');
    await expect.poll(shop.rows).toEqual(['a']);
    expect(await onRecord(shop)).toMatchObject([{ kind: 'redriven', ...DECISION }]);
  });

  it('is discarded alone, however often the form is sent', async () => {
    const shop = await shopAfter({ id: 'a', fault: true }, '{ not JSON');
    const { open, submit } = await visit(shop.ledger);
    const form = (await open(OPERATION)).form('Discard');
    expect((await submit(form)).status).toBe(200);
    await submit(form);
    expect(await shop.causes()).toEqual(['malformed']);
    expect(await onRecord(shop)).toMatchObject([{ kind: 'discarded', ...DECISION }]);
  });

  it('that conflicts with an earlier message runs beside it', async () => {
    const shop = await shopAfter({ id: 'a', total: 1 }, { id: 'a', total: 2 });
    await press(shop, '/message?id=1', 'Run separately');
    await expect.poll(shop.rows).toEqual(['a', 'a']);
  });
});

it.each([
  ['Send again', ['first', 'second']],
  ['Discard', ['second']],
])('a blocked outbox entry lets its key move on after "%s"', async (button, arrived) => {
  const shop = await blockedOutbox();
  await press(shop, '/waiting', button);
  await expect.poll(() => shop.receipts.arrived).toEqual(arrived);
  expect(await onRecord(shop)).toHaveLength(1);
  expect(await shop.ledger.actions()).toMatchObject([
    { ...DECISION, terms: { destination: 'receipts' }, operation: { key: 'a' } },
  ]);
});

it('a workflow is paused and resumed from the overview, which shows each at once', async () => {
  const { ledger } = await shopAfter({ id: 'a' });
  const { open, submit } = await visit(ledger);
  const paused = await submit((await open('/')).form('Pause'));
  expect((await ledger.status()).pauses).toMatchObject([{ kind: 'workflow', name: 'record', ...DECISION }]);
  expect(paused.buttons).toEqual(['Resume']);

  const resumed = await submit(paused.form('Resume'));
  expect((await ledger.status()).pauses).toEqual([]);
  expect(resumed.buttons).toEqual(['Pause']);
});

it('draws no banner from an address alone', async () => {
  const { open } = await visit((await shopAfter()).ledger);
  for (const query of ['done=paused', 'decision=1&again=yes', 'decision=x'])
    expect(await open(`/?${query}`), query).toMatchObject({ status: 200, text: expect.stringMatching(/^Overview/) });
});

it('does not redrive twice for one form, though the message has failed again in between', async () => {
  const shop = await shopAfter('{ not JSON');
  const { open, submit, ask, cookie, origin } = await visit(shop.ledger);
  const send = async (to, fields = {}) => (await ask(to, { cookie, origin }, { ...DECISION, ...fields })).status;
  const form = (await open('/message?id=1')).form('Redrive');
  await submit(form, { seen: '0' });
  await expect.poll(() => shop.ledger.custody()).toMatchObject([{ dueAt: undefined, redriven: { by: 'ann' } }]);
  expect((await submit(form, { seen: '0' })).text).toMatch(/^Already done by ann.*needs a person again/);
  expect((await open('/waiting')).text).toContain('Again, after ann redrove it');
  expect((await open('/activity')).text.match(/ann redriven message 1 looked into it/g)).toHaveLength(1);
  expect((await open('/activity?since=soon')).html).toMatch(/value="soon".*is no time/s);
  expect([await send('/discard?id=1'), await send('/discard?id=1')]).toEqual([303, 409]);
});

it('a paused consumer is resumed from the overview', async () => {
  const shop = await shopAfter();
  await shop.ledger.pause({ consumer: shop.broker.source('orders').name }, DECISION);
  await press(shop, '/', 'Resume');
  expect((await shop.ledger.status()).pauses).toEqual([]);
});
