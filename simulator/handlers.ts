import {
  type Absent,
  absent,
  type BatchMember,
  type Confirmed,
  confirmed,
  type ExternalContext,
  external,
  type Handler,
  type HandlerContext,
  notApplied,
  reproducible,
  type Statement,
  type TransactionalContext,
  transactional,
} from 'quittance';
import { z } from 'zod';
import { runtimeIn, type SimulatedProcess } from '../packages/testing/src/crash/simulated-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import { nameOf } from './facts.ts';
import { FLIGHT_MS, MEMORY_MS, type Provider } from './provider.ts';
import type { Order, Shape } from './scenario.ts';
import { CAP_MS, LEASE_MS, RETENTION_MS } from './timing.ts';

/** What the handlers of one process run on. */
export interface Setting {
  readonly host: SimulatedProcess;
  readonly clock: VirtualClock;
  readonly provider: Provider;
  /** Given where pruning is to leave a watermark. */
  readonly occurredAt: ((order: Order) => number) | undefined;
}

export function handlerOf(shape: Shape, setting: Setting): Handler {
  const { host, provider, occurredAt } = setting;
  const name = (order: Order): string => nameOf({ workflow: shape, key: order.id });
  const shared = {
    workflow: shape,
    schema: z.custom<Order>(),
    key: (order: Order): string => order.id,
    occurredAt,
    lease: { duration: LEASE_MS, cap: CAP_MS },
    retry: { attempts: 3, delay: 40 },
    retention: RETENTION_MS,
  };
  const insert = ({ id, amount }: Order, fence: number | undefined): Statement => ({
    text: 'insert into effects (workflow, key, amount, fence) values ($1, $2, $3, $4)',
    values: [shape, id, amount, fence],
  });
  const write = (order: Order, { tx, fence }: TransactionalContext): Promise<unknown> => tx.query(insert(order, fence));
  const record = (order: Order, _: unknown, context: TransactionalContext): Promise<unknown> => write(order, context);

  if (shape === 'transaction' || shape === 'outbox' || shape === 'publication') {
    return transactional({
      ...shared,
      ackAfter: shape === 'publication' ? 'publication' : 'commit',
      async run(order, context): Promise<void> {
        await dawdle(order, context, setting);
        await write(order, context);
        const { orderingKey } = context.delivery;
        if (shape !== 'transaction') await context.outbox.add('receipts', { body: name(order), orderingKey });
        if (fails(order, context)) throw new Error('The handler failed.');
      },
    });
  }
  if (shape === 'writes') {
    return transactional({
      ...shared,
      async writes(order, context): Promise<Statement[]> {
        await dawdle(order, context, setting);
        await context.outbox.add('receipts', { body: name(order), orderingKey: context.delivery.orderingKey });
        return [insert(order, context.fence), { text: 'select 1 / $1', values: [fails(order, context) ? 0 : 1] }];
      },
    });
  }
  if (shape === 'batch') {
    return transactional({
      ...shared,
      async runBatch(orders, { tx, members, signal, progress }): Promise<void> {
        for (const [index, order] of orders.entries()) {
          const { fence } = members[index] as BatchMember;
          await dawdle(order, { fence, signal, progress }, setting);
          await tx.query(insert(order, fence));
          if (fails(order, { fence })) throw new Error('The handler failed.');
        }
      },
    });
  }
  if (shape === 'reproducible') {
    return reproducible({
      ...shared,
      async run(order, context): Promise<string> {
        await dawdle(order, context, setting);
        return name(order);
      },
      validate: (order, _, context) => !fails(order, context),
      record,
    });
  }

  const deduplicated = shape.includes('window');
  return external({
    ...shared,
    async attempt(order, context) {
      if (fails(order, context)) return notApplied('The provider declined.', { retry: true });
      await provider.charge(host, name(order), { key: context.idempotencyKey, deduplicated });
      await dawdle(order, context, setting);
      return confirmed(name(order));
    },
    record,
    ...(deduplicated && { idempotencyWindow: MEMORY_MS - FLIGHT_MS }),
    ...(shape === 'lookup-and-absence' && { absentAfter: FLIGHT_MS }),
    ...(shape.includes('lookup') && {
      lookups: 2,
      lookup: async (order: Order, { idempotencyKey }: ExternalContext): Promise<Confirmed | Absent> =>
        (await provider.find(host, idempotencyKey)) ? confirmed(name(order)) : absent(),
    }),
  });
}

function fails({ quirk }: Order, { fence }: Pick<HandlerContext, 'fence'>): boolean {
  return quirk === 'always-fails' || (quirk === 'fails-once' && fence === 1);
}

async function dawdle(
  { quirk }: Order,
  context: Pick<HandlerContext, 'fence' | 'signal' | 'progress'>,
  { host, clock }: Setting,
): Promise<void> {
  const sleep = (ms: number): Promise<void> => new Promise((wake) => void runtimeIn(host, clock).after(ms, wake));
  if (quirk === 'slow') await sleep(LEASE_MS * 1.2);
  if (context.fence > 1) return;
  if (quirk === 'overstays-once') await sleep(CAP_MS * 1.3);
  // It keeps reporting progress, so only the cap can end it.
  while (quirk === 'hangs-once') {
    context.signal.throwIfAborted();
    context.progress();
    await sleep(LEASE_MS / 3);
  }
}
