import {
  type BrokerFacts,
  headersWithId,
  invalidOption,
  type Publisher,
  type PublishResult,
  QuittanceError,
  type Source,
  type Subscription,
  systemRuntime,
} from '@quittance/core';
import { type SendOptions, type StoredMessage, toMessage } from './message.ts';
import { across, type BrokerCall, type FaultOptions, Network, NO_ANSWER } from './network.ts';
import { checkWhole, type MemoryBrokerOptions, scopeOf } from './options.ts';
import { Queue, type QueueState } from './queue.ts';
import { MemorySubscription } from './subscription.ts';

/** What a test can do to a memory broker. */
export interface BrokerFaults {
  /** Fails the next calls of one kind. A receive rejects; the others report `unknown`. */
  failNext(call: BrokerCall, options?: FaultOptions): void;
  /** Takes back every delivery of the queue that is in flight. */
  expireLeases(name: string): void;
  /** The next acks (one by default) succeed, and their messages are delivered again all the same. */
  redeliverAfterAck(name: string, times?: number): void;
  /** Cuts every client off until the function that it returns is called. Leases run out meanwhile; `send` works. */
  outage(): () => void;
}

/** A broker inside this process. A queue exists from the first time that it is named. */
export interface MemoryBroker {
  /** The queue as a consumer's `source`. Its name is `memory:` and the queue's. */
  source(name: string): Source;
  /** Publishes each message to the queue that its destination names. */
  publisher(): Publisher;
  /** Enqueues a message at once and returns its id. A string or bytes go as they are, other values as JSON. */
  send(name: string, body: unknown, options?: SendOptions): string;
  /** Resolves once every message of the queue has been acknowledged or dead-lettered. */
  drained(name: string): Promise<void>;
  /** What the queue holds now, and what has been done to it. */
  inspect(name: string): QueueState;
  readonly faults: BrokerFaults;
}

function drained(queue: Queue): Promise<void> {
  return new Promise((resolve) => {
    const unwatch = queue.alarms.watch();
    const check = (): void => {
      if (queue.size > 0) return;
      queue.listeners.delete(check);
      unwatch();
      resolve();
    };
    queue.listeners.add(check);
    check();
  });
}

/** A broker for tests and development, with leases that expire, redelivery, ordering keys and injectable faults. */
export function memoryBroker(options: MemoryBrokerOptions = {}): MemoryBroker {
  const scope = scopeOf(options);
  const runtime = options['~runtime'] ?? systemRuntime;
  const epoch = Date.now() - runtime.now();
  const network = new Network();
  const queues = new Map<string, Queue>();
  const subscriptions = new Set<MemorySubscription>();

  function queueOf(name: string): Queue {
    if (typeof name !== 'string' || name === '') {
      throw invalidOption("A queue's name must be a string that is not empty.");
    }
    const queue = queues.get(name) ?? new Queue(scope, runtime);
    queues.set(name, queue);
    return queue;
  }

  function enqueue(name: string, message: StoredMessage): string {
    queueOf(name).add(message, epoch + runtime.now());
    return message.id;
  }

  function reach(name: string): void {
    if (network.down) throw new QuittanceError('SOURCE_UNREACHABLE', `Queue "${name}": ${NO_ANSWER}. End its outage.`);
  }

  function source(name: string): Source {
    const queue = queueOf(name);
    return {
      name: `memory:${name}`,
      async open(signal, { leaseMs }): Promise<Subscription> {
        signal.throwIfAborted();
        reach(name);
        const onClose = (): void => void subscriptions.delete(subscription);
        const subscription = new MemorySubscription({ name, queue, scope, network, runtime, leaseMs, onClose });
        subscriptions.add(subscription);
        return subscription;
      },
      inlet: async () => ({ publisher: publisher(), destinations: [name] }),
      async describe(): Promise<BrokerFacts> {
        reach(name);
        queue.alarms.catchUp();
        return { deliveryLimit: scope.deliveryLimit, backlog: queue.size, settings: {}, unknown: [] };
      },
    };
  }

  const publisher = (): Publisher => ({
    async publish(messages): Promise<PublishResult[]> {
      const loss = network.lossOf(
        'publish',
        messages.map(({ destination }) => destination),
      );
      return messages.map((message) => {
        if (!message.destination) return { status: 'refused', reason: 'the destination is empty', permanent: true };
        return across(
          loss,
          () =>
            ({
              status: 'confirmed',
              brokerId: enqueue(message.destination, { ...message, headers: headersWithId(message) }),
            }) as const,
        );
      });
    },
    async close(): Promise<void> {},
  });

  const wakeReceivers = (): void => {
    for (const { queue } of subscriptions) queue.notify();
  };

  return {
    source,
    publisher,
    send: (name, body, sent = {}) => enqueue(name, { ...toMessage(body, sent), id: sent.id ?? runtime.uuid() }),
    drained: async (name) => drained(queueOf(name)),
    inspect: (name) => queueOf(name).state(),
    faults: {
      failNext(call, fault = {}): void {
        network.failNext(call, fault);
        wakeReceivers();
      },
      expireLeases(name): void {
        const queue = queueOf(name);
        for (const subscription of subscriptions) if (subscription.queue === queue) subscription.disconnect();
        for (const lease of queue.leases) queue.expire(lease);
      },
      redeliverAfterAck(name, times = 1): void {
        checkWhole('times', times, 0);
        queueOf(name).acksToForget += times;
      },
      outage(): () => void {
        const end = network.beginOutage();
        for (const subscription of subscriptions) subscription.disconnect();
        wakeReceivers();
        return end;
      },
    },
  };
}
