import { messageOf, type PublishResult } from '@quittance/core';
import type { Cluster } from '../wire/cluster.ts';
import { nameOf, type OutgoingRecord, type PartitionLayout } from '../wire/connection.ts';
import { typeOf } from '../wire/failure.ts';

/** Half of the largest batch that a broker takes by default. */
const BATCH_BYTES = 512 * 1024;
/** The broker will never take the batch as it is, and does not say which record is at fault. */
const BAD_BATCH = /^(MESSAGE_TOO_LARGE|RECORD_LIST_TOO_LARGE|INVALID_RECORD|CORRUPT_MESSAGE|INVALID_TIMESTAMP)$/;
/**
 * Given before anything is written. A leader that steps down can answer NOT_LEADER after writing, so that is not here.
 */
const NOT_WRITTEN = /^(NOT_ENOUGH_REPLICAS|LEADER_NOT_AVAILABLE|TOPIC_AUTHORIZATION_FAILED|INVALID_TOPIC_EXCEPTION)$/;
/** A broker closes the connection on a request over `socket.request.max.bytes`, with no verdict. */
const LARGEST_REQUEST_BYTES = 100 * 1024 * 1024;

export interface PendingRecord extends OutgoingRecord {
  readonly orderingKey: string | undefined;
  readonly bytes: number;
  result?: PublishResult;
}

export function refused(reason: string, permanent = false): PublishResult {
  return { status: 'refused', reason, permanent };
}

function* batchesOf(records: readonly PendingRecord[]): Generator<PendingRecord[]> {
  let batch: PendingRecord[] = [];
  let bytes = 0;
  for (const record of records) {
    if (batch.length > 0 && bytes + record.bytes > BATCH_BYTES) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(record);
    bytes += record.bytes;
  }
  yield batch;
}

/** Writes one call's records to one partition, a batch at a time, and gives each its result. Nothing is sent twice. */
export class PartitionWriter {
  readonly #cluster: Cluster;
  readonly #target: PartitionLayout;
  readonly #sendBy: number;
  readonly #stoppedKeys = new Set<string | undefined>();
  #outage: string | undefined;

  /** No request is sent after the monotonic time `sendBy`. */
  constructor(cluster: Cluster, target: PartitionLayout, sendBy: number) {
    this.#cluster = cluster;
    this.#target = target;
    this.#sendBy = sendBy;
  }

  async write(records: readonly PendingRecord[]): Promise<void> {
    for (const batch of batchesOf(records)) await this.#send(batch);
  }

  async #send(candidates: readonly PendingRecord[]): Promise<void> {
    for (const record of candidates) {
      if (this.#stoppedKeys.has(record.orderingKey))
        record.result = refused('An earlier message of its key was not confirmed.');
      else if (this.#outage) record.result = refused(`It was not sent: ${this.#outage}.`);
      else if (record.bytes > LARGEST_REQUEST_BYTES) this.#fail([record], refused('MESSAGE_TOO_LARGE', true));
    }
    const batch = candidates.filter(({ result }) => !result);
    if (batch.length === 0) return;

    const route = { address: this.#target.leader, sendBy: this.#sendBy };
    let sent = false;
    try {
      const first = await this.#cluster.call(route, (connection) => {
        sent = true;
        return connection.produce(this.#target, batch);
      });
      for (const [index, record] of batch.entries()) {
        record.result = { status: 'confirmed', brokerId: `${nameOf(this.#target)}:${first + BigInt(index)}` };
      }
    } catch (error) {
      const [type, reason] = [typeOf(error) ?? '', messageOf(error)];
      if (BAD_BATCH.test(type)) return this.#isolate(batch, reason);
      this.#outage = reason;
      this.#fail(batch, sent && !NOT_WRITTEN.test(type) ? { status: 'unknown', reason } : refused(reason));
    }
  }

  async #isolate(batch: readonly PendingRecord[], reason: string): Promise<void> {
    if (batch.length === 1) return this.#fail(batch, refused(reason, true));
    const half = Math.ceil(batch.length / 2);
    await this.#send(batch.slice(0, half));
    await this.#send(batch.slice(half));
  }

  #fail(records: readonly PendingRecord[], result: PublishResult): void {
    for (const record of records) {
      record.result = result;
      if (record.orderingKey !== undefined) this.#stoppedKeys.add(record.orderingKey);
    }
  }
}
