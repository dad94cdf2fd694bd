import { setTimeout as sleep } from 'node:timers/promises';
import type { TopicPartitionOffset } from '@confluentinc/kafka-javascript';
import type { Settlement, SettlementResult, SourceLag } from '@quittance/core';
import { type GroupConfig, KafkaFailure, nameOf, type TopicPartition } from '@quittance/kafka';
import { GroupClient, type Rebalance } from '../client/group-client.ts';
import { partitionsOf, readTopics } from '../client/topics.ts';
import type { Properties } from '../config/pass-through.ts';
import { Assignment } from './assignment.ts';
import { Commits } from './commits.ts';
import type { HeldPartition } from './held-partition.ts';
import type { Reports } from './reports.ts';

const RETRY_MS = 500;
const ASSIGNMENT_CHECK_MS = 1_000;

export interface MemberSettings {
  readonly group: GroupConfig;
  readonly ownTopic: string | undefined;
  readonly properties: Properties;
  /** How often the topics are looked up again. */
  readonly lookupMs: number;
}

/** One client's membership of the group. A rebalance touches only the partitions that it moves. */
export class Member {
  readonly assignment: Assignment;
  readonly #settings: MemberSettings;
  readonly #reports: Reports;
  readonly #client: GroupClient;
  readonly #commits: Commits;
  readonly #ended = new AbortController();
  readonly #paused = new Set<string>();
  #topics: readonly string[] = [];
  #partitionCount = 0;
  #assigned = false;
  #checkedAt = 0;

