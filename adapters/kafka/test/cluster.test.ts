import { expect, test, vi } from 'vitest';
import { Cluster } from '../src/wire/cluster.ts';
import { KafkaFailure } from '../src/wire/failure.ts';
import { createConnection } from '../src/wire/kafkajs-internals.ts';

vi.mock('../src/wire/kafkajs-internals.ts', () => ({ createConnection: vi.fn() }));

test('with its only seed away, it asks the brokers that the cluster last listed', async () => {
  const brokers = ['seed', 'other'].map((host) => ({ host, port: 9092 }));
  const away = new Set();
  createConnection.mockImplementation(({ host }) => ({
    healthy: true,
    throttledMs: 0,
    connect: async () => {},
    destroy: () => {},
    async layout() {
      if (away.has(host)) throw new KafkaFailure(undefined, 'refused');
      return { brokers, partitions: [`from ${host}`] };
    },
  }));
  const cluster = new Cluster({ brokers: ['seed:9092'] });
  expect(await cluster.layout(['orders'])).toEqual(['from seed']);

  away.add('seed');

  expect(await cluster.layout(['orders'])).toEqual(['from other']);
});
