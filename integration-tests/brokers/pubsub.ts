import { randomUUID } from 'node:crypto';
import type { Message } from '@quittance/core';
import { EmulatorQueue } from '../pubsub/emulator.ts';
import { emulatorFront } from '../pubsub/emulator-front.ts';
import type { Address } from '../servers/definition.ts';
import type { BrokerFixture, Queue, Specs } from './fixture.ts';

interface Mode {
  readonly exactlyOnce: boolean;
  readonly ordered: boolean;
  readonly pull: 'unary' | 'streaming';
  /** Keeps acknowledged messages for a seek, which the emulator cannot do with ordering. */
  readonly rewinds?: boolean;
}

/** Unlike the service, the emulator orders the messages that have no key as if they shared one. */
function withKey(message: Message): Message {
  return { ...message, orderingKey: message.orderingKey ?? randomUUID() };
}

async function createQueue(server: Address, name: string, mode: Mode): Promise<Queue> {
  const { exactlyOnce, ordered, pull, rewinds } = mode;
  const queue = await new EmulatorQueue(server, name).create({
    enableExactlyOnceDelivery: exactlyOnce,
    enableMessageOrdering: ordered,
    retainAckedMessages: rewinds,
  });
  async function rewind(): Promise<void> {
    await queue.subscriber.seek({ subscription: queue.subscription, time: { seconds: 1 } });
  }
  const through = ({ host, port }: Address): Specs => {
    const access = { apiEndpoint: `${host}:${port}`, emulatorMode: true };
    // A contributor's own emulator would override the endpoint.
    const env = { PUBSUB_EMULATOR_HOST: '' };
    return {
      source: { adapter: 'pubsub', options: { ...access, subscription: queue.subscription, pull }, env },
      publisher: { adapter: 'pubsub', options: access, env },
    };
  };
  return {
    ...through(server),
    through,
    destination: queue.topic,
    send: (messages) => queue.send(ordered ? messages.map(withKey) : messages),
    backlog: () => queue.backlog(),
    ...(rewinds && { rewind }),
    remove: () => queue.remove(),
  };
}

function fixture(name: string, mode: Mode): BrokerFixture {
  return {
    name: `Pub/Sub ${name}`,
    server: 'pubsub',
    ...(mode.pull === 'streaming' && { front: emulatorFront }),
    createQueue: (address, queue) => createQueue(address, queue, mode),
    abilities: {
      lease: 'message',
      ackProves: mode.exactlyOnce ? 'confirmed' : 'accepted',
      ordered: mode.ordered,
      canReject: false,
      delaysRelease: true,
    },
    carries: ['binary-body', 'empty-body'],
    leaseMs: 2_000,
    oversizeBytes: 10_000_001,
    orderedAcrossWorkers: mode.ordered,
    freezeMs: 3_000,
  };
}

/** For the failure matrix. It is not in the list below, whose modes already cover its settings. */
export const rewindable = fixture('exactly-once', { exactlyOnce: true, ordered: false, pull: 'unary', rewinds: true });

export default [
  {
    ...fixture('at-least-once', { exactlyOnce: false, ordered: false, pull: 'unary' }),
    restart: 'loses-queues',
    faultRun: 'steady',
  },
  { ...fixture('exactly-once, ordered', { exactlyOnce: true, ordered: true, pull: 'unary' }), faultRun: 'steady' },
  fixture('exactly-once, streaming', { exactlyOnce: true, ordered: false, pull: 'streaming' }),
] satisfies BrokerFixture[];
