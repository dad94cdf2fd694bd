import type { ExternalOptions } from 'quittance';
import { OrderPlaced } from './order-placed.ts';
import type { PaymentProvider } from './payment-provider.ts';

/** The options for `external`. There is no `idempotencyWindow`, since this provider suppresses no repeat. */
export function chargeCard(provider: PaymentProvider): ExternalOptions<typeof OrderPlaced> {
  return {
    workflow: 'charge-card',
    effect: 'charged',
    schema: OrderPlaced,
    key: (order) => order.id,
    owner: 'the payments team',
    lease: { cap: '30s' },
    // Only the provider can promise this. Without it, a charge that the lookup cannot find waits for a person.
    absentAfter: '1m',
    attempt: (order, { idempotencyKey, signal }) => provider.charge(order, idempotencyKey, signal),
    lookup: (_order, { idempotencyKey, signal }) => provider.find(idempotencyKey, signal),
    async record(order, charge, { tx, outbox }): Promise<void> {
      await tx.query('insert into payments (order_id, charge_id) values ($1, $2)', [order.id, charge.id]);
      await outbox.add('receipts', { body: { orderId: order.id, chargeId: charge.id, total: order.total } });
    },
  };
}