  constructor(settings: MemberSettings, reports: Reports) {
    this.#settings = settings;
    this.#reports = reports;
    this.assignment = new Assignment(settings.group, settings.ownTopic);
    this.#client = new GroupClient(settings.properties, {
      onRecord: (record): void => this.#readerOf(record)?.append(record),
      onEnd: (end): void => this.#readerOf(end)?.reachEnd(end.offset),
      betweenPolls: (rebalance): void => this.#betweenPolls(rebalance),
      onReset: (detail): void =>
        reports.notice(
          "The group's offset is outside the log, so reading starts at its first record. Records were deleted " +
            `unread, or may come again. ${detail.replace(/^\[thrd:.*?\]: /, '')}.`,
        ),
      onFailure: (failure, fatal): void => (fatal ? this.#abandon(failure) : reports.fail(failure)),
    });
    this.#commits = new Commits(this.#client, this.assignment, reports);
  }

  /** Once it has, a new member must take its place. */
  get ended(): boolean {
    return this.#ended.signal.aborted;
  }

  /** Whether the group has given it a share, or there is nothing to share. */
  get joined(): boolean {
    return this.#assigned || this.#topics.length === 0;
  }

  /** Resolves once the topics were found and it has asked to join. */
  async start(): Promise<void> {
    await this.#client.connect();
    await this.#subscribe();
    void this.#watchTopics();
  }

  settle(settlement: Settlement): SettlementResult | undefined {
    const result = this.assignment.settle(settlement);
    if (settlement.action === 'ack') this.#commits.flush();
    else this.#reports.changed();
    return result;
  }

  async lag(): Promise<SourceLag> {
    if (!this.joined) throw new KafkaFailure('REBALANCE_IN_PROGRESS');
    const held = this.assignment.live.map(({ address }) => address);
    const { startFrom } = this.#settings.group;
    // A running group has recorded its 'latest', and reads any partition with no offset from the start.
    const messages = await this.#client.offsets.backlog(held, startFrom === 'latest' ? 'earliest' : startFrom);
    return { messages, partitions: { held: held.length, total: this.#partitionCount } };
  }

  /** Stops handing out records, and commits what is finished. */
  async finish(): Promise<void> {
    this.#ended.abort();
    await this.#commits.handBack(this.assignment.live, 'the subscription was closed');
  }

  close(): Promise<void> {
    this.#ended.abort();
    this.#commits.drop(this.assignment.all, 'its client was closed');
    return this.#client.close();
  }

  #abandon(failure: unknown): void {
    this.#reports.fail(failure);
    void this.close();
  }

  async #subscribe(): Promise<void> {
    const found = await readTopics(this.#client.connection, this.#settings.group.topics);
    const topics = found.map(({ name }) => name);
    this.#partitionCount = partitionsOf(found).length;
    if (this.ended || topics.join() === this.#topics.join()) return;
    if (topics.length > 0) this.#client.connection.client.subscribe(topics);
    else this.#client.connection.client.unsubscribe();
    this.#topics = topics;
  }

  /** librdkafka waits out an outage in silence, so this is also what tells one from an empty topic. */
  async #watchTopics(): Promise<void> {
    while (!this.ended) {
      await sleep(this.#settings.lookupMs, undefined, { signal: this.#ended.signal })
        .then(() => this.#subscribe())
        .catch((error) => this.ended || this.#reports.fail(error));
    }
  }

  /** The partition that takes what was read at this offset, if it is still held. */
  #readerOf(read: TopicPartitionOffset): HeldPartition | undefined {
    const partition = this.assignment.get(read);
    if (!partition || partition.lost.aborted) return undefined;
    if (!partition.hasReadPast(read.offset)) return partition;
    // The offsets that are held may now be those of other records, so finishing them must commit nothing.
    this.#commits.drop([partition], 'its log has changed');
    this.#reports.notice(`The log of ${nameOf(read)} was cut or replaced, so it is read again from ${read.offset}.`);
    return this.assignment.add(read);
  }

  #betweenPolls(rebalance: Rebalance | undefined): void {
    if (rebalance) this.#rebalance(rebalance).catch((error) => this.#abandon(error));
    else this.#checkAssignment();
    if (this.ended) return;
    for (const partition of this.assignment.live) {
      this.#setPaused(partition.address, partition.isFull(this.#paused.has(nameOf(partition.address))));
    }
    this.#commits.flush();
    this.#reports.changed();
  }

  #setPaused(address: TopicPartition, paused: boolean): void {
    const name = nameOf(address);
    if (paused === this.#paused.has(name)) return;
    this.#client.connection.client[paused ? 'pause' : 'resume']([address]);
    this.#paused[paused ? 'add' : 'delete'](name);
  }

  /** A fatal error takes the partitions with no rebalance, and the client drops an error that comes behind records. */
  #checkAssignment(): void {
    if (performance.now() - this.#checkedAt < ASSIGNMENT_CHECK_MS) return;
    this.#checkedAt = performance.now();
    const assigned = new Set(this.#client.connection.client.assignments().map(nameOf));
    if (this.assignment.live.every(({ address }) => assigned.has(nameOf(address)))) return;
    this.#abandon(new KafkaFailure('FATAL_CLIENT_ERROR'));
  }

  async #rebalance({ kind, partitions }: Rebalance): Promise<void> {
    if (kind === 'assigned') return this.#takeUp(partitions);
    const leaving = partitions.flatMap((address) => this.assignment.get(address) ?? []);
    // A pause would outlast the assignment.
    for (const address of partitions) this.#setPaused(address, false);
    if (kind === 'revoked') await this.#commits.handBack(leaving, 'the group moved it to another member');
    else this.#commits.drop(leaving, 'this member is no longer in the group');
    this.#assigned &&= kind === 'revoked';
    this.#client.unassign(partitions);
  }

  async #takeUp(partitions: readonly TopicPartition[]): Promise<void> {
    const starts = await this.#startsOf(partitions);
    if (this.ended) return;
    for (const address of partitions) this.assignment.add(address);
    this.#assigned = true;
    this.#client.assign(
      partitions.map((address) => {
        const start = starts.get(nameOf(address));
        return start === undefined ? address : { ...address, offset: Number(start) };
      }),
    );
  }

  async #startsOf(partitions: readonly TopicPartition[]): Promise<ReadonlyMap<string, bigint>> {
    const { startFrom } = this.#settings.group;
    while (startFrom instanceof Date && !this.ended) {
      try {
        return await this.#client.offsets.startsAt(partitions, startFrom);
      } catch (error) {
        this.#reports.fail(error);
        await sleep(RETRY_MS);
      }
    }
    return new Map();
  }
}
