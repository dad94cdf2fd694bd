import type { DeliveryReport, LibrdKafkaError, Producer } from '@confluentinc/kafka-javascript';
import { headersWithId, messageOf, type OutgoingMessage, type PublishResult } from '@quittance/core';
import { nameOf, typeOf } from '@quittance/kafka';
import { Connection } from '../client/connection.ts';
import { failureOf, newProducer } from '../client/library.ts';
import { readTopic } from '../client/topics.ts';
import type { Properties } from '../config/pass-through.ts';

/** The broker will never take the batch as it is, and does not say which record is at fault. */
const BAD_BATCH = /^(MESSAGE_TOO_LARGE|RECORD_LIST_TOO_LARGE|INVALID_RECORD|INVALID_TIMESTAMP)$/;
const BY_PARTITIONER = -1;
const TOPIC_CHECK_LIFE_MS = 30_000;

/** A record that goes back to its topic brings its `key` as bytes, since that need not be text. */
export type OutgoingRecord = OutgoingMessage & { readonly key?: Buffer };

type Resolve = (result: PublishResult) => void;

export function refused(reason: string, permanent = false): PublishResult {
  return { status: 'refused', reason, permanent };
}

/** The client sends a buffer with no memory behind it as null, which would make an empty body a tombstone. */
function bytesOf(content: string | Uint8Array): Buffer {
  return content.length > 0 ? Buffer.from(content) : Buffer.alloc(1).subarray(0, 0);
}

/** A librdkafka producer. It connects on first use, and again after a failure that it cannot outlive. */
export class Sender {
  readonly #properties: Properties;
  readonly #unreported = new Set<Resolve>();
  readonly #topics = new Map<string, { readonly check: Promise<unknown>; readonly at: number }>();
  #connection: Connection<Producer> | undefined;
  #connected: Promise<Connection<Producer>> | undefined;

  constructor(properties: Properties) {
    this.#properties = properties;
  }

  /** Rejects unless a broker has lately shown the topic. librdkafka would hold a record for it until that timed out. */
  async reach(topic: string): Promise<void> {
    let known = this.#topics.get(topic);
    if (!known || performance.now() - known.at > TOPIC_CHECK_LIFE_MS) {
      this.#connected ??= this.#connect();
      known = { check: this.#connected.then((connection) => readTopic(connection, topic)), at: performance.now() };
      this.#topics.set(topic, known);
      known.check.catch(() => this.#topics.delete(topic));
    }
    await known.check;
  }

  /** For after `reach`. A permanent refusal is the verdict on the whole batch that the record was in. */
  async send(record: OutgoingRecord): Promise<PublishResult> {
    const result = await new Promise<PublishResult>((resolve) => {
      try {
        this.#produce(record, resolve);
        this.#unreported.add(resolve);
      } catch (error) {
        const failure = failureOf(error);
        if (typeOf(failure) === 'FATAL_CLIENT_ERROR') void this.close();
        resolve(refused(messageOf(failure), BAD_BATCH.test(typeOf(failure) ?? '')));
      }
    });
    if (result.status !== 'confirmed') this.#topics.delete(record.destination);
    return result;
  }

  async close(): Promise<void> {
    const connection = this.#connection;
    const unreported = [...this.#unreported];
    this.#connection = undefined;
    this.#connected = undefined;
    this.#topics.clear();
    await connection?.close();
    for (const resolve of unreported) this.#report(resolve, { status: 'unknown', reason: 'The publisher was closed.' });
  }

  #produce(record: OutgoingRecord, resolve: Resolve): void {
    const { destination, body, orderingKey, key = orderingKey } = record;
    if (!this.#connection) throw new Error('the publisher was closed');
    const headers = headersWithId(record).map(([name, value]) => ({ [name]: bytesOf(value) }));
    const [value, keyBytes] = [body && bytesOf(body), key === undefined ? null : bytesOf(key)];
    this.#connection.client.produce(destination, BY_PARTITIONER, value, keyBytes, undefined, resolve, headers);
  }

  async #connect(): Promise<Connection<Producer>> {
    const connection = new Connection(newProducer(this.#properties));
    this.#connection = connection;
    connection.client.on('delivery-report', (error, report) => this.#report(report.opaque, resultOf(error, report)));
    try {
      await connection.connect();
    } catch (error) {
      if (this.#connection === connection) await this.close();
      throw error;
    }
    connection.client.setPollInBackground(true);
    return connection;
  }

  #report(resolve: Resolve, result: PublishResult): void {
    this.#unreported.delete(resolve);
    resolve(result);
  }
}

/** librdkafka repeats a send by itself, and reports only the last try. An earlier one may have been written. */
function resultOf(error: LibrdKafkaError | null, report: DeliveryReport): PublishResult {
  // The broker gives no offset for a repeat that it had already.
  if (!error)
    return { status: 'confirmed', brokerId: report.offset >= 0 ? `${nameOf(report)}:${report.offset}` : undefined };
  const failure = failureOf(error);
  const reason = messageOf(failure);
  return BAD_BATCH.test(typeOf(failure) ?? '') ? refused(reason, true) : { status: 'unknown', reason };
}
