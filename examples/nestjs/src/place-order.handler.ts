import { Injectable } from '@nestjs/common';
import { type Handler, retryLater, transactional } from 'quittance';
import type { HandlerProvider } from 'quittance/nestjs';
import { typeormDriver } from 'quittance/typeorm';
import { DataSource } from 'typeorm';
import { InboxService } from './orders/inbox.service';
import { OrderPlaced } from './orders/order-placed';
import { OrdersService } from './orders/orders.service';
import { UnknownProduct } from './orders/stock.service';

@Injectable()
export class PlaceOrderHandler implements HandlerProvider {
  constructor(
    private readonly dataSource: DataSource,
    private readonly orders: OrdersService,
    private readonly inbox: InboxService,
  ) {}

  handler(): Handler {
    return transactional({
      workflow: 'place-order',
      schema: OrderPlaced,
      key: (order) => order.id,
      driver: typeormDriver(this.dataSource),
      run: (order) =>
        this.place(order).catch((error) => {
          if (error instanceof UnknownProduct) return retryLater('5m', { reason: error.message });
          throw error;
        }),
    });
  }

  private async place(order: OrderPlaced): Promise<void> {
    await this.orders.place(order);
    // Only the old consumer reads the inbox. Keeping it up to date lets that one come back without repeats.
    await this.inbox.add(order.id);
  }
}
