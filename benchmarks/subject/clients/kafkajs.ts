import kafkajs from 'kafkajs';
import { type Client, PREFETCH } from './client.ts';

/** `eachMessage` would use one connection for each partition. The keys all differ, so a batch can run side by side. */
export const consume: Client<{ brokers: string[]; groupId: string; topics: string[] }> = async (options, handle) => {
  const { brokers, groupId, topics } = options;
  const consumer = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).consumer({ groupId });
  await consumer.connect();
  await consumer.subscribe({ topics, fromBeginning: true });
  await consumer.run({
    partitionsConsumedConcurrently: 6,
    async eachBatch({ batch: { messages }, heartbeat }): Promise<void> {
      for (let start = 0; start < messages.length; start += PREFETCH) {
        await Promise.all(messages.slice(start, start + PREFETCH).map(({ value }) => handle(value ?? '')));
        await heartbeat();
      }
    },
  });
};
