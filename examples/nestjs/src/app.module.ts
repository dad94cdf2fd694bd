import { Module } from '@nestjs/common';
import { QuittanceModule } from 'quittance/nestjs';
import { postgresLedger } from 'quittance/postgres';
import { sqsSource } from 'quittance/sqs';
import { DatabaseModule } from './database.module';
import { OrdersModule } from './orders/orders.module';
import { PlaceOrderHandler } from './place-order.handler';
import { setting } from './settings';

@Module({
  imports: [
    DatabaseModule,
    OrdersModule,
    QuittanceModule.forRootAsync({
      useFactory: () => ({
        ledger: postgresLedger({ connectionString: setting('DATABASE_URL') }),
        consumers: [{ source: sqsSource({ queueUrl: setting('QUEUE_URL') }), handler: PlaceOrderHandler }],
      }),
    }),
  ],
  providers: [PlaceOrderHandler],
})
export class AppModule {}
