import { type AckResult, type Delivery, messageOf, type Settlement, type SettlementResult } from '@quittance/core';
import { deliveryOf, type Entry, type GroupConfig, nameOf, type TopicPartition, type Window } from '@quittance/kafka';
import { HeldPartition } from './held-partition.ts';

/** The coordinator stores a commit whoever owns the partition, so a former owner's can still undo this one. */
function asAccepted(result: AckResult): AckResult {
  return result.status === 'confirmed' ? { status: 'accepted' } : result;
}

/** The partitions that a member holds, and their records. It makes no request. */
export class Assignment {
  /** What may be committed. The committer keeps this list, so it is changed in place. */
  readonly windows: Window[] = [];
  readonly #group: GroupConfig;
  readonly #ownTopic: string | undefined;
  readonly #partitions = new Map<string, HeldPartition>();
  readonly #handedOut = new WeakMap<Delivery, { readonly partition: HeldPartition; readonly entry: Entry }>();
  #lastIndex = 0;

  constructor(group: GroupConfig, ownTopic: string | undefined) {
    this.#ownTopic = ownTopic;
    this.#group = group;
  }

  get all(): HeldPartition[] {
    return [...this.#partitions.values()];
  }

  /** Those that are not being given up. */
  get live(): HeldPartition[] {
    return this.all.filter(({ lost }) => !lost.aborted);
  }

  get(address: TopicPartition): HeldPartition | undefined {
    return this.#partitions.get(nameOf(address));
  }

  add(address: TopicPartition): HeldPartition {
    const { runAhead } = this.#group;
    const partitions = this.#partitions;
    const share = {
      records: runAhead.records,
      get bytes(): number {
        return Math.ceil(runAhead.bytes / partitions.size);
      },
    };
    const partition = new HeldPartition(address, share);
    partitions.set(nameOf(address), partition);
    this.windows.push(partition.window);
    return partition;
  }

  /** For one that has ended. It is never committed again, and its waiting acks get their results. */
  remove(partition: HeldPartition, commitFailure?: string): void {
    const { address, window, lost } = partition;
    if (this.get(address) !== partition) return;
    this.#partitions.delete(nameOf(address));
    this.windows.splice(this.windows.indexOf(window), 1);
    const cause = commitFailure ? `The last commit failed (${commitFailure}).` : 'No commit had covered the record.';
    window.abandon(`${messageOf(lost.reason)} ${cause}`);
  }

  /** Takes from the partitions round-robin, so that a long backlog in one does not starve the rest. */
  take(capacity: number): Delivery[] {
    const { live } = this;
    const ownTopic = this.#ownTopic;
    const deliveries: Delivery[] = [];
    for (let misses = 0; deliveries.length < capacity && misses < live.length; ) {
      this.#lastIndex = (this.#lastIndex + 1) % live.length;
      const partition = live[this.#lastIndex];
      const entry = partition?.window.take();
      misses = entry ? 0 : misses + 1;
      if (!partition || !entry) continue;
      const delivery = deliveryOf(entry.record, { from: partition.address, ownTopic, lost: partition.lost });
      this.#handedOut.set(delivery, { partition, entry });
      deliveries.push(delivery);
    }
    return deliveries;
  }

  /** Gives nothing for a delivery that is not held. */
  settle({ action, delivery }: Settlement): SettlementResult | undefined {
    const held = this.#handedOut.get(delivery);
    if (!held || held.partition.lost.aborted) return undefined;
    const { window } = held.partition;
    if (action === 'reject') return { status: 'refused', reason: 'Kafka has no dead-letter queue of its own.' };
    if (action === 'ack') return { status: 'deferred', result: window.acknowledge(held.entry).then(asAccepted) };
    if (held.entry.ack) return { status: 'refused', reason: 'The record was already acknowledged.' };
    this.#handedOut.delete(delivery);
    window.release(held.entry);
    return { status: 'accepted' };
  }
}
