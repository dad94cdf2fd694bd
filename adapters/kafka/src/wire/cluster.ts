import { addressOf, type KafkaConnectionOptions } from '../options.ts';
import type { BrokerAddress, Connection, PartitionLayout } from './connection.ts';
import { KafkaFailure, typeOf } from './failure.ts';
import { createConnection } from './kafkajs-internals.ts';

export const CALL_DEADLINE_MS = 8_000;

export type Request<Reply> = (connection: Connection) => Promise<Reply>;

type Purpose = 'data' | 'lookup' | 'group' | 'join';

export interface Route {
  readonly address: BrokerAddress | undefined;
  /** Requests with different purposes never share a connection, so one that waits cannot hold up the others. */
  readonly purpose?: Purpose;
  readonly deadlineMs?: number;
}

/** Connections to a cluster's brokers, made on demand and dropped when they fail. Every call has a deadline. */
export class Cluster {
  readonly #options: KafkaConnectionOptions;
  readonly #connections = new Map<string, Connection>();
  readonly #closing = new Set<() => void>();
  #responsive: BrokerAddress | undefined;
  #closed = false;

  constructor(options: KafkaConnectionOptions) {
    this.#options = options;
  }

  async call<Reply>(
    { address, purpose = 'data', deadlineMs = CALL_DEADLINE_MS }: Route,
    request: Request<Reply>,
  ): Promise<Reply> {
    if (this.#closed) throw new KafkaFailure(undefined, 'the connection was closed');
    if (!address) throw new KafkaFailure('LEADER_NOT_AVAILABLE');
    const connection = this.#connectionTo(address, purpose);
    try {
      return await this.#awaitReply(deadlineMs, address, request(connection));
    } catch (error) {
      const type = typeOf(error);
      if (type === undefined || type === 'SASL_AUTHENTICATION_FAILED') connection.destroy();
      throw error;
    }
  }

  /** Asks whichever broker answered last, or else all the seeds at once, so that a dead one costs no time. */
  async callAny<Reply>(request: Request<Reply>): Promise<Reply> {
    const candidates = this.#responsive ? [this.#responsive] : this.#options.brokers.map(addressOf);
    const attempts = candidates.map(async (address) => ({
      address,
      reply: await this.call({ address, purpose: 'lookup' }, request),
    }));
    try {
      const { address, reply } = await Promise.any(attempts);
      this.#responsive = address;
      return reply;
    } catch (failure) {
      this.#responsive = undefined;
      const { errors } = failure as AggregateError;
      throw errors.find(typeOf) ?? errors[0];
    }
  }

  layout(topics: readonly string[]): Promise<PartitionLayout[]> {
    return this.callAny((connection) => connection.layout(topics));
  }

  /** Fails every call in flight, and every later one. */
  close(): void {
    this.#closed = true;
    for (const fail of this.#closing) fail();
    for (const connection of this.#connections.values()) connection.destroy();
  }

  #connectionTo(address: BrokerAddress, purpose: Purpose): Connection {
    const key = `${purpose} ${address.host}:${address.port}`;
    const known = this.#connections.get(key);
    if (known?.healthy) return known;
    known?.destroy();
    const connection = createConnection(address, this.#options);
    this.#connections.set(key, connection);
    return connection;
  }

  #awaitReply<Reply>(ms: number, { host, port }: BrokerAddress, reply: Promise<Reply>): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const forget = (): void => {
        clearTimeout(timer);
        this.#closing.delete(onClose);
      };
      const fail = (reason: string): void => {
        forget();
        reject(new KafkaFailure(undefined, reason));
      };
      const onClose = (): void => fail('the connection was closed');
      const timer = setTimeout(fail, ms, `${host}:${port} gave no answer in ${ms} ms`);
      this.#closing.add(onClose);
      reply.then(resolve, reject).finally(forget);
    });
  }
}
