import { once } from 'node:events';
import { request } from 'node:http';
import { startConsole } from '@quittance/console';
import { createWorker, external, PermanentError, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { launchBrowser } from './browser.ts';

const browser = await launchBrowser();
afterAll(() => browser.close());

const HOSTILE = `<img src=x onerror=alert(1)>"'&a=b#\u202e`;
const key = (order) => order.id;

async function consoleOn(ledger, options = {}) {
  const running = await startConsole({ ledger, by: 'on-call', ...options });
  onTestFinished(running.close);
  return running;
}

async function opened({ loginUrl, url }, options = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const elsewhere = [];
  page.on('request', (sent) => sent.url().startsWith(url) || elsewhere.push(sent.url()));
  await page.goto(loginUrl);
  return { page, elsewhere, text: () => page.locator('main').innerText() };
}

/** A charge that went through and lost its reply, a dead letter, and a message that is not JSON. */
async function troubled() {
  const database = await freshDatabase();
  await database.query('create table orders (id text); create table payments (id text, charge text)');
  const ledger = ledgerFor({ connectionString: database.url });
  const broker = memoryBroker();
  const world = { mended: false, charges: [] };
  const record = transactional({
    workflow: 'record',
    key,
    run: (order, { tx }) =>
      order.bad && !world.mended
        ? Promise.reject(new PermanentError('<b>no stock</b>'))
        : tx.query('insert into orders values ($1)', [order.id]),
  });
  const charge = external({
    workflow: 'charge',
    key,
    attempt(order) {
      world.charges.push(order.id);
      throw new Error('timed out');
    },
    record: (order, evidence, { tx }) => tx.query('insert into payments values ($1, $2)', [order.id, evidence.id]),
  });
  const consumers = [
    { source: broker.source('orders'), handler: record },
    { source: broker.source('charges'), handler: charge },
  ];
  const worker = createWorker({ ledger, consumers, migrate: true, logger: false });
  await worker.start();
  onTestFinished(() => worker.stop());
  for (const [queue, body] of [
    ['charges', { id: 'order-123' }],
    ['orders', { id: HOSTILE, bad: true }],
    ['orders', '{ card: 4111'],
  ]) {
    broker.send(queue, body);
    await broker.drained(queue);
  }
  return { database, ledger, broker, world };
}

it('resolves a charge by keyboard and redrives a dead letter, and each effect then happens once', async () => {
  const { database, ledger, broker, world } = await troubled();
  const { page, text, elsewhere } = await opened(await consoleOn(ledger));
  expect(page.url()).not.toContain('token');
  await page.getByRole('link', { name: /3 need a person/ }).click();
  await expect
    .poll(() => page.locator('h2').allInnerTexts())
    .toEqual(['indeterminate 1', 'terminal-failure 1', 'malformed 1']);

  await page.getByRole('searchbox').fill('order-12');
  await page.keyboard.press('Enter');
  await page.waitForURL(/operations/);
  await page.getByRole('link', { name: 'order-123' }).press('Enter');
  await page.waitForURL(/operation\?/);
  const holders = () => page.locator('.chain svg').evaluateAll((all) => [...new Set(all.map((svg) => svg.ariaLabel))]);
  expect(await holders()).toEqual(['broker', 'worker', 'provider', 'person']);
  await page.locator('summary', { hasText: 'Resolve' }).press('Enter');
  for (const step of ['Tab', 'Space', 'Tab']) await page.keyboard.press(step);
  await page.keyboard.type('ch_77');
  await page.keyboard.press('Tab');
  await page.keyboard.type('It is on the dashboard');
  await page.keyboard.press('Enter');
  expect(await page.getByRole('status').innerText()).toContain('Resolved');

  world.mended = true;
  await page.getByRole('link', { name: 'Needs a person' }).click();
  await page.getByRole('link', { name: /<img src=x/ }).click();
  await page.waitForURL(/operation\?/);
  expect(await text()).toContain('<b>no stock</b>');
  expect(await page.locator('main img, main b').count()).toBe(0);
  await page.locator('summary', { hasText: 'Redrive' }).click();
  await page.getByRole('form', { name: 'Redrive' }).getByLabel('Reason').fill('Restocked');
  await page.getByRole('button', { name: 'Redrive', exact: true }).click();
  expect(await page.getByRole('status').innerText()).toContain('Redriven');

  await expect.poll(async () => (await ledger.custody()).map(({ cause }) => cause)).toEqual(['malformed']);
  broker.send('charges', { id: 'order-123' });
  broker.send('orders', { id: HOSTILE, bad: true });
  await Promise.all([broker.drained('charges'), broker.drained('orders')]);
  expect(world.charges).toEqual(['order-123']);
  expect(await database.query('select * from payments')).toEqual([{ id: 'order-123', charge: 'ch_77' }]);
  expect(await database.query('select id from orders')).toEqual([{ id: HOSTILE }]);
  await page.reload();
  expect(await text()).toMatch(/redriven by "on-call": "Restocked".*committed/s);
  expect(elsewhere).toEqual([]);
});

it('hides bodies unless it was started to show them, and offers no form when read-only', async () => {
  const { ledger } = await troubled();
  for (const showBodies of [false, true]) {
    const running = await consoleOn(ledger, { showBodies, readOnly: showBodies });
    const { page, text } = await opened(running);
    await page.goto(`${running.url}message?id=3`);
    expect((await text()).includes('4111')).toBe(showBodies);
    expect(await page.locator('summary').count()).toBe(showBodies ? 0 : 2);
  }
});

it('has an empty state, an error state and a dark theme', async () => {
  const proxy = await faultProxy(await freshDatabase());
  const ledger = ledgerFor({ connectionString: proxy.url });
  await ledger.migrate();
  const { page, text } = await opened(await consoleOn(ledger), { colorScheme: 'dark' });
  expect(await text()).toMatch(/no operations yet.*No worker is live/s);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(18, 22, 24)');
  await proxy.refuse();
  await page.getByRole('link', { name: 'Needs a person' }).click();
  expect(await page.getByRole('alert').innerText()).toContain('The ledger is unavailable');
});

it('refuses a request without the token, from another host or origin, or that would change a read-only ledger', async () => {
  const { ledger } = await troubled();
  async function ask(url, headers = {}, form = undefined) {
    const sent = request(url, { method: form ? 'POST' : 'GET', headers }).end(form);
    const [response] = await once(sent, 'response');
    response.resume();
    return { status: response.statusCode, cookie: response.headers['set-cookie']?.[0].split(';')[0] };
  }
  for (const readOnly of [true, false]) {
    const { url, loginUrl } = await consoleOn(ledger, { readOnly });
    const { cookie } = await ask(loginUrl);
    const { origin } = new URL(url);
    const discard = async (headers, form = 'by=me&reason=junk') =>
      (await ask(`${url}discard?id=3`, headers, form)).status;
    expect([await ask(url), await ask(`${url}?token=wrong`)]).toEqual([{ status: 401 }, { status: 401 }]);
    expect(await ask(loginUrl, { host: 'elsewhere.example' })).toEqual({ status: 403 });
    expect([
      await discard({ origin }),
      await discard({ cookie }),
      await discard({ cookie, origin: 'http://127.0.0.1:1' }),
    ]).toEqual([401, 403, 403]);
    expect(await discard({ cookie, origin }, 'by=me&reason=+')).toBe(readOnly ? 403 : 400);
    expect(await ledger.custody()).toHaveLength(3);
    expect(await discard({ cookie, origin })).toBe(readOnly ? 403 : 303);
  }
  expect(await ledger.custody()).toHaveLength(2);
});
