import { PermanentError, QuittanceError } from 'quittance';
import { expect, it } from 'vitest';
import { openShop } from '../../core/test/worker/shop.ts';
import { freshLedger } from '../../postgres/test/fresh-ledger.ts';
import { shopAfter } from './troubles.ts';
import { visit } from './visitor.ts';

it('says that an empty ledger is empty, and that what is not there was not found', async () => {
  const { ask, open } = await visit(await freshLedger());
  expect((await open('/')).text).toMatch(/0 need a person.*no operations yet.*No worker is live/);
  expect((await open('/waiting')).text).toContain('Nothing needs a person.');
  expect((await open('/operations')).status).toBe(200);
  for (const path of ['/operation?workflow=record&key=a', '/message?id=1', '/absent'])
    expect((await open(path)).status, path).toBe(404);
  expect((await ask('/style.css')).headers.get('content-type')).toMatch(/^text\/css/);
});

it('leads from the overview to what waits, to its operation and to its message', async () => {
  const shop = await shopAfter({ id: 'sound' }, { id: 'refused', fault: true }, '{ not JSON');
  const { open } = await visit(shop.ledger);
  const overview = await open('/');
  expect(overview.text).toMatch(/2 need a person.*1 live workers.*Workflows.*terminal-failure.* record .*consuming/);

  const waiting = await open(overview.link('Needs a person'));
  expect(waiting.text).toMatch(/terminal-failure 1 .* refused record .*no stock.* malformed 1 /);
  expect((await open('/waiting?cause=malformed')).text).not.toContain('no stock');

  const operation = await open(waiting.link('refused'));
  expect(operation.text).toMatch(/^record refused terminal-failure .*Chain of responsibility.*no stock.*Attempts 1 /);
  const message = await open(operation.link('Message 1'));
  expect(message.text).toMatch(/^Message 1 terminal-failure .*Reason no stock Operation record refused /);
  expect((await open(waiting.link('message 2'))).text).toMatch(/^Message 2 malformed /);
});

it('finds operations by key, workflow and state', async () => {
  const shop = await shopAfter({ id: 'order-1' }, { id: 'order-2', fault: true }, { id: 'refund-1' });
  const { open } = await visit(shop.ledger);
  const found = async (query) => ((await open(`/operations?${query}`)).text.match(/\w+-\d(?= record)/g) ?? []).sort();
  expect(await found('workflow=record')).toEqual(['order-1', 'order-2', 'refund-1']);
  expect(await found('key=+order-')).toEqual(['order-1', 'order-2']);
  expect(await found('state=terminal-failure')).toEqual(['order-2']);
  expect(await found('workflow=another')).toEqual([]);
});

it("shows users' text as text on every page", async () => {
  const text = `<i>"it's"</i>&a=b#\u202e`;
  const shown = `<i>"it's"</i>&a=b#`;
  const shop = await openShop();
  const run = () => Promise.reject(new PermanentError('<i>no stock</i>'));
  await shop.start(shop.handler({ tenant: () => text, owner: '<i>owner</i>', run }));
  shop.send({ id: text }, { headers: [[text, text]] });
  await shop.drained();
  const { open, submit } = await visit(shop.ledger, { by: text, showBodies: true });

  const waiting = await open('/waiting');
  const operation = await open(`/operation?${new URLSearchParams({ workflow: 'record', key: text, tenant: text })}`);
  const pages = [
    waiting,
    operation,
    await open(operation.link('Message 1')),
    await open(`/operations?${new URLSearchParams({ key: text })}`),
    await submit('/pause?workflow=record', { by: text, reason: text }),
  ];
  for (const page of pages) {
    expect(page.text).toContain(shown);
    expect(page.html).not.toMatch(/<i>|"it|it's|\u202e/);
  }
  expect(waiting.text).toContain('<i>no stock</i>');
  expect((await open(waiting.link(`${shown}\\u202e`))).text).toContain('terminal-failure');
});

it('hides bodies and headers unless it was started to show them', async () => {
  const shop = await shopAfter();
  shop.send({ id: 'a', fault: true, card: 'card-4111' }, { headers: [['authorization', 'bearer-77']] });
  shop.send('{ card-4222');
  await shop.drained();
  async function secretsShown(options) {
    const { open } = await visit(shop.ledger, options);
    const paths = [
      '/',
      '/waiting',
      '/operations',
      '/operation?workflow=record&key=a',
      '/message?id=1',
      '/message?id=2',
    ];
    const pages = await Promise.all(paths.map(open));
    expect(pages.map(({ status }) => status)).toEqual(paths.map(() => 200));
    return [...new Set(pages.flatMap(({ html }) => html.match(/card-\d+|bearer-\d+/g) ?? []))].sort();
  }
  expect(await secretsShown({})).toEqual([]);
  expect(await secretsShown({ showBodies: true })).toEqual(['bearer-77', 'card-4111', 'card-4222']);
});

it('offers no decision when it is read-only', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  async function buttons(readOnly: boolean) {
    const { open } = await visit(shop.ledger, { readOnly });
    const pages = await Promise.all(['/', '/operation?workflow=record&key=a', '/message?id=1'].map(open));
    return pages.flatMap((page) => page.buttons);
  }
  expect(await buttons(false)).toEqual(expect.arrayContaining(['Pause', 'Redrive', 'Discard']));
  expect(await buttons(true)).toEqual([]);
});

it('says when the ledger does not answer, and answers again once it does', async () => {
  const ledger = await freshLedger();
  const outages = [new QuittanceError('LEDGER_UNAVAILABLE', 'The ledger is unavailable.')];
  const status = () => (outages.length > 0 ? Promise.reject(outages.pop()) : ledger.status());
  const { open } = await visit({ ...ledger, status });
  expect(await open('/')).toMatchObject({ status: 503, text: expect.stringContaining('The ledger is unavailable.') });
  expect((await open('/')).status).toBe(200);
});
