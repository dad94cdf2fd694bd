import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Order } from './entities';
import type { OrderPlaced } from './order-placed';
import { StockService } from './stock.service';

/** Both consumers call it. It takes no transaction, and knows nothing of Quittance. */
@Injectable()
export class OrdersService {
  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    private readonly stock: StockService,
  ) {}

  async place({ id, product, quantity }: OrderPlaced): Promise<void> {
    await this.stock.take(product, quantity);
    await this.orders.save({ reference: id, product, quantity });
  }
}
