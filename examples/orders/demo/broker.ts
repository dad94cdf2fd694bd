import type { Publisher, Source } from 'quittance';
import { memoryBroker } from 'quittance/testing';

export interface DemoQueue {
  readonly source: Source;
  readonly publisher: Publisher;
  readonly destination: string;
  /** How many messages are not yet settled. */
  backlog(): Promise<number>;
}

/** All that the demo needs of a broker. */
export interface DemoBroker {
  readonly name: string;
  readonly orders: DemoQueue;
  readonly receipts: DemoQueue;
  /** The shortest lease that it holds reliably, since each death is waited out. */
  readonly leaseMs: number;
  /** Stops whatever was started for it. */
  close(): Promise<void>;
}

export function inMemory(): DemoBroker {
  const broker = memoryBroker();
  const publisher = broker.publisher();

  function queue(destination: string): DemoQueue {
    const source = broker.source(destination);
    const backlog = async (): Promise<number> => (await source.describe()).backlog ?? Number.POSITIVE_INFINITY;
    return { source, publisher, destination, backlog };
  }

  return {
    name: 'the memory broker',
    orders: queue('orders'),
    receipts: queue('receipts'),
    leaseMs: 500,
    close: () => publisher.close(),
  };
}
