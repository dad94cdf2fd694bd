import { once } from 'node:events';
import { request } from 'node:http';
import { startConsole } from '@quittance/console';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { launchBrowser } from './browser.ts';
import { HOSTILE, troubled } from './troubled.ts';

const browser = await launchBrowser();
afterAll(() => browser.close());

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

/** Opens a folded form and fills it in. Resolves to its button. */
async function filled(page, name, fields = {}) {
  await page.locator('summary', { hasText: name }).last().click();
  const form = page.getByRole('form', { name }).last();
  for (const [label, value] of Object.entries({ Reason: 'Looked into it', ...fields })) {
    await (value === true ? form.getByLabel(label).check() : form.getByLabel(label).fill(value));
  }
  return form.getByRole('button');
}

const said = (page, role = 'status') => page.getByRole(role).innerText();
const focused = (page) => page.evaluate(() => document.activeElement.role ?? document.activeElement.name);
const CHARGE = 'operation?workflow=charge&key=order-123';

it('keeps a refused form, and takes an id that another charge has only once that is confirmed', async () => {
  const { database, ledger, broker } = await troubled();
  broker.send('charges', { id: 'order-9' });
  await broker.drained('charges');
  const other = { outcome: 'happened', effectId: 'ch_9', by: 'ann', reason: 'Seen' } as const;
  await ledger.resolve({ workflow: 'charge', key: 'order-9' }, other);
  const running = await consoleOn(ledger);
  const { page } = await opened(running, { viewport: { width: 390, height: 800 }, colorScheme: 'dark' });
  await page.goto(running.url + CHARGE);
  await (
    await filled(page, 'Resolve', { 'It happened.': true, Reason: 'On the dashboard', 'Your name': 'Zoë' })
  ).click();
  expect(await said(page, 'alert')).toContain("give the provider's id");
  await expect.poll(() => focused(page)).toBe('effectId');
  await page.keyboard.type('ch_9');
  await page.keyboard.press('Enter');
  await expect.poll(() => said(page, 'alert')).toContain('"ch_9" is already the effect of charge "order-9"');
  expect((await ledger.inspect({ workflow: 'charge', key: 'order-123' })).state).toBe('effect-indeterminate');

  await expect.poll(() => focused(page)).toBe('shared');
  await page.keyboard.press('Space');
  await page.keyboard.press('Enter');
  expect(await said(page)).toMatch(/^Resolved as happened \(ch_9\) by Zoë, at .* because "On the dashboard"/);
  await expect.poll(() => focused(page)).toBe('status');
  await expect.poll(() => database.query('select from payments')).toHaveLength(2);
  await page.goto(running.url);
  expect(await page.getByLabel('Your name').first().inputValue()).toBe('Zoë');
});

it('answers a double click with "already done", and tells a second person who decided otherwise', async () => {
  const { ledger } = await troubled();
  const running = await consoleOn(ledger);
  const [{ page }, { page: other }] = [await opened(running), await opened(running)];
  for (const each of [page, other]) await each.goto(running.url + CHARGE);
  const late = await filled(other, 'Resolve', { 'Give it up': true, 'Your name': 'bob' });
  await filled(page, 'Resolve', { 'It happened.': true, "The provider's id": 'ch_1' });
  // The browser gives up the first request of a double click, which the console has carried out all the same.
  const [to, fields] = await page
    .getByRole('form', { name: 'Resolve' })
    .evaluate((form) => [form.action, [...new FormData(form)]]);
  await page.request.post(to, { form: Object.fromEntries(fields), headers: { origin: new URL(to).origin } });
  await page.getByRole('button', { name: 'Resolve' }).dblclick();
  expect(await said(page)).toMatch(/^Already done by on-call, at .* because "Looked into it"/);

  await late.click();
  expect(await said(other, 'alert')).toMatch(/^Nothing was changed: it was resolved as happened \(ch_1\) by on-call/);
  expect(await ledger.actions()).toMatchObject([{ action: 'resolve', by: 'on-call' }]);
});

