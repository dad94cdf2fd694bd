import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DatabaseModule } from '../database.module';
import { OrdersModule } from '../orders/orders.module';
import { SqsConsumer } from './sqs.consumer';

@Module({ imports: [DatabaseModule, OrdersModule], providers: [SqsConsumer] })
class LegacyModule {}

void NestFactory.createApplicationContext(LegacyModule).then((application) => application.enableShutdownHooks());
