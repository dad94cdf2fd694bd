import { type Delivery, messageOf, type Settlement, type SettlementResult, type SourceLag } from '@quittance/core';
import type { Coordinator } from '../group/coordinator.ts';
import type { Assignment, GroupSettings } from '../group/member.ts';
import { Session } from '../group/session.ts';
import type { Cluster } from '../wire/cluster.ts';
import { nameOf } from '../wire/connection.ts';
import { typeOf } from '../wire/failure.ts';
import { countUncommitted } from '../wire/offsets.ts';
import { Committer } from './committer.ts';
import { deliveryOf } from './delivery.ts';
import { Fetcher, type FetchSettings } from './fetcher.ts';
import { type Entry, type RunAhead, Window } from './window.ts';

export interface ConsumeSettings extends GroupSettings, FetchSettings {
  /** `records` is per partition. `bytes` is shared out among the partitions. */
  readonly runAhead: RunAhead;
  readonly ownTopic: string | undefined;
}

export interface GenerationContext {
  readonly cluster: Cluster;
  readonly coordinator: Coordinator;
  readonly settings: ConsumeSettings;
  /** There may be something new to take or to fetch. */
  onChange(): void;
  onFailure(error: unknown): void;
  onReset(notice: string): void;
}

/**
 * All that this member holds under one generation. Kafka checks a commit's generation and not who owns the partition,
 * so nothing here outlives the generation, and every commit carries the one under which its records were fetched.
 */
export class Generation {
  readonly session: Session;
  readonly #context: GenerationContext;
  readonly #topics: readonly string[];
  readonly #windows: readonly Window[];
  readonly #fetcher: Fetcher;
  readonly #committer: Committer;
  readonly #held = new WeakMap<Delivery, { window: Window; entry: Entry }>();
  #lastIndex = 0;
  #finished: Promise<void> | undefined;

  constructor(context: GenerationContext, assignment: Assignment, committed: ReadonlyMap<string, bigint>) {
    const { cluster, coordinator, settings } = context;
    const share = { ...settings.runAhead, bytes: Math.ceil(settings.runAhead.bytes / assignment.partitions.length) };
    this.#context = context;
    this.#topics = assignment.topics;
    this.#windows = assignment.partitions.map(
      (partition) => new Window(partition, committed.get(nameOf(partition)), share),
    );
    // A commit that failed is due again at the next heartbeat.
    this.session = new Session(coordinator, assignment, settings, () => void this.#commit());
    this.#fetcher = new Fetcher(cluster, this.#windows, settings, {
      onFetched: context.onChange,
      onFailure: (error): void => this.#fail(error),
      onReset: context.onReset,
    });
    this.#committer = new Committer(this.#windows, async (positions) => {
      try {
        await coordinator.call((connection) => connection.commit(assignment.generation, positions));
      } catch (error) {
        this.session.endIfGenerationOver(error);
        this.#fail(error);
        throw error;
      }
    });
  }

  /** Takes from the partitions round-robin, so that a long backlog in one does not starve the rest. */
  take(capacity: number): Delivery[] {
    const deliveries: Delivery[] = [];
    if (!this.session.isLive()) return deliveries;
    this.#fetcher.unpack();
    const { ownTopic } = this.#context.settings;
    for (let misses = 0; deliveries.length < capacity && misses < this.#windows.length; ) {
      this.#lastIndex = (this.#lastIndex + 1) % this.#windows.length;
      const window = this.#windows[this.#lastIndex];
      const entry = window?.take();
      misses = entry ? 0 : misses + 1;
      if (!window || !entry) continue;
      const delivery = deliveryOf(entry.record, { from: window, ownTopic, lost: this.session.lost });
      this.#held.set(delivery, { window, entry });
      deliveries.push(delivery);
    }
    return deliveries;
  }

  fill(): void {
    if (this.session.isLive()) this.#fetcher.fill();
  }

  async lag(): Promise<SourceLag> {
    const { cluster, settings } = this.#context;
    const layout = await cluster.layout(this.#topics);
    const commits = new Map(this.#windows.map((window) => [nameOf(window), window.committed]));
    const held = layout
      .filter((partition) => commits.has(nameOf(partition)))
      .map((partition) => ({ ...partition, committed: commits.get(nameOf(partition)) }));
    const messages = await countUncommitted(cluster, held, settings.since);
    if (!this.session.isLive()) throw this.session.lost.reason;
    return { messages, partitions: { held: held.length, total: layout.length } };
  }

  /** Gives nothing for a delivery that this generation does not hold. */
  settle({ action, delivery }: Settlement): SettlementResult | undefined {
    const held = this.session.isLive() ? this.#held.get(delivery) : undefined;
    if (!held) return undefined;
    const { window, entry } = held;
    if (action === 'reject') return { status: 'refused', reason: 'Kafka has no dead-letter queue of its own.' };
    if (action === 'ack') {
      const result = window.acknowledge(entry);
      void this.#commit();
      return { status: 'deferred', result };
    }
    if (entry.ack) return { status: 'refused', reason: 'The record was already acknowledged.' };
    this.#held.delete(delivery);
    window.release(entry);
    this.#context.onChange();
    return { status: 'accepted' };
  }

  /** For after the session has ended. The coordinator still takes a last commit while it gathers the members. */
  finish(): Promise<void> {
    this.#finished ??= this.#commit().then(() => {
      const { lastFailure } = this.#committer;
      const cause = lastFailure ? `The last commit failed (${lastFailure}).` : 'An earlier record was unfinished.';
      for (const window of this.#windows) window.abandon(`${messageOf(this.session.lost.reason)} ${cause}`);
    });
    return this.#finished;
  }

  #commit(): Promise<void> {
    return this.#committer.flush(this.#context.onChange);
  }

  #fail(error: unknown): void {
    if (!this.session.isLive()) return;
    const type = typeOf(error);
    // A position means nothing in a log that was cut, or in a new topic of the old name. The next generation asks again.
    if (type === 'OFFSET_OUT_OF_RANGE' || type === 'UNKNOWN_TOPIC_OR_PARTITION') {
      this.session.end(`its log has changed (${messageOf(error)})`);
    }
    // A pattern's topic may be deleted. If it was a named one, the next join says so.
    const mayBeMatch = type === 'UNKNOWN_TOPIC_OR_PARTITION' && this.#context.settings.topics.patterns.length > 0;
    if (type !== 'OFFSET_OUT_OF_RANGE' && !mayBeMatch) this.#context.onFailure(error);
  }
}
