import { PermanentError } from 'quittance';
import { expect } from 'vitest';
import { charging, provider } from '../../core/test/effects/provider.ts';
import { refused, scripted } from '../../core/test/outbox/post.ts';
import { insert, openShop } from '../../core/test/worker/shop.ts';

/** A running worker that has dealt with these bodies, in order. It refuses an order that has a `fault`, until `mend`. */
export async function shopAfter(...bodies) {
  const shop = await openShop();
  let mended = false;
  const run = (order, { tx }) =>
    order.fault && !mended ? Promise.reject(new PermanentError('no stock')) : insert(tx, order);
  const worker = await shop.start(shop.handler({ run }));
  for (const body of bodies) {
    shop.send(body);
    await shop.drained();
  }
  return {
    ...shop,
    worker,
    mend() {
      mended = true;
    },
  };
}

/** The call for order `a` has met `fate`, and only a person can say what became of it. */
export async function chargeInDoubt(fate: 'lose-reply' | 'lose-request') {
  const shop = await openShop();
  const bank = provider({ script: [fate] });
  await shop.start(charging({ attempt: bank.attempt }));
  shop.send({ id: 'a' });
  await shop.drained();
  return { ...shop, bank };
}

/** The destination has refused `first` for good, once, and `second` waits behind it. */
export async function blockedOutbox() {
  const shop = await openShop();
  const verdicts = [refused(true)];
  const receipts = scripted(() => verdicts.shift());
  const run = async (_, { outbox }) => {
    for (const body of ['first', 'second']) await outbox.add('receipts', { body, orderingKey: 'a' });
  };
  await shop.start(shop.handler({ run }), {}, { destinations: { receipts } });
  shop.send({ id: 'a' });
  await expect.poll(() => shop.ledger.outbox({ state: 'blocked' })).toHaveLength(1);
  return { ...shop, receipts };
}
