import { expect, test } from 'vitest';
import { openShop } from './shop.ts';

async function refusing(shop) {
  await shop.ledger.query(`
    create function refuse() returns trigger language plpgsql as $$
    begin raise 'not on this server' using errcode = '0A000'; end $$`);
  await shop.ledger.query(`
    create trigger refuse before insert on ${shop.ledger.schema}.operations for each row when (new.key = 'b')
    execute function refuse()`);
  return () => shop.ledger.query(`drop trigger refuse on ${shop.ledger.schema}.operations`);
}

test('a statement that the database refuses is no outage: it is named, and holds up only its own message', async () => {
  const shop = await openShop();
  const mend = await refusing(shop);
  for (const id of 'abcd') shop.send({ id });
  const worker = await shop.start();
  await expect.poll(shop.rows).toHaveLength(3);
  shop.send({ id: 'e' });
  await expect.poll(shop.rows).toHaveLength(4);

  expect(worker.health()).toMatchObject({ live: true, problems: [expect.stringMatching(/not on this server.*0A000/)] });
  expect(shop.logged.filter(({ level }) => level === 'error')).toMatchObject([
    { message: expect.stringContaining('refuses a statement') },
  ]);
  expect(JSON.stringify(shop.logged)).not.toMatch(/unavailable|connectionString/);
  await mend();
  await shop.drained();
  expect(await shop.inspect('b')).toMatchObject({ attempts: 1 });
});

test('a message that stays refused goes into custody after the cap', async () => {
  const shop = await openShop();
  await refusing(shop);
  shop.send({ id: 'b' });
  await shop.start(shop.handler({ lease: { cap: '1s' } }));
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ cause: 'retry', reason: expect.stringContaining('refuses') }]);
});
