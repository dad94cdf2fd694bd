import { debuglog } from 'node:util';
import type { IAdminClient, KafkaConsumer, LibrdKafkaError, Producer } from '@confluentinc/kafka-javascript';
import confluent from '@confluentinc/kafka-javascript';
import { invalidOption, messageOf } from '@quittance/core';
import { KafkaFailure, typeOf } from '@quittance/kafka';
import { CALL_DEADLINE_MS } from '../config/roles.ts';
import { failureOf } from './library.ts';

export type Callback<Reply> = (error: LibrdKafkaError | null | undefined, reply: Reply) => void;

export interface LogLine {
  /** What it is about, such as `FAIL` for a connection. */
  readonly fac: string;
  readonly message: string;
}

const debug = debuglog('librdkafka');
/** librdkafka repeats the same complaint about a connection only this often. */
const COMPLAINT_LIFE_MS = 35_000;

/** One librdkafka client, from its connection to its end. Once connected, it reconnects by itself. */
export class Connection<Client extends KafkaConsumer | Producer = KafkaConsumer | Producer> {
  readonly client: Client;
  readonly #events: NodeJS.EventEmitter;
  readonly #calls = new Set<Promise<unknown>>();
  /** A call that finds no broker only says so. Why there is none is in the log. */
  #complaint: { readonly text: string; readonly at: number } | undefined;
  #admin: IAdminClient | undefined;
  #closed: Promise<void> | undefined;

  constructor(client: Client) {
    this.client = client;
    this.#events = client;
    this.#events.on('event.log', ({ fac, message }: LogLine) => {
      debug('%s %s', fac, message);
      if (fac === 'FAIL') this.#complain(message.replace(/^\[thrd:.*?\]: /, ''));
    });
    this.#events.on('error', (error) => this.#complain(messageOf(error)));
  }

  get admin(): IAdminClient {
    if (!this.#admin) throw new KafkaFailure(undefined, 'it is not connected');
    return this.#admin;
  }

  get closed(): boolean {
    return this.#closed !== undefined;
  }

  /** Resolves once a broker has answered. */
  async connect(): Promise<void> {
    let unreachable = false;
    this.#events.once('connection.failure', () => {
      unreachable = true;
    });
    try {
      await this.call((done) => this.client.connect({ allTopics: false, timeout: CALL_DEADLINE_MS }, done));
    } catch (error) {
      if (unreachable || this.closed) throw error;
      // Properties that contradict each other, or a key that cannot be read, show only now.
      throw invalidOption(`librdkafka refused its configuration: ${messageOf(error)}`);
    }
    // An admin client copies the native client's lock as it is. Made while any call runs, it would wait for ever.
    if (!this.closed) this.#admin = confluent.AdminClient.createFrom(this.client);
  }

  /** Makes one call that takes a callback. It occupies a thread of Node's pool until it ends. */
  call<Reply>(start: (done: Callback<Reply>) => void): Promise<Reply> {
    if (this.#closed) return Promise.reject(new KafkaFailure(undefined, 'the connection was closed'));
    const call = new Promise<Reply>((resolve, reject) => {
      start((error, reply) => (error ? reject(error) : resolve(reply)));
    })
      .catch((error) => Promise.reject(this.explain(error)))
      .finally(() => this.#calls.delete(call));
    this.#calls.add(call);
    return call;
  }

  explain(error: unknown): KafkaFailure {
    const failure = failureOf(error);
    const { text, at = Number.NEGATIVE_INFINITY } = this.#complaint ?? {};
    if (typeOf(failure) || !text || performance.now() - at > COMPLAINT_LIFE_MS) return failure;
    return /SASL authentication error|oauthbearer_token_refresh_cb/.test(text)
      ? new KafkaFailure('SASL_AUTHENTICATION_FAILED', text)
      : failureOf(error, text);
  }

  /** Never rejects. The native client is freed, so it waits for the calls that still use it. */
  close(): Promise<void> {
    this.#closed ??= Promise.allSettled(this.#calls).then(
      () => new Promise((resolve) => (this.client.isConnected() ? this.client.disconnect(() => resolve()) : resolve())),
    );
    return this.#closed;
  }

  #complain(text: string): void {
    this.#complaint = { text, at: performance.now() };
  }
}
