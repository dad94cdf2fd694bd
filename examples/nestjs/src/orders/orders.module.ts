import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { InboxEntry, Order, Product } from './entities';
import { InboxService } from './inbox.service';
import { OrdersService } from './orders.service';
import { StockService } from './stock.service';

@Module({
  imports: [TypeOrmModule.forFeature([InboxEntry, Order, Product])],
  providers: [InboxService, OrdersService, StockService],
  exports: [InboxService, OrdersService],
})
export class OrdersModule {}
