import {
  absent,
  external,
  type Handler,
  handled,
  PermanentError,
  skipped,
  type Transaction,
  transactional,
} from 'quittance';
import type Stripe from 'stripe';
import { Order, PaymentEvent, RefundRequest } from './messages.ts';
import { madeUnder, refusalOf, resultOf } from './stripe.ts';

const key = ({ id }: { id: string }): string => id;
const mark = (tx: Transaction, id: string, state: string): Promise<unknown> =>
  tx.query('insert into orders values ($1, $2) on conflict (id) do update set state = $2', [id, state]);

// Stripe replays a 500 for as long as it remembers the key. So what is still absent after an hour gets a new key.
const atStripe = { key, owner: 'payments', idempotencyWindow: '24h', lease: { cap: '1m' }, absentAfter: '1h' } as const;

/** For the shop's queue, by the type of the message. */
export function orderHandlers(stripe: Stripe): Record<string, Handler | Handler[]> {
  const charge = external({
    ...atStripe,
    workflow: 'charge',
    schema: Order,
    attempt({ id, cents, customer, paymentMethod }, { idempotencyKey }) {
      const payment = { amount: cents, currency: 'usd', customer, payment_method: paymentMethod };
      const request = { ...payment, confirm: true, off_session: true, metadata: { order: id, idempotencyKey } };
      return stripe.paymentIntents.create(request, { idempotencyKey }).then(resultOf, refusalOf);
    },
    async lookup({ customer }, { idempotencyKey }) {
      const made = await madeUnder(idempotencyKey, stripe.paymentIntents.list({ customer }));
      return made ? resultOf(made) : absent({ newKey: true });
    },
    record: ({ id }, _, { tx }) => mark(tx, id, 'paid'),
    onFailure: ({ id }, { data }, { tx }) =>
      data === 'declined' ? mark(tx, id, 'declined').then(() => handled('The order is declined.')) : undefined,
  });
  const ship = transactional({
    workflow: 'ship',
    schema: Order,
    key,
    async run({ id, product }, { tx }) {
      const take = 'update stock set available = available - 1 where product = $1 and available > 0';
      if ((await tx.query(take, [product])).rowCount === 0) throw new PermanentError('It is out of stock.');
      await mark(tx, id, 'shipped');
    },
    async onFailure({ id }, _, { outbox, results }) {
      await outbox.add('refunds', { body: { type: 'refund.requested', id, payment: results.charge?.id } });
      return handled('A refund is requested.');
    },
  });
  const sendReceipt = transactional({
    workflow: 'send-receipt',
    schema: Order,
    key,
    run: ({ id }, { outbox, results }) => outbox.add('receipts', { body: { order: id, payment: results.charge?.id } }),
  });
  const refund = external({
    ...atStripe,
    workflow: 'refund',
    schema: RefundRequest,
    attempt: ({ payment }, { idempotencyKey }) =>
      stripe.refunds
        .create({ payment_intent: payment, metadata: { idempotencyKey } }, { idempotencyKey })
        .then(resultOf, refusalOf),
    async lookup({ payment }, { idempotencyKey }) {
      const made = await madeUnder(idempotencyKey, stripe.refunds.list({ payment_intent: payment }));
      return made ? resultOf(made) : absent({ newKey: true });
    },
    record: ({ id }, _, { tx }) => mark(tx, id, 'refunded'),
  });
  return { 'order.placed': [charge, ship, sendReceipt], 'refund.requested': refund };
}

const hear = transactional({
  workflow: 'payment-event',
  schema: PaymentEvent,
  key,
  // Other fields, such as pending_webhooks, can differ when Stripe sends an event again.
  fingerprint: { pick: ['data'] },
  run({ data: { object: payment } }, { complete }) {
    const [{ order, idempotencyKey }, result] = [payment.metadata, resultOf(payment)];
    if (order === undefined || result.outcome === 'pending') return skipped('It completes no charge.');
    return complete({ workflow: 'charge', key: order, idempotencyKey }, result);
  },
});

/** For the webhook, by the type of Stripe's event. */
export const eventHandlers: Record<string, Handler | Handler[]> = {
  'payment_intent.succeeded': hear,
  'payment_intent.payment_failed': hear,
};
