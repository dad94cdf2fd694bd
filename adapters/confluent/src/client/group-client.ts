import { setTimeout as sleep } from 'node:timers/promises';
import type { EofEvent, LibrdKafkaError, Message, TopicPartitionOffset } from '@confluentinc/kafka-javascript';
import { KafkaFailure, type TopicPartition } from '@quittance/kafka';
import type { Properties } from '../config/pass-through.ts';
import { CALL_DEADLINE_MS } from '../config/roles.ts';
import { Connection, type LogLine } from './connection.ts';
import { type Consumer, ERRORS, failureOf, newConsumer } from './library.ts';
import { Offsets } from './offsets.ts';

const POLL_RECORDS = 256;
/** A poll that waited would keep one of Node's four pool threads, so polls return at once and an idle client sleeps. */
const IDLE_MS = { shortest: 1, longest: 25 };

/** The group makes no further change until this is answered, by `assign` or `unassign`. */
export interface Rebalance {
  /** `lost`: the partitions may have another owner already. */
  readonly kind: 'assigned' | 'revoked' | 'lost';
  readonly partitions: readonly TopicPartition[];
}

export interface GroupListener {
  onRecord(record: Message): void;
  /** A partition was read to its end, which is `offset`. */
  onEnd(end: EofEvent): void;
  /** No poll is running: every record fetched so far has been passed on, and a pause loses or repeats none. */
  betweenPolls(rebalance: Rebalance | undefined): void;
  /** A partition's offset was outside its log. */
  onReset(detail: string): void;
  /** After a `fatal` one, the client does nothing more. */
  onFailure(failure: unknown, fatal: boolean): void;
}

/** A librdkafka consumer that is polled without pause, since records, rebalances and commits' results all come that way. */
export class GroupClient {
  readonly connection: Connection<Consumer>;
  readonly offsets: Offsets;
  readonly #consumer: Consumer;
  readonly #listener: Partial<GroupListener>;
  readonly #isStatic: boolean;
  #closed: Promise<void> | undefined;
  #commitEnded: ((error: unknown) => void) | undefined;
  #unanswered: Rebalance | undefined;
  #unreported: Rebalance | undefined;
  #idleMs = IDLE_MS.shortest;

