import { messageOf, type PublishResult } from '@quittance/core';
import type { Cluster } from '../wire/cluster.ts';
import { typeOf } from '../wire/failure.ts';
import { nameOf, type OutgoingRecord, type PartitionLayout } from '../wire/link.ts';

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

export interface Parcel extends OutgoingRecord {
  readonly orderingKey: string | undefined;
  readonly bytes: number;
  result?: PublishResult;
}

export function refused(reason: string, permanent = false): PublishResult {
  return { status: 'refused', reason, permanent };
}

function* batchesOf(parcels: readonly Parcel[]): Generator<Parcel[]> {
  let batch: Parcel[] = [];
  let bytes = 0;
  for (const parcel of parcels) {
    if (batch.length > 0 && bytes + parcel.bytes > BATCH_BYTES) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(parcel);
    bytes += parcel.bytes;
  }
  yield batch;
}

/** Writes one call's parcels to one partition, a batch at a time, and gives each its result. Nothing is sent twice. */
export class PartitionWriter {
  readonly #cluster: Cluster;
  readonly #target: PartitionLayout;
  readonly #startBy: number;
  readonly #stoppedKeys = new Set<string | undefined>();
  #outage: string | undefined;

  /** No request starts after the monotonic time `startBy`. */
  constructor(cluster: Cluster, target: PartitionLayout, startBy: number) {
    this.#cluster = cluster;
    this.#target = target;
    this.#startBy = startBy;
  }

  async write(parcels: readonly Parcel[]): Promise<void> {
    for (const batch of batchesOf(parcels)) await this.#send(batch);
  }

  async #send(candidates: readonly Parcel[]): Promise<void> {
    if (performance.now() > this.#startBy) this.#outage ??= 'the call ran out of time';
    for (const parcel of candidates) {
      if (this.#stoppedKeys.has(parcel.orderingKey))
        parcel.result = refused('An earlier message of its key was not confirmed.');
      else if (this.#outage) parcel.result = refused(`It was not sent: ${this.#outage}.`);
      else if (parcel.bytes > LARGEST_REQUEST_BYTES) this.#fail([parcel], refused('MESSAGE_TOO_LARGE', true));
    }
    const batch = candidates.filter(({ result }) => !result);
    if (batch.length === 0) return;

    const route = { address: this.#target.leader };
    let sent = false;
    try {
      const first = await this.#cluster.call(route, async (link) => {
        await link.connect();
        sent = true;
        return link.produce(this.#target, batch);
      });
      for (const [index, parcel] of batch.entries()) {
        parcel.result = { status: 'confirmed', brokerId: `${nameOf(this.#target)}:${first + BigInt(index)}` };
      }
    } catch (error) {
      const [type, reason] = [typeOf(error) ?? '', messageOf(error)];
      if (BAD_BATCH.test(type)) return this.#isolate(batch, reason);
      this.#outage = reason;
      this.#fail(batch, sent && !NOT_WRITTEN.test(type) ? { status: 'unknown', reason } : refused(reason));
    }
  }

  async #isolate(batch: readonly Parcel[], reason: string): Promise<void> {
    if (batch.length === 1) return this.#fail(batch, refused(reason, true));
    const half = Math.ceil(batch.length / 2);
    await this.#send(batch.slice(0, half));
    await this.#send(batch.slice(half));
  }

  #fail(parcels: readonly Parcel[], result: PublishResult): void {
    for (const parcel of parcels) {
      parcel.result = result;
      if (parcel.orderingKey !== undefined) this.#stoppedKeys.add(parcel.orderingKey);
    }
  }
}
