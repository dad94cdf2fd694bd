import type { Message } from '@quittance/core';
import rhea, { type Message as AmqpMessage } from 'rhea';
import type { Address } from '../servers/definition.ts';
import { type Admin, activemqAdmin, artemisAdmin, rabbitmqAdmin } from './amqp-admin.ts';
import type { BrokerFixture, Queue, Specs } from './fixture.ts';

const idleMs = 3_000;

function amqpMessage({ body, headers, orderingKey }: Message): AmqpMessage {
  const properties = headers.map(([name, value]) => [name, typeof value === 'string' ? value : Buffer.from(value)]);
  return {
    durable: true,
    group_id: orderingKey,
    application_properties: Object.fromEntries(properties),
    body: body && rhea.message.data_section(Buffer.from(body)),
  };
}

async function createQueue(admin: Admin, server: Address, name: string): Promise<Queue> {
  const deadLetters = `${name}-dead`;
  await admin.create(name, deadLetters);
  const through = ({ url }: Address): Specs => ({
    source: { adapter: 'amqp', options: { url, address: name, name, idle_time_out: idleMs } },
    publisher: { adapter: 'amqp', options: { url, idle_time_out: idleMs } },
  });
  return {
    ...through(server),
    through,
    destination: name,
    send: (messages) => admin.send(name, messages.map(amqpMessage)),
    backlog: () => admin.count(name),
    deadLetters: () => admin.count(deadLetters),
    async remove(): Promise<void> {
      await admin.remove(name);
      await admin.remove(deadLetters);
    },
  };
}

const shared = {
  carries: ['binary-body', 'empty-body', 'no-body', 'binary-header'],
  leaseMs: idleMs,
  restart: 'keeps-messages',
  // The servers are set to give up a silent connection after about six seconds, and not the usual sixty.
  freezeMs: 12_000,
} as const;
const abilities = { lease: 'connection', ordered: true, canReject: true, delaysRelease: false } as const;

export default [
  {
    ...shared,
    name: 'RabbitMQ',
    server: 'rabbitmq',
    createQueue: (server: Address, name: string): Promise<Queue> => createQueue(rabbitmqAdmin(server), server, name),
    abilities: { ...abilities, ackProves: 'accepted' },
    faultRun: 'steady',
    oversizeBytes: 16 * 1024 * 1024 + 1,
    orderedAcrossWorkers: false,
  },
  {
    ...shared,
    name: 'Artemis',
    server: 'artemis',
    createQueue: (server: Address, name: string): Promise<Queue> => createQueue(artemisAdmin(server), server, name),
    abilities: { ...abilities, ackProves: 'sent' },
    faultRun: 'steady',
    orderedAcrossWorkers: true,
  },
  {
    ...shared,
    name: 'ActiveMQ Classic',
    server: 'activemq',
    createQueue: (server: Address, name: string): Promise<Queue> => createQueue(activemqAdmin(server), server, name),
    abilities: { ...abilities, ackProves: 'sent', ordered: false, canReject: false },
    orderedAcrossWorkers: false,
  },
] satisfies BrokerFixture[];
