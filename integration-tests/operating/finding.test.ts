import { join } from 'node:path';
import { startConsole } from '@quittance/console';
import { confirmed, createWorker, external, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { launchBrowser } from './browser.ts';

/** Sixty orders are recorded and charged. The charge of `order-51` goes through, and its reply is lost. */
async function shopWithLostReply() {
  const database = await freshDatabase();
  await database.query('create table orders (id text); create table payments (id text, charge text)');
  const ledger = ledgerFor({ connectionString: database.url });
  const broker = memoryBroker();
  const charged = [];
  const key = (order) => order.id;
  const handler = [
    transactional({
      workflow: 'record-order',
      key,
      writes: ({ id }) => ({ text: 'insert into orders values ($1)', values: [id] }),
    }),
    external({
      workflow: 'charge-card',
      key,
      effect: 'charged',
      attempt({ id }) {
        charged.push(id);
        if (id === 'order-51') throw new Error('The provider timed out.');
        return confirmed(id.replace('order-', 'ch_'));
      },
      record: ({ id }, evidence, { tx }) => tx.query('insert into payments values ($1, $2)', [id, evidence.id]),
    }),
  ];
  const worker = createWorker({
    ledger,
    consumers: [{ source: broker.source('orders'), handler }],
    migrate: true,
    logger: false,
  });
  await worker.start();
  onTestFinished(() => worker.stop());
  for (let n = 1; n <= 60; n++) broker.send('orders', { id: `order-${n}` });
  await broker.drained('orders');
  return { database, ledger, charged };
}

/** Set `SCREENSHOTS` to a folder to keep a picture of each page. */
it('finds and resolves a charge by keyboard, at 390 px and in the dark, with a double click and with Back', async () => {
  const [{ database, ledger, charged }, browser] = await Promise.all([shopWithLostReply(), launchBrowser()]);
  onTestFinished(() => browser.close());
  const running = await startConsole({ ledger, by: 'ann' });
  onTestFinished(running.close);
  const page = await browser.newPage({ viewport: { width: 390, height: 844 }, colorScheme: 'dark' });
  const { keyboard } = page;
  const answers = () => page.getByRole('region', { name: 'Answer' }).locator('.headline').allInnerTexts();

  async function tabTo(target) {
    for (let presses = 0; presses < 40; presses++) {
      if (await target.evaluate((element) => element === document.activeElement)) return;
      await keyboard.press('Tab');
    }
    throw new Error(`Tab does not reach ${target}.`);
  }
  const enter = () => Promise.all([page.waitForEvent('load'), keyboard.press('Enter')]);
  async function search(text) {
    await tabTo(page.getByRole('searchbox'));
    await keyboard.type(text);
    await enter();
  }
  async function expectAllOnScreen(name) {
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
    const cutOff = await page
      .locator('body *')
      .evaluateAll((all) =>
        all
          .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > 390)
          .map((each) => each.outerHTML.slice(0, 80)),
      );
    expect(cutOff, name).toEqual([]);
  }

  await page.goto(running.loginUrl);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(Math.max(...background.match(/\d+/g).map(Number))).toBeLessThan(60);
  await search('CH_40');
  expect(await answers()).toEqual([expect.stringMatching(/^Charged: ch_40, at \d\d:\d\d/)]);
  await expectAllOnScreen('charged');
  await search('ch_51');
  expect(await page.locator('main').innerText()).toMatch(/Not known.*does not show that nothing was done/);
  await expectAllOnScreen('no-record');
  await search('ORDER-51');
  expect(await answers()).toEqual([expect.stringMatching(/^Not known/), expect.stringMatching(/^Done/)]);
  await expectAllOnScreen('found');

  await tabTo(page.getByRole('region', { name: 'Answer' }).last().getByRole('link').first());
  await enter();
  await tabTo(page.getByRole('region', { name: 'Answer' }).getByRole('link', { name: 'order-51' }));
  await enter();
  expect(await page.title()).toMatch(/^charge-card order-51/);

  const form = page.getByRole('form', { name: 'Resolve' });
  async function fillIn(effectId) {
    await tabTo(page.locator('summary', { hasText: 'Resolve' }));
    await keyboard.press('Enter');
    await tabTo(form.getByRole('radio').first());
    await keyboard.press('Space');
    await keyboard.press('Tab');
    await keyboard.type(effectId);
    await tabTo(form.getByLabel('Reason'));
    await keyboard.type('It is on the dashboard');
  }
  await fillIn('');
  await enter();
  expect(await page.getByRole('alert').innerText()).toContain("give the provider's id");
  await keyboard.type('ch_51');
  await expectAllOnScreen('resolving');

  // The first click's answer is held back, so that the second click finds the form still there.
  const sent = [];
  await page.route('**/resolve?*', async (route) => {
    if (sent.push(route) > 1) await route.continue();
    else await route.fetch({ maxRedirects: 0 });
  });
  await form.getByRole('button').scrollIntoViewIfNeeded();
  const { x, y } = await form.getByRole('button').boundingBox();
  await page.mouse.click(x + 5, y + 5);
  await expect.poll(() => ledger.actions({ action: 'resolve' })).toHaveLength(1);
  await Promise.all([page.waitForEvent('load'), page.mouse.click(x + 5, y + 5, { clickCount: 2 })]);
  expect(await page.getByRole('status').innerText()).toMatch(/by ann.*It is on the dashboard/s);
  expect(await page.getByRole('alert').count()).toBe(0);
  expect(await answers()).toEqual([expect.stringMatching(/^Charged: ch_51/)]);
  await expectAllOnScreen('resolved');

  await expect.poll(() => ledger.custody()).toEqual([]);
  await page.evaluate(() => history.go(-2));
  await page.waitForURL((url) => url.pathname === '/operation' && !url.searchParams.has('decision'));
  await expect.poll(answers).toEqual([expect.stringMatching(/^Charged: ch_51/)]);
  expect(await form.count()).toBe(0);
  await expectAllOnScreen('back');

  expect(await ledger.actions({ action: 'resolve' })).toHaveLength(1);
  expect(charged.filter((id) => id === 'order-51')).toHaveLength(1);
  expect(await database.query(`select charge from payments where id = 'order-51'`)).toEqual([{ charge: 'ch_51' }]);
});
