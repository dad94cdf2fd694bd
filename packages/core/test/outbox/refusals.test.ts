import { createOutbox } from 'quittance';
import { expect, test } from 'vitest';
import { refusing } from '../worker/refusing.ts';
import { openShop } from '../worker/shop.ts';
import { addAll, scripted, startRelay, until } from './post.ts';

test('an entry whose mark is refused is blocked, holds up only its key, and goes again in order', async () => {
  const shop = await openShop();
  const { ledger } = shop;
  const [first, second] = await addAll(ledger, ledger, ['a1', 'a2', 'b1', 'b2', 'c1']);
  const mend = await refusing(shop, 'update on outbox', `new.id = '${first}' and new.state = 'published'`);
  const out = scripted();
  await startRelay(ledger, { out });

  await expect
    .poll(() => ledger.outbox(), { timeout: 5_000 })
    .toMatchObject([
      { id: first, state: 'blocked', sends: 1, unknownSends: 1, reason: expect.stringContaining('broker confirmed') },
      { id: second, state: 'pending' },
    ]);
  expect((await ledger.status()).needsPerson).toMatchObject([{ cause: 'blocked', count: 1 }]);
  const sentBefore = out.arrived.length;

  await mend();
  await ledger.unblock({ id: first }, { action: 'redrive', by: 'ann', reason: 'mended' });
  await until(async () => expect(await ledger.outbox()).toEqual([]));
  expect(out.arrived.slice(sentBefore)).toEqual(['a1', 'a2']);
});

test('entries that cannot even be blocked hold up no other, and are marked later with no second send', async () => {
  const shop = await openShop();
  const { ledger } = shop;
  const out = scripted();
  const mend = await refusing(shop, 'update on outbox', `new.state <> 'pending' and old.body = 'x'`);
  const relay = await startRelay(ledger, { out });
  const stuck = [];
  for (let sent = 1; sent <= 5; sent++) {
    stuck.push(await createOutbox({ ledger, destinations: ['out'] }).add(ledger, 'out', { body: 'x' }));
    await expect.poll(() => out.arrived, { timeout: 5_000 }).toHaveLength(sent);
  }
  await addAll(ledger, ledger, ['b1']);
  await until(() => expect(out.arrived).toContain('b1'));
  await until(async () => expect((await ledger.outbox()).map(({ id }) => id)).toEqual(stuck));
  expect(relay.health().problems).toEqual([expect.stringContaining('not on this server')]);

  await mend();
  await until(async () => expect(await ledger.outbox()).toEqual([]));
  expect(out.arrived).toHaveLength(6);
});

test('a key that is mended goes on while another of its claim is still refused', async () => {
  const shop = await openShop();
  const { ledger } = shop;
  const [first] = await addAll(ledger, ledger, ['a1', 'b1']);
  await ledger.query(`create table broken as select unnest(array['a1', 'b1'])::bytea as body`);
  await ledger.query(`create function is_broken(bytea) returns boolean return $1 in (select body from broken)`);
  await refusing(shop, 'update on outbox', `new.state <> 'pending' and is_broken(old.body)`);
  const relay = await startRelay(ledger, { out: scripted() });
  await until(() => expect(relay.health().problems).toHaveLength(1));
  await addAll(ledger, ledger, ['c1']);
  await until(async () => expect(await ledger.outbox()).toHaveLength(2));

  await ledger.query(`delete from broken where body = 'b1'`);
  await until(async () => expect(await ledger.outbox()).toMatchObject([{ id: first }]));
  await ledger.query('delete from broken');
});

test.each([
  ['a trigger', '0A000'],
  ['a missing privilege', '42501'],
])('a relay whose claim meets %s says so in its health, and its entries need a person', async (_, sqlState) => {
  const shop = await openShop();
  const mend = await refusing(shop, 'insert on outbox_claims', 'true', sqlState);
  await addAll(shop.ledger, shop.ledger, ['a1']);
  const out = scripted();
  const relay = await startRelay(shop.ledger, { out });
  await expect.poll(() => relay.health().problems).toEqual([expect.stringContaining('not on this server')]);
  await shop.ledger.query(`update ${shop.ledger.schema}.outbox set added_at = added_at - interval '1 hour'`);
  await until(async () => expect((await shop.ledger.status()).needsPerson).toMatchObject([{ cause: 'unrelayed' }]));
  await mend();
  await until(() => expect(out.arrived).toEqual(['a1']));
});

test('a relay that cannot read the outbox says so in its health', async () => {
  const { ledger } = await openShop();
  const relay = await startRelay(ledger, { out: scripted() });
  await ledger.query(`alter table ${ledger.schema}.outbox rename to aside`);
  await until(() => expect(relay.health().problems).toEqual([expect.stringContaining('outbox" does not exist')]));
  await ledger.query(`alter table ${ledger.schema}.aside rename to outbox`);
});
