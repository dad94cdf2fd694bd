import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import rhea, { type Message } from 'rhea';
import { type Management, openManagement as manageArtemis } from '../../adapters/amqp/src/brokers/artemis.ts';
import { openManagement as manageRabbitmq } from '../../adapters/amqp/src/brokers/rabbitmq.ts';
import { parseEndpoint } from '../../adapters/amqp/src/endpoint.ts';
import { Connection } from '../../adapters/amqp/src/wire/connection.ts';
import { Session } from '../../adapters/amqp/src/wire/session.ts';
import type { Address } from '../servers/definition.ts';

const METRICS_AGE_MS = 250;

/** Makes, counts and deletes queues in-band. Each call has a connection of its own, so it works after a restart. */
export interface Admin {
  /** With `deadLetters`, that queue is made too, and takes what this one rejects. */
  create(queue: string, deadLetters?: string): Promise<void>;
  /** Messages that wait or are held. */
  count(queue: string): Promise<number>;
  remove(queue: string): Promise<void>;
  /** Bytes are sent as they are, as a message that is already encoded. */
  send(queue: string, messages: ReadonlyArray<Message | Buffer>): Promise<void>;
}

async function connected<Result>({ url }: Address, use: (connection: Connection) => Promise<Result>): Promise<Result> {
  const connection = await Connection.open(parseEndpoint('admin', { url }, []));
  return use(connection).finally(() => connection.close());
}

function send(server: Address, address: string, messages: ReadonlyArray<Message | Buffer>): Promise<void> {
  return connected(server, async (connection) => {
    const session = new Session(connection);
    const sender = await session.sender({ target: { address, capabilities: ['queue'] } });
    let accepted = 0;
    sender.on('accepted', () => {
      accepted++;
      session.life.changed();
    });
    for (const [index, message] of messages.entries()) {
      sender.send(Buffer.isBuffer(message) ? message : rhea.message.encode(message), undefined, 0);
      const sent = index + 1;
      if (sent % 1_000 !== 0 && sent < messages.length) continue;
      if (!(await session.life.until(() => accepted === sent, 60_000))) {
        throw new Error(`The broker accepted ${accepted} of ${sent} messages.`, { cause: session.life.failure });
      }
    }
  });
}

/** One request to RabbitMQ's management node. */
function askRabbitmq(server: Address, verb: string, to: string, body: unknown = null): Promise<Message> {
  return connected(server, async (connection) => {
    const reply = await (await manageRabbitmq(connection)).ask({ subject: verb, to, body }, 60_000);
    if (!reply.subject?.startsWith('2')) throw new Error(`${verb} ${to} gave ${reply.subject}: ${reply.body}`);
    return reply;
  });
}

/** Over AMQP, RabbitMQ counts only the messages that wait. Its metrics add the held ones, a moment late. */
async function measuredLength(server: Address, queue: string): Promise<number> {
  const clusterName = await connected(server, async (connection) => String(connection.rhea.properties?.cluster_name));
  const port = /^metrics-(\d+)$/.exec(clusterName)?.[1];
  if (!port) throw new Error(`RabbitMQ's cluster_name is ${clusterName}. The tests need it to be metrics-PORT.`);
  const reply = await fetch(`http://${server.host}:${port}/metrics/detailed?family=queue_coarse_metrics`);
  const prefix = `rabbitmq_detailed_queue_messages{vhost="/",queue="${queue}"} `;
  const line = (await reply.text()).split('\n').find((each) => each.startsWith(prefix));
  // A queue that has not been measured yet is not known to be empty.
  return line ? Number(line.slice(prefix.length)) : 1;
}

export function rabbitmqAdmin(server: Address, queueArguments: object = {}): Admin {
  const path = (queue: string): string => `/queues/${encodeURIComponent(queue)}`;
  const declare = (queue: string, all: object): Promise<Message> =>
    askRabbitmq(server, 'PUT', path(queue), { durable: true, arguments: all });
  return {
    async create(queue, deadLetters): Promise<void> {
      if (deadLetters) await declare(deadLetters, {});
      const routing = deadLetters && { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': deadLetters };
      await declare(queue, { 'x-queue-type': 'quorum', ...routing, ...queueArguments });
    },
    async count(queue): Promise<number> {
      const read = async (): Promise<number> => {
        const { message_count, consumer_count } = (await askRabbitmq(server, 'GET', path(queue))).body;
        return message_count > 0 || consumer_count === 0 ? message_count : measuredLength(server, queue);
      };
      return (await read()) || sleep(2 * METRICS_AGE_MS).then(read);
    },
    remove: async (queue) => void (await askRabbitmq(server, 'DELETE', path(queue))),
    send: (queue, messages) => send(server, path(queue), messages),
  };
}

export function artemisCall<Result>(server: Address, ...request: Parameters<Management>): Promise<Result> {
  return connected(server, async (connection) => (await manageArtemis(connection))<Result>(...request));
}

export function artemisAdmin(server: Address, addressSettings: object = {}): Admin {
  const call: Management = (...request) => artemisCall(server, ...request);
  const declare = (name: string): Promise<unknown> => {
    const queue = { name, address: name, 'routing-type': 'ANYCAST', durable: true, 'auto-create-address': true };
    return call('broker', 'createQueue', JSON.stringify(queue));
  };
  return {
    async create(queue, deadLetters): Promise<void> {
      if (deadLetters) await declare(deadLetters);
      const settings = { deadLetterAddress: deadLetters ?? 'nowhere', ...addressSettings };
      await call('broker', 'addAddressSettings', queue, JSON.stringify(settings));
      await declare(queue);
    },
    count: (queue) => call(`queue.${queue}`, 'getMessageCount'),
    remove: (queue) => call('broker', 'destroyQueue', queue, true, true),
    send: (queue, messages) => send(server, queue, messages),
  };
}

/** ActiveMQ Classic creates a queue at its first use, and has no way to delete one over AMQP. */
export function activemqAdmin(server: Address): Admin {
  return {
    create: (queue) => send(server, queue, []),
    count: (queue) =>
      connected(server, async (connection) => {
        const session = new Session(connection);
        const sender = await session.sender({ target: `ActiveMQ.Statistics.Destination.${queue}` });
        const receiver = await session.receiver({ source: { address: '', dynamic: true } });
        const reply = once(receiver, 'message', { signal: session.life.signal });
        receiver.add_credit(1);
        sender.send({ reply_to: receiver.source.address, body: null });
        return (await reply)[0].message.body.size;
      }),
    remove: () => Promise.resolve(),
    send: (queue, messages) => send(server, queue, messages),
  };
}
