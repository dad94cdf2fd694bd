import { type Message, SQSClient, type SQSClientConfig } from '@aws-sdk/client-sqs';
import { Consumer } from 'sqs-consumer';
import { type Client, PREFETCH } from './client.ts';

const BATCH = 10;

/** One of its consumers has one receive open at a time, so there are several. Each deletes its batch in one call. */
export const consume: Client<SQSClientConfig & { queueUrl: string }> = async ({ queueUrl, ...config }, handle) => {
  const sqs = new SQSClient(config);
  const handleMessageBatch = async (messages: Message[]): Promise<Message[]> => {
    await Promise.all(messages.map(({ Body = '' }) => handle(Body)));
    return messages;
  };
  for (let held = 0; held < PREFETCH; held += BATCH) {
    Consumer.create({ sqs, queueUrl, batchSize: BATCH, handleMessageBatch }).start();
  }
};
