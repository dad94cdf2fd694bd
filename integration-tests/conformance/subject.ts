import { randomUUID } from 'node:crypto';
import type { ConformanceQueue, ConformanceSubject, LinkedQueue, RestartableQueue } from 'quittance/testing';
import { inject } from 'vitest';
import type { BrokerFixture, Queue, Specs } from '../brokers/fixture.ts';
import { publisherOf, sourceOf } from '../brokers/spec.ts';
import { FaultProxy } from '../faults/fault-proxy.ts';
import { Fleet } from '../servers/fleet.ts';
import { freePort } from '../servers/free-port.ts';
import { server } from '../servers/index.ts';

const newName = (): string => `check-${randomUUID()}`;

async function adapt(queue: Queue, specs: Specs = queue): Promise<ConformanceQueue> {
  return {
    source: await sourceOf(specs.source),
    publisher: await publisherOf(specs.publisher),
    destination: queue.destination,
    send: (messages) => queue.send(messages),
    backlog: () => queue.backlog(),
    deadLetters: queue.deadLetters?.bind(queue),
    remove: () => queue.remove(),
  };
}

async function linkedQueue(fixture: BrokerFixture): Promise<LinkedQueue> {
  const address = await server(fixture.server);
  const queue = await fixture.createQueue(address, newName());
  const front = await fixture.front?.(address);
  const link = new FaultProxy(front ?? address, await freePort());
  await link.heal();
  async function remove(): Promise<void> {
    await link.refuse();
    front?.close();
    await queue.remove();
  }
  return { ...(await adapt(queue, queue.through(link))), link, remove };
}

async function restartableQueue(fixture: BrokerFixture): Promise<RestartableQueue> {
  const instance = await new Fleet(inject('fleetDirectory')).private(fixture.server);
  const name = newName();
  const queue = await fixture.createQueue(instance, name);
  const made = [queue];
  return {
    ...(await adapt(queue)),
    async restart(): Promise<void> {
      await instance.restart();
      if (fixture.restart === 'loses-queues') made.push(await fixture.createQueue(instance, name));
    },
    async remove(): Promise<void> {
      // Only the first can find the queue. The rest are called for their clients' sake.
      await Promise.allSettled(made.map((each) => each.remove()));
      await instance.remove();
    },
  };
}

/** Its queues clean up after themselves, since vitest's hooks cannot tell concurrent tests apart. */
export function subjectOf(fixture: BrokerFixture): ConformanceSubject {
  const { abilities, carries, leaseMs, oversizeBytes, quirks, restart } = fixture;
  return {
    abilities,
    carries,
    leaseMs,
    oversizeBytes,
    quirks,
    publishes: true,
    createQueue: async () => adapt(await fixture.createQueue(await server(fixture.server), newName())),
    createLinkedQueue: () => linkedQueue(fixture),
    restart: restart && { keepsMessages: restart === 'keeps-messages', createQueue: () => restartableQueue(fixture) },
  };
}
