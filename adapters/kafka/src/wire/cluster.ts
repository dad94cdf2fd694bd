import { addressOf, type KafkaConnectionOptions } from '../options.ts';
import { Channel, type Request, type Timing } from './channel.ts';
import type { BrokerAddress, PartitionLayout } from './connection.ts';
import { KafkaFailure, typeOf } from './failure.ts';
import { createConnection } from './kafkajs-internals.ts';

export interface Route extends Timing {
  readonly address: BrokerAddress | undefined;
  /** Requests with different purposes never share a connection, so one that waits cannot hold up the others. */
  readonly purpose?: 'data' | 'lookup' | 'group' | 'join';
}

const keyOf = ({ host, port }: BrokerAddress): string => `${host}:${port}`;

/** Connections to a cluster's brokers, made on demand and dropped when they fail. Every call has a deadline. */
export class Cluster {
  readonly #options: KafkaConnectionOptions;
  readonly #channels = new Map<string, Channel>();
  #responsive: readonly BrokerAddress[] = [];
  #advertised: readonly BrokerAddress[] = [];
  #closed = false;

  constructor(options: KafkaConnectionOptions) {
    this.#options = options;
  }

  async call<Reply>({ address, purpose = 'data', ...timing }: Route, request: Request<Reply>): Promise<Reply> {
    if (this.#closed) throw new KafkaFailure(undefined, 'the connection was closed');
    if (!address) throw new KafkaFailure('LEADER_NOT_AVAILABLE');
    return this.#channelTo(address, purpose).call(request, timing);
  }

  /**
   * Asks whichever broker answered last, then all the seeds at once, so that a dead one costs no time. If they are all
   * away, it asks the brokers that the cluster last listed. A verdict from any of them ends the search.
   */
  async callAny<Reply>(request: Request<Reply>, timing: Timing = {}): Promise<Reply> {
    const asked = new Set<string>();
    const failures: unknown[] = [];
    for (const brokers of [this.#responsive, this.#options.brokers.map(addressOf), this.#advertised]) {
      const attempts = brokers
        .filter((address) => !asked.has(keyOf(address)))
        .map(async (address) => {
          asked.add(keyOf(address));
          return { address, reply: await this.call({ ...timing, address, purpose: 'lookup' }, request) };
        });
      try {
        const { address, reply } = await Promise.any(attempts);
        this.#responsive = [address];
        return reply;
      } catch (failure) {
        this.#responsive = [];
        failures.push(...(failure as AggregateError).errors);
        if (failures.some(typeOf) || performance.now() > (timing.sendBy ?? Number.POSITIVE_INFINITY)) break;
      }
    }
    throw failures.find(typeOf) ?? failures[0];
  }

  async layout(topics: readonly string[], timing: Timing = {}): Promise<PartitionLayout[]> {
    // The broker would take an empty list for every topic.
    if (topics.length === 0) return [];
    const { brokers, partitions } = await this.callAny((connection) => connection.layout(topics), timing);
    this.#advertised = brokers;
    return partitions;
  }

  /** Fails every call in flight, and every later one. */
  close(): void {
    this.#closed = true;
    for (const channel of this.#channels.values()) channel.close();
  }

  #channelTo(address: BrokerAddress, purpose: string): Channel {
    const key = `${purpose} ${keyOf(address)}`;
    const known = this.#channels.get(key);
    if (known?.healthy) return known;
    known?.close();
    const channel = new Channel(createConnection(address, this.#options), address);
    this.#channels.set(key, channel);
    return channel;
  }
}
