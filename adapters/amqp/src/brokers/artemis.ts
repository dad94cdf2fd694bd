import type { Connection } from '../wire/connection.ts';
import { Failure, NOT_FOUND } from '../wire/failure.ts';
import { Requests } from '../wire/requests.ts';
import { Session } from '../wire/session.ts';
import { type Dialect, generic, type QueueFacts, settingsOf, TOPIC, unknownFacts } from './dialect.ts';

/** Calls an operation of a management resource, such as `broker` or `queue.NAME`. */
export type Management = <Result>(resource: string, operation: string, ...values: unknown[]) => Promise<Result>;

export async function openManagement(connection: Connection): Promise<Management> {
  const session = new Session(connection);
  const sender = await session.sender({ target: 'activemq.management' });
  const receiver = await session.receiver({ source: { address: '', dynamic: true } });
  const requests = new Requests(session, sender, receiver, receiver.source.address);
  sender.on('rejected', () => session.life.end('the user lacks the manage permission'));

  return async (resource, operation, ...values) => {
    const { application_properties: verdict, body } = await requests.ask({
      application_properties: { _AMQ_ResourceName: resource, _AMQ_OperationName: operation },
      body: JSON.stringify(values),
    });
    if (verdict?._AMQ_OperationSucceeded) return JSON.parse(body)?.[0];
    throw new Failure(/Cannot find resource/.test(String(body)) ? NOT_FOUND : `${operation} was refused`);
  };
}

async function queuesOf(call: Management, address: string): Promise<string[]> {
  try {
    return await call<string[]>(`address.${address}`, 'getQueueNames');
  } catch (error) {
    if (error instanceof Failure && error.message === NOT_FOUND) return [];
    throw error;
  }
}

async function readFacts(connection: Connection, given: string): Promise<QueueFacts> {
  const [address = given, named] = given.split('::');
  if (named === undefined && connection.endpoint.capabilities?.includes('topic')) {
    return { ...unknownFacts('it is not a queue'), unfit: TOPIC };
  }
  const call = await openManagement(connection);
  const queues = await queuesOf(call, address);
  const queue = named ?? (queues.includes(address) ? address : queues[0]);
  if (queue === undefined) throw new Failure(NOT_FOUND);

  const backlog = await call<number>(`queue.${queue}`, 'getMessageCount');
  const settings = JSON.parse(await call<string>('broker', 'getAddressSettingsAsJSON', address));
  const { deadLetterAddress, autoCreateDeadLetterResources, maxDeliveryAttempts } = settings;
  const deadLetterTarget: string | null = deadLetterAddress || null;
  return {
    backlog,
    deadLetterTarget,
    deliveryLimit: maxDeliveryAttempts > 0 ? maxDeliveryAttempts : undefined,
    // A dead-letter address with no queue bound to it discards what it is sent.
    keepsRejected:
      deadLetterTarget !== null &&
      (autoCreateDeadLetterResources === true || (await queuesOf(call, deadLetterTarget)).length > 0),
    settings: settingsOf(settings),
    unknown: [
      'retentionMs: each message carries its own expiry',
      ...(maxDeliveryAttempts === undefined ? ['deliveryLimit: the address settings do not give it'] : []),
    ],
  };
}

/**
 * Without the `queue` capability Artemis may take an address for a topic, and drop what is sent while nobody listens.
 */
export const artemis: Dialect = {
  ...generic,
  name: 'ActiveMQ Artemis',
  system: 'activemq',
  capabilities: ['queue'],
  ordered: true,
  usualDeliveryLimit: 10,
  readFacts,
};
