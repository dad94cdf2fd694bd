import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ambientTransaction } from 'quittance';
import { createHarness, exploreCrashes } from 'quittance/testing';
import { OrdersModule } from '../src/orders/orders.module';
import { PlaceOrderHandler } from '../src/place-order.handler';

const schema = readFileSync(join(__dirname, '../schema.sql'), 'utf8');
const message = { id: 'order-17', product: 'tea', quantity: 1 };

async function underTest() {
  const module = await Test.createTestingModule({
    // The DataSource never connects: every statement goes through the handler's transaction.
    imports: [
      TypeOrmModule.forRoot({ type: 'postgres', autoLoadEntities: true, manualInitialization: true }),
      OrdersModule,
    ],
    providers: [PlaceOrderHandler],
  }).compile();
  return { handler: module.get(PlaceOrderHandler).handler(), consumer: { middleware: [ambientTransaction()] } };
}

test('an order is placed once, wherever its worker crashes', async () => {
  const { sequences, waitingForPerson } = await exploreCrashes({
    ...(await underTest()),
    message,
    setup: `${schema} insert into products values ('tea', 10)`,
    async count({ ledger }) {
      const { rows } = await ledger.query<Record<string, number>>(`select
        (select count(*)::int from orders) as orders,
        (select count(*)::int from inbox) as inbox,
        (select 10 - stock from products) as taken`);
      return rows[0];
    },
  });
  expect(sequences).toContainEqual(expect.stringContaining('statement 3'));
  expect(waitingForPerson).toEqual([]);
});

test('an order for an unknown product waits in custody until the product exists', async () => {
  const harness = await createHarness({ ...(await underTest()), setup: schema });
  try {
    expect((await harness.deliver(message)).settlement).toBe('handed-over');
    await harness.ledger.query("insert into products values ('tea', 10)");
    await harness.advance('6m');
    expect((await harness.ledger.query('select stock from products')).rows).toEqual([{ stock: 9 }]);
  } finally {
    await harness.close();
  }
});
