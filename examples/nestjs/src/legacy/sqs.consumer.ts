import { type Message, SQS } from '@aws-sdk/client-sqs';
import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { InboxService } from '../orders/inbox.service';
import { OrderPlaced } from '../orders/order-placed';
import { OrdersService } from '../orders/orders.service';
import { setting } from '../settings';

/** The consumer from before the move. Its writes share no transaction, so a crash between them repeats an order. */
@Injectable()
export class SqsConsumer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger(SqsConsumer.name);
  // So that AWS_ENDPOINT_URL holds, whatever host the queue's URL names.
  private readonly sqs = new SQS({ useQueueUrlAsEndpoint: false });
  private readonly queue = { QueueUrl: setting('QUEUE_URL') };
  private stopping = false;
  private polling: Promise<void> | undefined;

  constructor(
    private readonly orders: OrdersService,
    private readonly inbox: InboxService,
  ) {}

  onApplicationBootstrap(): void {
    this.polling = this.poll();
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping = true;
    await this.polling;
  }

  private async poll(): Promise<void> {
    while (!this.stopping) {
      const { Messages = [] } = await this.sqs.receiveMessage({ ...this.queue, WaitTimeSeconds: 1 });
      // A message that fails comes back when its visibility timeout ends.
      for (const message of Messages) await this.handle(message).catch((error) => this.logger.error(error));
    }
  }

  private async handle({ Body = '', ReceiptHandle }: Message): Promise<void> {
    const order = OrderPlaced.parse(JSON.parse(Body));
    if (!(await this.inbox.has(order.id))) {
      await this.orders.place(order);
      await this.inbox.add(order.id);
    }
    await this.sqs.deleteMessage({ ...this.queue, ReceiptHandle });
  }
}
