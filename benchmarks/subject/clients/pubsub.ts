import { type Message, PubSub } from '@google-cloud/pubsub';
import type { Client } from './client.ts';

/** The client's own flow control and batching of acks are left as they come. */
export const consume: Client<{ apiEndpoint: string; subscription: string }> = async (options, handle) => {
  const { apiEndpoint, subscription } = options;
  const client = new PubSub({ apiEndpoint, emulatorMode: true, projectId: subscription.split('/')[1] ?? '' });
  client.subscription(subscription).on('message', async (message: Message) => {
    await handle(message.data);
    message.ack();
  });
};
