import { type Plan, POOL_SIZE } from '../../plan.ts';
import type { Meter } from '../meter.ts';
import { Supply } from '../supply.ts';
import { type Client, type Handle, metered } from './client.ts';

const CLIENTS: Record<string, () => Promise<{ consume: Client<never> }>> = {
  amqp: () => import('./rhea.ts'),
  kafka: () => import('./kafkajs.ts'),
  pubsub: () => import('./pubsub.ts'),
  sqs: () => import('./sqs-consumer.ts'),
};

/** Gives a peer the plan's messages. With no broker, `lanes` of them are under way at a time. */
export async function feed(plan: Plan, meter: Meter, handle: Handle, lanes: number = POOL_SIZE): Promise<void> {
  const onMessage = metered(handle, meter);
  if (plan.source) {
    const client = await CLIENTS[plan.source.adapter]?.();
    if (!client) throw new Error(`The benchmark has no client for ${plan.source.adapter}.`);
    return client.consume(plan.source.options as never, onMessage);
  }
  const supply = new Supply(plan, meter);
  const lane = async (): Promise<void> => {
    for (let [body] = await supply.next(1); body && !meter.over; [body] = await supply.next(1)) await onMessage(body);
  };
  await Promise.all(Array.from({ length: plan.load.kind === 'one-by-one' ? 1 : lanes }, lane));
}
