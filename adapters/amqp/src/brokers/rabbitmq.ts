import { invalidOption } from '@quittance/core';
import type { Connection } from '../wire/connection.ts';
import { Failure, NOT_FOUND } from '../wire/failure.ts';
import { Requests } from '../wire/requests.ts';
import { freeLinkName } from '../wire/rhea-internals.ts';
import { Session } from '../wire/session.ts';
import { type Dialect, generic, type QueueFacts, settingsOf } from './dialect.ts';

const FORMS = {
  source: { pattern: /^\/queues\/[^/]+$/, advice: "a queue's name or /queues/NAME" },
  target: {
    pattern: /^\/queues\/[^/]+$|^\/exchanges\/[^/]+(\/[^/]*)?$/,
    advice: "a queue's name, /queues/NAME, /exchanges/NAME or /exchanges/NAME/KEY",
  },
};

/** A quorum queue allows 20 returns unless it is told otherwise. */
const QUORUM_DELIVERY_LIMIT = 21;

/** RabbitMQ reads any other form by its old syntax, which creates a queue that is not durable. */
function address(given: string, role: 'source' | 'target'): string {
  if (!given.startsWith('/')) return `/queues/${encodeURIComponent(given)}`;
  const { pattern, advice } = FORMS[role];
  if (pattern.test(given)) return given;
  throw invalidOption(`address (${given}) cannot be used on RabbitMQ. Give ${advice}, with each part percent-encoded.`);
}

export async function openManagement(connection: Connection): Promise<Requests> {
  const session = new Session(connection);
  const node = { address: '/management' };
  const pair = { name: 'management', source: node, target: node, snd_settle_mode: 1, rcv_settle_mode: 0 } as const;
  const sender = await session.sender({ ...pair, properties: { paired: true } });
  freeLinkName(sender);
  const receiver = await session.receiver({ ...pair, properties: { paired: true } });
  return new Requests(session, sender, receiver, '$me');
}

async function readFacts(connection: Connection, given: string): Promise<QueueFacts> {
  const to = address(given, 'source');
  const management = await openManagement(connection);
  const get = (path: string): ReturnType<Requests['ask']> => management.ask({ subject: 'GET', to: path, body: null });
  const { subject: status, body } = await get(to);
  if (status !== '200') throw new Failure(status === '404' ? NOT_FOUND : `status ${Number(status)}`);

  const {
    'x-delivery-limit': returns,
    'x-dead-letter-exchange': exchange,
    'x-dead-letter-routing-key': routingKey,
    'x-message-ttl': ttl,
    'x-max-priority': priorities,
  } = body.arguments ?? {};
  const read = {
    retentionMs: typeof ttl === 'number' ? ttl : undefined,
    deliveryLimit: typeof returns === 'number' && returns >= 0 ? returns + 1 : undefined,
    deadLetterTarget: typeof exchange === 'string' ? exchange || 'amq.default' : undefined,
  };
  const consumed = body.consumer_count > 0;
  const unknown = Object.entries(read).flatMap(([name, value]) =>
    value === undefined ? [`${name}: the queue's arguments do not set it, and policies cannot be read`] : [],
  );
  // The default exchange leads to the queue that the key names. The bindings of any other cannot be listed.
  const direct = exchange === '' && typeof routingKey === 'string';
  const leadsNowhere = direct && (await get(`/queues/${encodeURIComponent(routingKey)}`)).subject === '404';
  if (typeof exchange === 'string' && !direct)
    unknown.push('whether a queue is bound to the dead-letter exchange: AMQP cannot ask');
  if (consumed) unknown.push('backlog: message_count leaves out the messages that consumers hold');
  return {
    ...read,
    backlog: consumed ? undefined : body.message_count,
    keepsRejected: read.deadLetterTarget !== undefined && !leadsNowhere,
    presumedDeliveryLimit: body.type === 'quorum' && returns === undefined ? QUORUM_DELIVERY_LIMIT : undefined,
    reorders: priorities > 0,
    unfit: body.type === 'stream' ? 'is a stream, which keeps no acks and starts each link at its end' : undefined,
    settings: settingsOf({ ...body.arguments, ...body, durable: Boolean(body.durable) }),
    unknown,
  };
}

export const rabbitmq: Dialect = {
  ...generic,
  name: 'RabbitMQ',
  system: 'rabbitmq',
  repliesInModeFirst: true,
  ordered: true,
  // A quorum queue with no delivery limit would put a `released` message behind all that wait.
  release: 'modified',
  usualDeliveryLimit: QUORUM_DELIVERY_LIMIT,
  address,
  readFacts,
};
