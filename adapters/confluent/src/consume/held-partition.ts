import { setMaxListeners } from 'node:events';
import type { Message, TopicPartitionOffset } from '@confluentinc/kafka-javascript';
import { QuittanceError } from '@quittance/core';
import { type RunAhead, type TopicPartition, Window } from '@quittance/kafka';
import { recordOf } from './record.ts';

/** A pause throws away what librdkafka has fetched ahead, so it lasts until fewer records than this are waiting. */
const ENOUGH_WAITING = 500;

/** One partition, from its assignment to this member until it is given up. It outlasts rebalances that leave it here. */
export class HeldPartition {
  readonly address: TopicPartition;
  readonly window: Window;
  readonly #ended = new AbortController();
  /** The first offset that was read under each leader epoch, oldest first. */
  readonly #epochs: { readonly from: number; readonly leaderEpoch: number }[] = [];

  constructor({ topic, partition }: TopicPartition, limit: RunAhead) {
    this.address = { topic, partition };
    this.window = new Window(this.address, undefined, limit);
    setMaxListeners(0, this.lost);
  }

  get lost(): AbortSignal {
    return this.#ended.signal;
  }

  /** Whether it should be paused, given whether it is. */
  isFull(paused: boolean): boolean {
    return !this.window.hasRoom || (paused && this.window.waiting >= ENOUGH_WAITING);
  }

  hasReadPast(offset: number): boolean {
    return offset < (this.window.position ?? 0n);
  }

  append(message: Message): void {
    const { offset, leaderEpoch } = message;
    if (leaderEpoch !== undefined && leaderEpoch !== this.#epochs.at(-1)?.leaderEpoch) {
      this.#epochs.push({ from: offset, leaderEpoch });
    }
    this.window.append({ records: [recordOf(message)], next: BigInt(offset + 1) });
  }

  reachEnd(offset: number): void {
    this.window.append({ records: [], next: BigInt(offset) });
  }

  /** With the epoch of the last record that it covers, the next owner can tell whether the log was cut below it. */
  commitOf(next: bigint): TopicPartitionOffset {
    const offset = Number(next);
    // librdkafka repeats a commit by itself, so even a refusal does not show that none was stored.
    this.window.doubt(next);
    return { ...this.address, offset, leaderEpoch: this.#epochs.findLast(({ from }) => from < offset)?.leaderEpoch };
  }

  /** Aborts its handlers. Nothing more of it is handed out or acknowledged. */
  end(reason: string): void {
    this.#ended.abort(new QuittanceError('LEASE_LOST', `The partition was given up: ${reason}.`));
  }
}
