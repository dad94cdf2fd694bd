import {
  type BrokerFacts,
  checkCount,
  checkFlag,
  checkText,
  type Duration,
  type Inlet,
  invalidOption,
  messageOf,
  parseDuration,
  type ScopeLabel,
  type Source,
  type Subscription,
} from '@quittance/core';
import { dialectOf } from '../brokers/detect.ts';
import { type QueueFacts, unknownFacts } from '../brokers/dialect.ts';
import { type AmqpConnectionOptions, type Endpoint, parseEndpoint } from '../endpoint.ts';
import { amqpPublisher } from '../publish/publisher.ts';
import { Connection } from '../wire/connection.ts';
import { explain, Failure, NOT_FOUND } from '../wire/failure.ts';
import { CLIENT } from '../wire/rhea-internals.ts';
import { Link } from './link.ts';
import { AmqpSubscription } from './subscription.ts';
import { judge } from './weak-links.ts';

/** A queue and how to reach it. */
export interface AmqpSourceOptions extends AmqpConnectionOptions {
  /** The queue. On RabbitMQ a bare name means `/queues/NAME`, and never creates one. */
  readonly address: string;
  /**
   * The name that custody is kept under. Set it where workers reach one queue through different hosts. Without it, a
   * consumer keeps its custody as long as `url` still lists one of its earlier hosts.
   */
  readonly name?: string | undefined;
  /** The delivery after which the broker gives up on a message, where that cannot be read from the broker. */
  readonly deliveryLimit?: number | undefined;
  /**
   * Whether `group_id` is the ordering key, so that a group's messages are handled one at a time as they arrive.
   * Default: true.
   */
  readonly orderByGroup?: boolean | undefined;
  /** Service Bus only: the entity's lock duration, or anything shorter. Default: `'30s'`. */
  readonly lockDuration?: Duration | undefined;
}

const LOCK_RANGE = { minMs: 1_000, maxMs: 300_000 };

function presumedFacts(connection: Connection, why: string): QueueFacts {
  return { ...unknownFacts(why), presumedDeliveryLimit: dialectOf(connection).usualDeliveryLimit };
}

/** On a connection of its own, since a broker may end the one on which it refuses a request. */
async function readFacts(endpoint: Endpoint, address: string, signal?: AbortSignal): Promise<QueueFacts> {
  const connection = await Connection.open(endpoint, signal);
  const cancel = (): void => connection.life.end('the opening was cancelled');
  signal?.addEventListener('abort', cancel);
  try {
    return await dialectOf(connection).readFacts(connection, address);
  } catch (error) {
    if (!(error instanceof Failure) || error.message === NOT_FOUND) throw explain(error, connection.host, address);
    return presumedFacts(connection, `the broker did not tell (${error.message})`);
  } finally {
    signal?.removeEventListener('abort', cancel);
    await connection.close();
  }
}

function scopeOf(
  { dialect, connection, outcomes }: Link,
  facts: QueueFacts,
  queue: string,
  { lockMs, orderByGroup }: { lockMs: number; orderByGroup: boolean },
): ScopeLabel {
  const confirmed = outcomes.proves === 'confirmed';
  return {
    broker: `${dialect.name} ${connection.greeting.version}`.trim(),
    mode: confirmed ? 'settle mode second' : 'settle mode first',
    system: dialect.system,
    queue,
    client: CLIENT,
    lease: dialect.locks ? { kind: 'message', minMs: lockMs, maxMs: lockMs } : { kind: 'connection' },
    ackProves: outcomes.proves,
    redeliveredBy: confirmed
      ? 'a producer that sends it again'
      : 'a failure of the broker or the connection before the ack was stored',
    redeliveryHorizonMs: facts.retentionMs,
    ordered: orderByGroup && dialect.ordered && !facts.reorders,
    maxReleaseDelayMs: 0,
    canReject: facts.keepsRejected,
    deliveryLimit: facts.deliveryLimit ?? facts.presumedDeliveryLimit,
  };
}

