import { readFile } from 'node:fs/promises';
import { startConsole } from '@quittance/console';
import { parse } from 'csv-parse/sync';
import { createWorker, PermanentError, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { launchBrowser } from './browser.ts';

function faultOf(n: number): string {
  if (n % 10 < 6) return `connect ECONNREFUSED 10.0.${n % 7}.${n % 250}:5432 for order-${n}`;
  return n % 10 < 9
    ? `No product "sku-${n}" in the catalogue`
    : `The card was declined (request req_${n.toString(36)}X)`;
}

/** A worker has failed each of 5,000 orders for good, for one of three causes. */
async function incident() {
  const database = await freshDatabase();
  await database.query('create table orders (n int)');
  const ledger = ledgerFor({ connectionString: database.url });
  const broker = memoryBroker();
  const world = { mended: false };
  const handler = transactional({
    workflow: 'record-order',
    key: (order) => `order-${order.n}`,
    writes(order) {
      if (!world.mended) throw new PermanentError(faultOf(order.n));
      return { text: 'insert into orders values ($1)', values: [order.n] };
    },
  });
  const consumers = [{ source: broker.source('orders'), handler, concurrency: 500 }];
  const worker = createWorker({ ledger, consumers, migrate: true, logger: false });
  await worker.start();
  onTestFinished(() => worker.stop());
  for (let n = 0; n < 5_000; n++) broker.send('orders', { n });
  await broker.drained('orders');
  return { database, ledger, world };
}

it('tells 5,000 failures of three causes apart, and redrives one cause in a few steps', {
  timeout: 240_000,
}, async () => {
  const [{ database, ledger, world }, browser] = await Promise.all([incident(), launchBrowser()]);
  onTestFinished(() => browser.close());
  const { loginUrl, close } = await startConsole({ ledger });
  onTestFinished(close);
  const context = await browser.newContext();
  let page = await context.newPage();
  await page.goto(loginUrl);
  world.mended = true;

  let interactions = 0;
  const step = (done: Promise<unknown>): Promise<unknown> => done.then(() => interactions++);
  await step(page.getByRole('link', { name: 'Failures', exact: true }).click());
  await page.waitForURL(/failures/);
  expect(await page.locator('.group').allInnerTexts()).toEqual([
    expect.stringMatching(/^3,000\s+Such as connect ECONNREFUSED.*record-order/s),
    expect.stringMatching(/^1,500\s+Such as No product/),
    expect.stringMatching(/^500\s+Such as The card was declined/),
  ]);
  await step(page.getByRole('region', { name: 'No product' }).getByRole('link', { name: 'Redrive all' }).click());
  await step(page.getByLabel('Reason').fill('The catalogue is back'));
  await step(page.getByLabel('Your name').fill('on-call'));
  await step(page.getByRole('button', { name: 'Redrive 1,500 messages' }).dblclick());
  await page.waitForURL(/preview=/);
  expect(interactions).toBeLessThan(10);

  const progress = page.url();
  await page.close();
  const remaining = async () => (await database.query('select count(*)::int from quittance.custody'))[0].count;
  await expect.poll(remaining, { timeout: 120_000, interval: 250 }).toBe(3_500);
  expect(
    await database.query(`select count(*)::int as effects, count(distinct n)::int as orders,
                                 bool_and(n % 10 between 6 and 8) as "ofThatCause" from orders`),
  ).toEqual([{ effects: 1_500, orders: 1_500, ofThatCause: true }]);
  expect(await ledger.actions()).toMatchObject([{ by: 'on-call', reason: 'The catalogue is back', done: 1_500 }]);
  page = await context.newPage();
  await page.goto(progress);
  expect(await page.getByRole('status').innerText()).toBe('1,500 of 1,500 messages redriven.');

  await page.getByRole('link', { name: 'Back to the failures' }).click();
  await page.getByRole('region', { name: 'declined' }).getByRole('link', { name: 'Messages' }).click();
  for (const row of [0, 2]) await page.getByRole('checkbox').nth(row).check();
  await page.getByRole('button', { name: 'Discard selected' }).click();
  await page.getByLabel('Reason').fill('Test cards');
  await page.getByRole('button', { name: 'Discard 2 messages' }).click();
  await page.waitForURL(/preview=/);
  await expect.poll(remaining).toBe(3_498);

  await page.getByRole('link', { name: 'Back to the failures' }).click();
  await page.getByText('Filter…').click();
  await page.getByLabel('Reason contains').fill(' econnrefused');
  await page.getByLabel('Failed since').fill('1h');
  await page.keyboard.press('Enter');
  await page.waitForURL(/error=/);
  await page.getByRole('link', { name: 'List every message' }).click();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export as CSV').click()]);
  const exported = parse(await readFile(await download.path()), { bom: true, columns: true });
  expect(exported).toHaveLength(3_000);
  expect(new Set(exported.map(({ key }) => Number(key.slice(-1))))).toEqual(new Set([0, 1, 2, 3, 4, 5]));
});
