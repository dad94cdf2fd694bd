import { readFile } from 'node:fs/promises';
import { route } from 'quittance';
import { createHarness, exploreCrashes } from 'quittance/testing';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { eventHandlers, orderHandlers } from '../../examples/payments/src/handlers.ts';
import { stripeClient } from '../../examples/payments/src/stripe.ts';
import { Account } from '../../examples/payments/stand-in/account.ts';
import { eventFor, startStandIn } from '../../examples/payments/stand-in/server.ts';
import { fullSize } from '../size.ts';

const schema = await readFile(new URL('../../examples/payments/schema.sql', import.meta.url), 'utf8');
const stripe = await startStandIn();
afterAll(stripe.close);

const ORDER = { type: 'order.placed', id: 'o-1', product: 'kettle', cents: 4200, customer: 'c', paymentMethod: 'pm' };
const NOTHING = { payments: 1, charges: 0, refunds: 0, receipts: 0, taken: 0, shipped: 0, declined: 0, refunded: 0 };
const SHIPPED = { ...NOTHING, charges: 1, receipts: 1, taken: 1, shipped: 1 };
const DECLINED = { ...NOTHING, declined: 1 };
const REFUNDED = { ...NOTHING, charges: 1, refunds: 1, refunded: 1 };
const FAILED = 'requires_payment_method';

/** Ends the payment, and sends its event at each of these times. */
async function finish(send, status, ...times) {
  const [payment] = stripe.account.made;
  if (payment?.status !== 'processing') return;
  payment.status = status;
  for (const [n, after] of times.entries()) await send(eventFor(payment, `evt_${n}`), { after });
}

/** The first lookup finds it processing, and it ends before the second. */
const late = (status, ...times) => ({ script: ['process'], onList: (send) => finish(send, status, ...times) });
/** Its event is handled before the call has its reply. */
const early = (status) => ({ script: ['process'], onCreate: (send) => finish(send, status, 0) });

const CASES = [
  ['a success', {}, SHIPPED],
  ['a decline', { script: ['decline'] }, DECLINED],
  ['a 429', { script: ['rate-limit'] }, SHIPPED],
  ['a stored 500', { script: ['fail-before-charging'] }, SHIPPED],
  ['a stored 500 that hides a charge', { script: ['fail-after-charging'] }, SHIPPED],
  ['a lost reply', { script: ['lose-reply'] }, SHIPPED],
  ['a late success that only a lookup finds', late('succeeded'), SHIPPED],
  ['a late success whose event comes twice', late('succeeded', 100, '1h'), SHIPPED],
  ['a late failure that only a lookup finds', late(FAILED), DECLINED],
  ['a late failure whose event comes twice', late(FAILED, 100, '1h'), DECLINED],
  ['a success whose event comes early', early('succeeded'), SHIPPED],
  ['a failure whose event comes early', early(FAILED), DECLINED],
  ['a failed shipment', { stock: 0 }, REFUNDED],
  ['a failed shipment whose refund loses its reply', { stock: 0, script: ['succeed', 'lose-reply'] }, REFUNDED],
];
const QUICK = ['a lost reply', 'a failed shipment'];

function shopFor({ script, stock = 5, onCreate, onList }) {
  // A harness has one queue, so it carries the webhook's events too.
  const to = { ...orderHandlers(stripeClient('sk_test_none', stripe.url)), ...eventHandlers };
  return {
    handler: route({ by: 'type', to, otherwise: 'dead-letter' }),
    destinations: ['receipts', 'refunds'],
    loopback: ['refunds'],
    patience: '30s',
    async setup({ ledger, send }) {
      stripe.account = new Account(script);
      stripe.onCreate = () => onCreate?.(send);
      stripe.onList = () => onList?.(send);
      await ledger.query(`${schema}; insert into stock values ('kettle', ${stock})`);
    },
  };
}

async function count({ ledger, published }, { stock = 5 }) {
  const { rows } = await ledger.query('select (select state from orders), available from stock');
  const [{ state, available }] = rows;
  return {
    payments: stripe.account.made.filter(({ object }) => object === 'payment_intent').length,
    charges: stripe.account.count('payment_intent'),
    refunds: stripe.account.count('refund'),
    receipts: published('receipts').filter(({ body }) => body.payment === 'pi_1').length,
    taken: stock - available,
    ...Object.fromEntries(['shipped', 'declined', 'refunded'].map((each) => [each, Number(state === each)])),
    incidents: (await ledger.incidents()).length,
  };
}

test.each(CASES)('%s ends right, and needs nobody', async (_, story, expected) => {
  const shop = await createHarness(shopFor(story));
  onTestFinished(shop.close);
  await shop.deliver(ORDER);
  await shop.advance('2h');
  expect(await count(shop, story)).toEqual({ ...expected, incidents: 0 });
  expect(await shop.ledger.custody()).toEqual([]);
});

test.each(CASES.filter(([name]) => fullSize || QUICK.includes(name)))(
  '%s ends right wherever the worker is struck, and needs nobody',
  { timeout: 1_200_000 },
  async (_, story, expected) => {
    const { sequences, waitingForPerson } = await exploreCrashes({
      ...shopFor(story),
      message: ORDER,
      count: (shop) => count(shop, story),
      expected: { ...expected, incidents: 0 },
    });
    expect(sequences.length).toBeGreaterThan(20);
    expect(waitingForPerson).toEqual([]);
  },
);
