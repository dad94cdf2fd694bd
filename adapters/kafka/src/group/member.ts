import { setTimeout as sleep } from 'node:timers/promises';
import type { Topics } from '../consume/topics.ts';
import { CALL_DEADLINE_MS } from '../wire/channel.ts';
import type { Cluster } from '../wire/cluster.ts';
import { type GroupMember, type MemberGeneration, nameOf, type TopicPartition } from '../wire/connection.ts';
import { typeOf } from '../wire/failure.ts';
import { assign } from './assignor.ts';
import { COORDINATOR_POLL_MS, type Coordinator, isCoordinatorMoving } from './coordinator.ts';
import { subscribedTopics } from './subscribed.ts';

export interface GroupSettings {
  readonly topics: Topics;
  readonly sessionMs: number;
  readonly heartbeatMs: number;
}

/** What one generation gave this member. */
export interface Assignment {
  readonly generation: MemberGeneration;
  /** Those that it subscribed to, with its patterns resolved. */
  readonly topics: readonly string[];
  readonly partitions: readonly TopicPartition[];
  /** A monotonic time no later than the start of the session. */
  readonly askedAt: number;
  /** Whether to join again: its patterns match other topics now, or it leads and there are partitions that nobody has. */
  isOutdated(): Promise<boolean>;
}

/** A group that has not settled after this many rounds is reported. */
const MOST_ROUNDS = 50;
const GENERATION_OVER = new Set(['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID']);

/** Whether the coordinator answered that the member has to join again. */
export function isGenerationOver(error: unknown): boolean {
  return GENERATION_OVER.has(typeOf(error) ?? '');
}

/** This process's place in a consumer group, under the classic protocol. */
export class Member {
  readonly #cluster: Cluster;
  readonly #coordinator: Coordinator;
  readonly #settings: GroupSettings;
  #memberId = '';
  #leaving = false;

  constructor(cluster: Cluster, coordinator: Coordinator, settings: GroupSettings) {
    this.#cluster = cluster;
    this.#coordinator = coordinator;
    this.#settings = settings;
  }

  /** Whether the coordinator has given it an id, without which it cannot leave. */
  get known(): boolean {
    return this.#memberId !== '';
  }

  /** Waits for the coordinator and the other members. A round that the group abandons is followed by the next. */
  async join(): Promise<Assignment> {
    for (let round = 1; ; round++) {
      try {
        return await this.#round();
      } catch (error) {
        if (typeOf(error) === 'UNKNOWN_MEMBER_ID') this.#memberId = '';
        if (isCoordinatorMoving(error)) await sleep(COORDINATOR_POLL_MS);
        else if (!isGenerationOver(error)) throw error;
        if (this.#leaving || round === MOST_ROUNDS) throw error;
      }
    }
  }

  /** Spares the others the wait for this member's session to run out. */
  async leave(): Promise<void> {
    this.#leaving = true;
    const memberId = this.#memberId;
    if (this.known) await this.#coordinator.call((connection) => connection.leave(this.#coordinator.groupId, memberId));
  }

  async #round(): Promise<Assignment> {
    const { sessionMs } = this.#settings;
    const topics = await subscribedTopics(this.#cluster, this.#settings.topics);
    const { groupId } = this.#coordinator;
    // No member waits for its handlers before it rejoins, so a rebalance needs no longer than a session.
    const request = { groupId, memberId: this.#memberId, topics, sessionMs, rebalanceMs: sessionMs };
    const route = { purpose: 'join', deadlineMs: sessionMs + CALL_DEADLINE_MS } as const;
    const { generation, members } = await this.#coordinator.call((connection) => connection.join(request), route);
    this.#memberId = generation.memberId;

    const assignable = await this.#partitionsOf(members);
    const askedAt = performance.now();
    const partitions = await this.#coordinator.call(
      (connection) => connection.sync(generation, assign(members, assignable)),
      route,
    );
    const assigned = new Set(assignable.map(nameOf));
    const isOutdated = async (): Promise<boolean> =>
      String(await subscribedTopics(this.#cluster, this.#settings.topics)) !== String(topics) ||
      (await this.#partitionsOf(members)).some((partition) => !assigned.has(nameOf(partition)));
    return { generation, topics, partitions, askedAt, isOutdated };
  }

  /** Another member's topic that cannot be seen from here, or a match that was just deleted, must not stop the group. */
  async #partitionsOf(members: readonly GroupMember[]): Promise<TopicPartition[]> {
    if (members.length === 0) return [];
    const own = this.#settings.topics.names;
    const others = [...new Set(members.flatMap(({ topics }) => topics))].filter((topic) => !own.includes(topic));
    const layouts = await Promise.all([
      this.#cluster.layout(own),
      ...others.map((topic) => this.#cluster.layout([topic]).catch(() => [])),
    ]);
    return layouts.flat();
  }
}
