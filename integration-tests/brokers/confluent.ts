import { installConfluentClient } from '../servers/confluent-client.ts';
import type { BrokerFixture, Queue, Specs } from './fixture.ts';
import kafkaFixtures from './kafka.ts';

await installConfluentClient();

/** The same group and topic, read and written by the other driver. */
export function onConfluent({ source, publisher }: Specs): Specs {
  return { source: { ...source, adapter: 'confluent' }, publisher: { ...publisher, adapter: 'confluent' } };
}

export default kafkaFixtures.slice(0, 1).map(
  (kafka): BrokerFixture => ({
    ...kafka,
    name: 'Confluent',
    abilities: { ...kafka.abilities, ackProves: 'accepted' },
    async createQueue(server, name): Promise<Queue> {
      const queue = await kafka.createQueue(server, name);
      return { ...queue, ...onConfluent(queue), through: (proxy) => onConfluent(queue.through(proxy)) };
    },
  }),
);