  constructor(properties: Properties, listener: Partial<GroupListener> = {}) {
    this.#listener = listener;
    this.#isStatic = 'group.instance.id' in properties;
    this.#consumer = newConsumer({
      ...properties,
      rebalance_cb: (event: LibrdKafkaError, partitions: TopicPartition[]) => this.#rebalance(event, partitions),
      offset_commit_cb: (error: LibrdKafkaError | undefined) => this.#commitEnded?.(error),
    });
    this.#consumer.setDefaultConsumeTimeout(0);
    this.#consumer.on('data', (record) => listener.onRecord?.(record));
    this.#consumer.on('partition.eof', (end) => listener.onEnd?.(end));
    this.#consumer.on('event.log', ({ fac, message }: LogLine) => {
      if (fac === 'OFFSET' && message.includes('Offset out of range')) listener.onReset?.(message);
    });
    this.connection = new Connection(this.#consumer);
    this.offsets = new Offsets(this.connection);
  }

  async connect(): Promise<void> {
    await this.connection.connect();
    void this.#poll();
  }

  /** Resolves once the coordinator has stored them all. One at a time: a result does not say which commit it is for. */
  commit(offsets: readonly TopicPartitionOffset[]): Promise<void> {
    return new Promise<void>((resolve, reject) => {
      if (this.connection.closed) throw new KafkaFailure(undefined, 'the connection was closed');
      this.#consumer.commit([...offsets]);
      this.#commitEnded = (error): void => (error ? reject(error) : resolve());
      this.#idleMs = IDLE_MS.shortest;
    }).catch((error) => Promise.reject(this.connection.explain(error)));
  }

  /** A partition with no `offset` is read from the group's, which librdkafka checks against the leader's epoch. */
  assign(partitions: readonly (TopicPartition & { readonly offset?: number })[]): void {
    this.#answer(() =>
      this.#eager ? this.#consumer.assign([...partitions]) : this.#consumer.incrementalAssign(partitions),
    );
  }

  unassign(partitions: readonly TopicPartition[]): void {
    this.#answer(() => (this.#eager ? this.#consumer.unassign() : this.#consumer.incrementalUnassign(partitions)));
  }

  /** Leaves the group, unless the member is static. Never rejects. */
  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(async () => {
      // After a fatal error it cannot leave, and has nothing to give up.
      if (!this.#isStatic && this.#consumer.isConnected()) await this.#leave().catch(() => {});
      const closed = this.connection.close();
      this.#commitEnded?.(new KafkaFailure(undefined, 'the connection was closed'));
      this.#answerAtOnce();
      await closed;
    });
    return this.#closed;
  }

  /** Disconnecting would do this too, but it can free the native client while its last rebalance is being answered. */
  async #leave(): Promise<void> {
    const deadline = performance.now() + CALL_DEADLINE_MS;
    this.#answerAtOnce();
    this.#consumer.unsubscribe();
    while (this.#consumer.assignments().length > 0 && performance.now() < deadline) await sleep(IDLE_MS.longest);
  }

  get #eager(): boolean {
    return this.#consumer.rebalanceProtocol() !== 'COOPERATIVE';
  }

  #answer(reply: () => unknown): void {
    if (!this.#unanswered) return;
    this.#idleMs = IDLE_MS.shortest;
    try {
      reply();
      this.#unanswered = undefined;
    } catch (error) {
      if (!this.#closed) this.#listener.onFailure?.(failureOf(error), true);
      // For a moment as it begins to close, the client takes no answer at all.
      else if (this.#consumer.isConnected()) setTimeout(() => this.#answerAtOnce(), IDLE_MS.longest);
    }
  }

  /** librdkafka does not finish closing while a rebalance is unanswered. */
  #answerAtOnce(): void {
    const { kind, partitions = [] } = this.#unanswered ?? {};
    if (kind === 'assigned' && this.#consumer.rebalanceProtocol() !== 'NONE') this.assign(partitions);
    else this.unassign(partitions);
  }

  #rebalance({ code }: LibrdKafkaError, partitions: readonly TopicPartition[]): void {
    const assigned = code === ERRORS.ERR__ASSIGN_PARTITIONS;
    // `assignmentLost` crashes the process once the native client is freed.
    const revoked = code === ERRORS.ERR__REVOKE_PARTITIONS && !this.#closed && !this.#consumer.assignmentLost();
    this.#unanswered = {
      kind: (assigned && 'assigned') || (revoked ? 'revoked' : 'lost'),
      partitions: partitions.map(({ topic, partition }) => ({ topic, partition })),
    };
    if (this.#closed) this.#answerAtOnce();
    else this.#unreported = this.#unanswered;
  }

  async #poll(): Promise<void> {
    while (!this.connection.closed) {
      const [error, records = []] = await this.connection.call<[LibrdKafkaError | null, Message[] | undefined]>(
        (done) => this.#consumer.consume(POLL_RECORDS, (...outcome) => done(null, outcome)),
      );
      if (error && !this.#closed)
        this.#listener.onFailure?.(this.connection.explain(error), error.code === ERRORS.ERR__FATAL);
      const rebalance = this.#unreported;
      this.#unreported = undefined;
      try {
        if (!this.#closed) this.#listener.betweenPolls?.(rebalance);
      } catch (thrown) {
        this.#listener.onFailure?.(failureOf(thrown), true);
      }
      if (records.length > 0) this.#idleMs = IDLE_MS.shortest;
      else await this.#idle();
    }
  }

  #idle(): Promise<void> {
    const ms = this.#idleMs;
    this.#idleMs = Math.min(ms * 2, IDLE_MS.longest);
    return sleep(ms);
  }
}