it('keeps both of two pauses, and after a resume shows no pause on the way back', async () => {
  const { ledger } = await troubled();
  const running = await consoleOn(ledger);
  const [{ page, text }, { page: other }] = [await opened(running), await opened(running)];
  const second = await filled(other, 'Pause', { Reason: 'A migration', 'Your name': 'bob' });
  await (await filled(page, 'Pause')).click();
  expect(await said(page)).toMatch(/^Paused by on-call/);
  await second.click();
  expect(await said(other)).toMatch(/^Already done by on-call.*Also paused by bob.*"A migration"/);

  await (await filled(page, 'Resume')).click();
  expect(await said(page, 'alert')).toMatch(/also paused by bob/);
  await page.getByRole('button', { name: 'Resume' }).click();
  expect(await said(page)).toMatch(/^Resumed by on-call/);
  await page.evaluate(() => history.go(-2));
  await expect.poll(() => said(page)).toMatch(/^Since then, it was resumed by on-call/);
  expect(await text()).not.toContain('Resume');
});

it('shows that a redriven message failed again, and what became of it once it is discarded', async () => {
  const { ledger } = await troubled();
  const running = await consoleOn(ledger);
  const { page, text } = await opened(running);
  await page.goto(`${running.url}message?id=3`);
  await (await filled(page, 'Redrive')).click();
  await said(page);
  await expect.poll(() => ledger.custody({ custodyId: '3' })).toMatchObject([{ dueAt: undefined }]);
  await page.reload();
  expect(await said(page)).toMatch(/^Redriven by on-call.*needs a person again \(malformed\)/);
  await (await filled(page, 'Discard', { Reason: 'Junk' })).click();
  await expect.poll(() => said(page)).toMatch(/^Discarded by on-call.*"Junk"/);
  await page.evaluate(() => history.back());
  await expect.poll(() => said(page)).toMatch(/^Since then, it was discarded/);
  expect(await text()).toMatch(/Message 3.*discarded.*Junk.*redriven.*Looked into it/s);
});

it('refreshes only a page that has nothing to type in, and goes on once Postgres is back', async () => {
  const proxy = await faultProxy((await troubled()).database);
  const { page, text } = await opened(await consoleOn(ledgerFor({ connectionString: proxy.url })));
  await page.getByRole('link', { name: 'Keep refreshing' }).click();
  await page.waitForURL(/live/);
  expect(await page.locator('input').count()).toBe(0);
  await proxy.refuse();
  await page.reload();
  expect(await text()).toContain('The ledger is unavailable');
  await proxy.heal();
  await page.getByRole('link', { name: 'Pause…' }).first().click();
  await page.getByRole('textbox', { name: 'Reason' }).fill('Half typed');
  expect(await page.locator('meta[http-equiv]').count()).toBe(0);

  await proxy.refuse();
  await page.keyboard.press('Enter');
  expect(await said(page, 'alert')).toContain('The ledger is unavailable');
  await proxy.heal();
  await page.getByRole('button', { name: 'Send it again' }).click();
  expect(await said(page)).toMatch(/^Paused by on-call.*"Half typed"/);
});

it('opens a shared link after signing in, and fits every page into 390 px', async () => {
  const { ledger } = await troubled();
  await ledger.pause({ workflow: 'charge' }, { by: 'ann', reason: 'x'.repeat(300) });
  const token = 'sixteen-letters!';
  const { url } = await consoleOn(ledger, { token, by: undefined, showBodies: true });
  const { page } = await opened({ url, loginUrl: url + CHARGE }, { viewport: { width: 390, height: 800 } });
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await page.waitForSelector('summary');
  expect([page.url(), await page.getByLabel('Your name').first().inputValue()]).toEqual([url + CHARGE, '']);

  for (const path of [
    '',
    'waiting',
    'failures',
    'failures/messages',
    'bulk?do=discard',
    'operations',
    CHARGE,
    'message?id=2',
    'activity',
  ]) {
    expect((await page.goto(url + path)).status(), path).toBe(200);
    const outside = await page.evaluate(() => {
      for (const folded of document.querySelectorAll('details')) folded.open = true;
      const all = [...document.querySelectorAll('body *')];
      return all.filter((each) => each.getBoundingClientRect().right > 390).map((each) => each.outerHTML.slice(0, 80));
    });
    expect(outside, path).toEqual([]);
  }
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