/** One spelling for a queue that RabbitMQ takes in two. */
function queueName(address: string): string {
  try {
    return address.startsWith('/queues/') ? decodeURIComponent(address.slice('/queues/'.length)) : address;
  } catch {
    throw invalidOption(`address (${address}) has a broken percent-encoding. Give the queue's bare name.`);
  }
}

/** Whether `name` was made for this queue when hosts were added to the list, or taken from it. */
function sharesHost(name: string, { hosts }: Endpoint, queue: string): boolean {
  const [, labels = '', oldQueue] = /^amqp:(\S+) (.*)$/s.exec(name) ?? [];
  return oldQueue === queue && hosts.some(({ label }) => labels.split(',').includes(label));
}

/**
 * A queue on an AMQP 1.0 broker, as a consumer's `source`. It connects when the worker starts.
 *
 * Data sections are joined, and sequence sections become one JSON array. In a body that becomes JSON, 64-bit integers
 * keep every digit, timestamps become ISO 8601, UUIDs their usual text, and binary and decimals base64. A message is
 * handed over whole, still encoded and with no headers, if it is not valid AMQP, has a string that is not UTF-8, has a
 * map or a list as a key, or has over 65,536 more items than bytes. In headers, binary stays binary, null is left out,
 * maps and lists become JSON, and the rest becomes text.
 *
 * RabbitMQ's classic queues do not count deliveries, and RabbitMQ gives a backlog only while a queue has no consumer.
 * ActiveMQ Classic gives neither its backlog nor its dead-letter policy. Only Service Bus keeps the reason for a
 * rejection. There, a message that has waited five minutes for room in the worker is handed back.
 */
export function amqpSource(options: AmqpSourceOptions): Source {
  const endpoint = parseEndpoint('amqpSource', options, [
    'address',
    'name',
    'deliveryLimit',
    'lockDuration',
    'orderByGroup',
  ]);
  const address = checkText('address', options.address);
  const { name = `amqp:${endpoint.label} ${queueName(address)}`, deliveryLimit, lockDuration = '30s' } = options;
  if (deliveryLimit !== undefined) checkCount('deliveryLimit', deliveryLimit);
  const orderByGroup = checkFlag('orderByGroup', options.orderByGroup ?? true);
  const lockMs = parseDuration('lockDuration', lockDuration, LOCK_RANGE);

  return {
    name: checkText('name', name),
    ...(options.name === undefined && {
      formerNames: (known: readonly string[]) => known.filter((old) => sharesHost(old, endpoint, queueName(address))),
    }),
    async describe(): Promise<BrokerFacts> {
      const found = await readFacts(endpoint, address);
      const read = { ...found, deliveryLimit: deliveryLimit ?? found.deliveryLimit };
      const {
        keepsRejected: _keeps,
        presumedDeliveryLimit: _presumed,
        unfit: _unfit,
        reorders: _reorders,
        ...facts
      } = read;
      return { ...facts, weakLinks: [...judge(read)] };
    },
    async inlet(): Promise<Inlet> {
      const {
        address: _address,
        name: _name,
        deliveryLimit: _limit,
        lockDuration: _lock,
        orderByGroup: _order,
        ...access
      } = options;
      return { publisher: amqpPublisher(access), destinations: [address] };
    },
    async open(signal): Promise<Subscription> {
      const link = await Link.open({ endpoint, address, lockMs }, signal);
      const facts = await readFacts(endpoint, address, signal).catch((error) =>
        presumedFacts(link.connection, messageOf(error)),
      );
      if (signal.aborted || facts.unfit) await link.close();
      signal.throwIfAborted();
      if (facts.unfit) throw invalidOption(`address (${address}) ${facts.unfit}. Give a queue.`);

      const scope = scopeOf(
        link,
        { ...facts, deliveryLimit: deliveryLimit ?? facts.deliveryLimit },
        queueName(address),
        { lockMs, orderByGroup },
      );
      return new AmqpSubscription(link, scope, orderByGroup);
    },
  };
}
