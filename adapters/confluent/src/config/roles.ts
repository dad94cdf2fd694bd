// The whole configuration of each kind of client: our defaults, then the user's properties, then what may not change.
import type { Access } from './options.ts';
import type { Properties } from './pass-through.ts';

/** How long a request, or the delivery of a record, may take. */
export const CALL_DEADLINE_MS = 8_000;
/** A rebalance is heard of at the next heartbeat, and the partitions that move wait for that. */
const LONGEST_HEARTBEAT_MS = 1_000;
const MIB = 1024 * 1024;

const DEFAULTS = {
  'enable.metrics.push': false,
  'socket.timeout.ms': CALL_DEADLINE_MS,
  'socket.connection.setup.timeout.ms': CALL_DEADLINE_MS,
  'reconnect.backoff.max.ms': 1_000,
  'topic.metadata.refresh.interval.ms': 30_000,
};

const CONSUMER_RULES = {
  'allow.auto.create.topics': false,
  'auto.offset.reset': 'earliest',
  'enable.auto.commit': false,
  'enable.auto.offset.store': false,
  // Lets the commit pass a transaction's marker at the end of the log.
  'enable.partition.eof': true,
  'isolation.level': 'read_committed',
};

/** Whether the group uses the protocol of KIP-848, under which the broker sets the session and assigns partitions. */
export function usesConsumerProtocol({ properties }: Access): boolean {
  return String(properties['group.protocol']).toLowerCase() === 'consumer';
}

export function memberConfig(access: Access, groupId: string, sessionMs: number): Properties {
  const classic = {
    'group.protocol': 'classic',
    'partition.assignment.strategy': 'cooperative-sticky',
    'session.timeout.ms': Math.round(sessionMs),
    'heartbeat.interval.ms': Math.round(Math.min(sessionMs / 6, LONGEST_HEARTBEAT_MS)),
  };
  return {
    ...DEFAULTS,
    ...(!usesConsumerProtocol(access) && classic),
    // The driver polls whatever the handlers do, so only a blocked event loop reaches this.
    'max.poll.interval.ms': Math.round(Math.max(sessionMs, 60_000)),
    'topic.metadata.refresh.interval.ms': Math.round(Math.min(sessionMs, 30_000)),
    // A partition that is resumed waits for the fetch in flight.
    'fetch.wait.max.ms': 100,
    // What librdkafka has fetched ahead is thrown away at a pause, and is outside `runAhead`.
    'queued.min.messages': 10_000,
    'queued.max.messages.kbytes': (16 * MIB) / 1024,
    'fetch.queue.backoff.ms': 10,
    ...access.properties,
    ...CONSUMER_RULES,
    'group.id': groupId,
  };
}

/** For a client that reads and sets the group's offsets, and never joins it. */
export function observerConfig({ properties }: Access, groupId: string): Properties {
  return {
    ...DEFAULTS,
    ...Object.fromEntries(Object.entries(properties).filter(([name]) => !name.startsWith('group.'))),
    ...CONSUMER_RULES,
    'group.protocol': 'classic',
    'group.id': groupId,
    // A commit waits this long for a coordinator.
    'session.timeout.ms': CALL_DEADLINE_MS,
  };
}

export function producerConfig({ properties }: Access): Properties {
  return {
    ...DEFAULTS,
    'enable.idempotence': true,
    // Each record of a key waits for the one before, and so for this.
    ...(!('queue.buffering.max.ms' in properties) && { 'linger.ms': 1 }),
    // The topic's own limit decides, up to the largest request that a broker takes by default.
    'message.max.bytes': 100 * MIB,
    'batch.size': MIB / 2,
    ...properties,
    acks: 'all',
    'allow.auto.create.topics': false,
    'message.timeout.ms': CALL_DEADLINE_MS,
    partitioner: 'murmur2_random',
  };
}
