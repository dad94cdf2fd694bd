import type { Header } from '@quittance/core';

export interface BrokerAddress {
  readonly host: string;
  readonly port: number;
}

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

/** `offset` is the next record to read. */
export interface Position extends TopicPartition {
  readonly offset: bigint;
}

export interface PartitionLayout extends TopicPartition {
  /** Absent during an election. */
  readonly leader: BrokerAddress | undefined;
  readonly replicas: number;
}

/** A member in one generation. The coordinator refuses a heartbeat or a commit from any other. */
export interface MemberGeneration {
  readonly groupId: string;
  readonly memberId: string;
  readonly groupGenerationId: number;
}

export interface JoinRequest {
  readonly groupId: string;
  /** Empty for a new member. */
  readonly memberId: string;
  readonly topics: readonly string[];
  readonly sessionMs: number;
  readonly rebalanceMs: number;
}

export interface GroupMember {
  readonly memberId: string;
  readonly topics: readonly string[];
}

export interface Joined {
  readonly generation: MemberGeneration;
  /** Empty for all but the group's leader. */
  readonly members: readonly GroupMember[];
}

export interface FetchRequest {
  readonly from: readonly (Position & { readonly maxBytes: number })[];
  readonly waitMs: number;
}

/** A Fetch's reply, undecoded. Its version is from 4 to 11. */
export interface FetchReply {
  readonly version: number;
  readonly bytes: Buffer;
}

/** `stable-end` is where a read-committed reader stops. A date asks for the first record of that time or later. */
export type OffsetQuery = 'start' | 'end' | 'stable-end' | Date;

export interface OutgoingRecord {
  readonly key: Uint8Array | null;
  readonly body: Uint8Array | null;
  readonly headers: readonly Header[];
}

/**
 * Kafka's requests to one broker: all that a client library has to provide. Each call sends its request once, and
 * rejects with a `KafkaFailure`. The broker answers in order, so a call that waits holds up those behind it.
 */
export interface Connection {
  /** False once any of its sockets has closed. */
  readonly healthy: boolean;
  /** For how much longer the broker reads nothing from it, because a reply said that a quota was exceeded. */
  readonly throttledMs: number;
  /** Whether the broker predates KIP-219, and enforces a quota by holding a reply back. Known once connected. */
  readonly delaysReplies: boolean;
  /** Does nothing once connected. Rejects if the broker is older than Kafka 0.11. */
  connect(): Promise<void>;
  /** The name of every topic that this client may see. */
  topics(): Promise<string[]>;
  /** Rejects if a topic is missing, and never creates one. */
  layout(topics: readonly string[]): Promise<{ brokers: BrokerAddress[]; partitions: PartitionLayout[] }>;
  topicSettings(topic: string, names: readonly string[]): Promise<Map<string, string>>;
  findCoordinator(groupId: string): Promise<BrokerAddress>;
  join(request: JoinRequest): Promise<Joined>;
  sync(generation: MemberGeneration, plan: ReadonlyMap<string, readonly TopicPartition[]>): Promise<TopicPartition[]>;
  heartbeat(generation: MemberGeneration): Promise<void>;
  leave(groupId: string, memberId: string): Promise<void>;
  /** Leaves out the partitions that have no commit. */
  committed(groupId: string, partitions: readonly TopicPartition[]): Promise<Position[]>;
  commit(generation: MemberGeneration, positions: readonly Position[]): Promise<void>;
  /** Leaves out the partitions that have no such offset. */
  listOffsets(query: OffsetQuery, partitions: readonly TopicPartition[]): Promise<Position[]>;
  /** Reads only what is committed. */
  fetch(request: FetchRequest): Promise<FetchReply>;
  /** Writes all of the records or none, on every in-sync replica, and gives the offset of the first. */
  produce(target: TopicPartition, records: readonly OutgoingRecord[]): Promise<bigint>;
  /** Drops its sockets at once. */
  destroy(): void;
}

export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}:${partition}`;
}
