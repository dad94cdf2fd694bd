import { readFile } from 'node:fs/promises';
import { external } from 'quittance';
import { exploreCrashes } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { startFlakyProvider } from '../../examples/orders/demo/flaky-provider.ts';
import { chargeCard } from '../../examples/orders/src/charge-card.ts';
import { paymentProvider } from '../../examples/orders/src/payment-provider.ts';
import { recordOrder } from '../../examples/orders/src/record-order.ts';

it('records, charges and sends a receipt once, wherever a worker crashes or freezes', async () => {
  const schema = await readFile(new URL('../../examples/orders/schema.sql', import.meta.url), 'utf8');
  const provider = await startFlakyProvider([]);
  onTestFinished(provider.close);

  const { waitingForPerson } = await exploreCrashes({
    handler: [recordOrder, external(chargeCard(paymentProvider(provider.url)))],
    destinations: ['receipts'],
    message: { id: 'order-17', total: 25 },
    async setup({ ledger }) {
      provider.forget();
      await ledger.query(schema);
    },
    count: async ({ ledger, published }) => ({
      orders: (await ledger.query('select from orders')).rowCount,
      charges: provider.charges.length,
      payments: (await ledger.query('select from payments')).rowCount,
      receipts: published('receipts').length,
    }),
  });

  expect(waitingForPerson).toEqual([]);
}, 180_000);
