import { randomUUID } from 'node:crypto';
import type { Delivery, Settlement, Subscription } from '@quittance/core';
import { type AmqpSourceOptions, amqpSource } from 'quittance/amqp';
import type { Message } from 'rhea';
import { onTestFinished } from 'vitest';
import { activemqAdmin, artemisAdmin, rabbitmqAdmin } from '../brokers/amqp-admin.ts';
import { type Address, server } from '../servers/index.ts';

const admins = { rabbitmq: rabbitmqAdmin, artemis: artemisAdmin, activemq: activemqAdmin };

export const brokers = ['rabbitmq', 'artemis', 'activemq'] as const;
export const never: AbortSignal = new AbortController().signal;

export interface TestQueue {
  readonly server: Address;
  readonly options: AmqpSourceOptions;
  send(messages: ReadonlyArray<Message | Buffer>): Promise<void>;
  backlog(): Promise<number>;
  deadLetters(): Promise<number>;
  open(options?: Partial<AmqpSourceOptions>): Promise<Subscription>;
}

/** A queue that lasts as long as the current test. `settings` are the broker's own. */
export async function freshQueue(
  broker: keyof typeof admins,
  { deadLetters = true, settings = {}, name = `queue-${randomUUID()}` } = {},
): Promise<TestQueue> {
  const address = await server(broker);
  const admin = admins[broker](address, settings);
  await admin.create(name, deadLetters ? `${name}-dead` : undefined);
  onTestFinished(async () => {
    await admin.remove(name);
    if (deadLetters) await admin.remove(`${name}-dead`);
  });
  const options = { url: address.url, address: name };
  return {
    server: address,
    options,
    send: (messages) => admin.send(name, messages),
    backlog: () => admin.count(name),
    deadLetters: () => admin.count(`${name}-dead`),
    async open(others): Promise<Subscription> {
      const subscription = await amqpSource({ ...options, ...others }).open(never, { leaseMs: 30_000 });
      onTestFinished(() => subscription.close());
      return subscription;
    },
  };
}

export function numbered(count: number): Message[] {
  return Array.from({ length: count }, (_, index) => ({ body: String(index) }));
}

export function textOf({ body }: Delivery): string {
  return Buffer.from(body ?? []).toString();
}

export function ack(delivery: Delivery): Settlement {
  return { action: 'ack', delivery };
}

/** Fails when a whole receive brings nothing. */
export async function take(subscription: Subscription, count: number): Promise<Delivery[]> {
  const taken: Delivery[] = [];
  while (taken.length < count) {
    const more = await subscription.receive(count - taken.length, never);
    if (more.length === 0) throw new Error(`The flow stopped after ${taken.length} of ${count} deliveries.`);
    taken.push(...more);
  }
  return taken;
}
