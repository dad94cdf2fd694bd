import type { AckResult } from '@quittance/core';
import type { Batch, LogRecord } from '../log/batches.ts';
import type { TopicPartition } from '../wire/connection.ts';

/** What a record costs in memory beside its bytes, so that a flood of empty ones is bounded too. */
const RECORD_OVERHEAD_BYTES = 256;

export interface RunAhead {
  readonly records: number;
  readonly bytes: number;
}

/** A record between its fetch and the commit that covers it. */
export interface Entry {
  readonly record: LogRecord;
  /** Counts the window's records, which offsets cannot do, as they have gaps. */
  readonly sequence: number;
  /** Set once it is acknowledged. */
  ack?: { readonly result: Promise<AckResult>; readonly resolve: (result: AckResult) => void };
}

/** One partition's records from the last commit to the fetch position. They finish in any order. */
export class Window implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  /** The next offset to fetch. Absent until it has been checked against what the partition holds. */
  position: bigint | undefined;
  /** As far as is known. Absent for a partition that the group has never committed. */
  committed: bigint | undefined;
  readonly #limit: RunAhead;
  readonly #entries: Entry[] = [];
  /** Handed out and given back, lowest offset first. */
  readonly #released: Entry[] = [];
  /** The sequence of the first entry, and of the first that was never handed out. */
  #first = 0;
  #fresh = 0;
  #bytes = 0;
  /** Acks below it were in a commit that got no verdict. */
  #doubtfulBelow = 0n;

  constructor({ topic, partition }: TopicPartition, committed: bigint | undefined, limit: RunAhead) {
    this.topic = topic;
    this.partition = partition;
    this.committed = committed;
    this.#limit = limit;
  }

  get freeBytes(): number {
    return Math.max(0, this.#limit.bytes - this.#bytes);
  }

  get hasRoom(): boolean {
    return this.freeBytes > 0 && this.#entries.length < this.#limit.records;
  }

  /** How many records were fetched and never handed out. */
  get waiting(): number {
    return this.#first + this.#entries.length - this.#fresh;
  }

  /** The offset to commit, if it has moved: that of the first unfinished record, or the position if there is none. */
  get due(): bigint | undefined {
    const point = this.#entries.find(({ ack }) => !ack)?.record.offset ?? this.position;
    return point === this.committed ? undefined : point;
  }

  append({ records, next }: Batch): void {
    for (const record of records) {
      this.#entries.push({ record, sequence: this.#first + this.#entries.length });
      this.#bytes += record.bytes + RECORD_OVERHEAD_BYTES;
    }
    this.position = next;
  }

  take(): Entry | undefined {
    if (this.#released.length > 0) return this.#released.shift();
    const index = this.#fresh - this.#first;
    const entry = index < this.#limit.records ? this.#entries[index] : undefined;
    if (entry) this.#fresh++;
    return entry;
  }

  release(entry: Entry): void {
    this.#released.splice(this.#released.findLastIndex(({ sequence }) => sequence < entry.sequence) + 1, 0, entry);
  }

  /** Resolves when a commit covers the record, or the window is abandoned. */
  acknowledge(entry: Entry): Promise<AckResult> {
    if (entry.ack) return entry.ack.result;
    let resolve: (result: AckResult) => void = () => {};
    const result = new Promise<AckResult>((settle) => {
      resolve = settle;
    });
    entry.ack = { result, resolve };
    return result;
  }

  confirm(offset: bigint): void {
    this.committed = offset;
    const uncovered = this.#entries.findIndex(({ record }) => record.offset >= offset);
    for (const { record, ack } of this.#entries.splice(0, uncovered < 0 ? this.#entries.length : uncovered)) {
      this.#first++;
      this.#bytes -= record.bytes + RECORD_OVERHEAD_BYTES;
      ack?.resolve({ status: 'confirmed' });
    }
  }

  doubt(offset: bigint): void {
    this.#doubtfulBelow = offset;
  }

  /** Gives every ack that no commit has covered its final result. */
  abandon(reason: string): void {
    for (const { record, ack } of this.#entries) {
      ack?.resolve({ status: record.offset < this.#doubtfulBelow ? 'unknown' : 'refused', reason });
    }
  }
}
