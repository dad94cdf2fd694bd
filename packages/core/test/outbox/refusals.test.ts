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

test('a relay whose claim is refused says so in its health', async () => {
  const shop = await openShop();
  const mend = await refusing(shop, 'insert on outbox_claims', 'true');
  await addAll(shop.ledger, shop.ledger, ['a1']);
  const out = scripted();
  const relay = await startRelay(shop.ledger, { out });
  await expect.poll(() => relay.health().problems).toEqual([expect.stringContaining('not on this server')]);
  await mend();
  await until(() => expect(out.arrived).toEqual(['a1']));
});
