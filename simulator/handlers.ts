import type {
  Absent,
  BatchMember,
  Confirmed,
  ExternalContext,
  Handler,
  HandlerContext,
  Statement,
  TransactionalContext,
} from 'quittance';
import { z } from 'zod';
import { runtimeIn, type SimulatedProcess } from '../packages/testing/src/crash/simulated-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Facts } from './facts.ts';
import type { Library } from './library.ts';
import { FLIGHT_MS, MEMORY_MS, type Provider } from './provider.ts';
import { factOf, type HandlerSpec, nameOf, operationOf } from './releases.ts';
import type { Order } from './scenario.ts';
import { ATTEMPTS, CAP_MS, LEASE_MS, RETENTION_MS } from './timing.ts';

/** What the handlers of one process run on. */
export interface HandlerParts {
  readonly core: Library['core'];
  readonly process: string;
  readonly host: SimulatedProcess;
  readonly facts: Facts;
  readonly clock: VirtualClock;
  readonly provider: Provider;
  /** Given where pruning is to leave a watermark. */
  readonly occurredAt: ((order: Order) => number) | undefined;
  note(line: string): void;
}

export function handlerOf(spec: HandlerSpec, parts: HandlerParts): Handler {
  const { process, host, facts, provider, occurredAt } = parts;
  const { transactional, reproducible, external, confirmed, absent, notApplied } = parts.core;
  const { type, workflow, tenant, versions } = spec;
  const [version, ...previous] = versions;
  const fact = (order: Order): string => factOf(spec.step, order.id);
  const name = (order: Order): string => nameOf(operationOf(spec, order.id));
  const shared = {
    workflow,
    tenant,
    schema: z.custom<Order>(),
    key: (order: Order): string => operationOf(spec, order.id).key,
    fingerprint: { ...fingerprintOf(version), previous: previous.map(fingerprintOf) },
    occurredAt,
    lease: { duration: LEASE_MS, cap: CAP_MS },
    retry: { attempts: ATTEMPTS, delay: 40 },
    retention: RETENTION_MS,
  };
  const insert = (order: Order, { fence, delivery }: Pick<HandlerContext, 'fence' | 'delivery'>): Statement => ({
    text: 'insert into quittance.effects (fact, name, type, message_id, amount, fence) values ($1, $2, $3, $4, $5, $6)',
    values: [fact(order), name(order), type, delivery.id, order.amount, fence],
  });
  const write = (order: Order, context: TransactionalContext): Promise<unknown> =>
    context.tx.query(insert(order, context));
  const record = (order: Order, _: unknown, context: TransactionalContext): Promise<unknown> => write(order, context);

  if (type === 'transaction' || type === 'outbox' || type === 'publication') {
    return transactional({
      ...shared,
      ackAfter: type === 'publication' ? 'publication' : 'commit',
      async run(order, context): Promise<void> {
        await spendTime(order, context, parts);
        await write(order, context);
        const { orderingKey } = context.delivery;
        if (type !== 'transaction') await context.outbox.add('receipts', { body: fact(order), orderingKey });
        if (fails(order, context)) throw new Error('The handler failed.');
      },
    });
  }
  if (type === 'writes') {
    return transactional({
      ...shared,
      async writes(order, context): Promise<Statement[]> {
        await spendTime(order, context, parts);
        await context.outbox.add('receipts', { body: fact(order), orderingKey: context.delivery.orderingKey });
        return [insert(order, context), { text: 'select 1 / $1', values: [fails(order, context) ? 0 : 1] }];
      },
    });
  }
  if (type === 'batch') {
    return transactional({
      ...shared,
      async runBatch(orders, { tx, members, signal, progress }): Promise<void> {
        for (const [index, order] of orders.entries()) {
          const { fence, delivery } = members[index] as BatchMember;
          await spendTime(order, { fence, signal, progress }, parts);
          await tx.query(insert(order, { fence, delivery }));
          if (fails(order, { fence })) throw new Error('The handler failed.');
        }
      },
    });
  }
  if (type === 'reproducible') {
    return reproducible({
      ...shared,
      async run(order, context): Promise<string> {
        await spendTime(order, context, parts);
        return name(order);
      },
      validate: (order, _, context) => !fails(order, context),
      record,
    });
  }

  const deduplicated = type.includes('window');
  return external({
    ...shared,
    async attempt(order, context) {
      if (order.behaviour === 'always-kills') await spendTime(order, context, parts);
      if (fails(order, context)) return notApplied('The provider declined.', { retry: true });
      const { names = new Set([name(order)]), reservedAfterLoss = false } =
        facts.tables.operationNamed(name(order)) ?? {};
      const attempt = {
        fact: fact(order),
        name: name(order),
        names,
        messageId: context.delivery.id,
        fence: context.fence,
      };
      const providerKey = context.idempotencyKey;
      await provider.charge(host, { ...attempt, process, reservedAfterLoss, providerKey }, deduplicated);
      if (order.behaviour === 'loses-reply-once' && context.fence === 1) throw new Error('The reply was lost.');
      await spendTime(order, context, parts);
      return confirmed(fact(order));
    },
    record,
    ...(deduplicated && { idempotencyWindow: MEMORY_MS - FLIGHT_MS }),
    ...(type === 'lookup-and-absence' && { absentAfter: FLIGHT_MS }),
    ...(type.includes('lookup') && {
      lookups: 2,
      lookup: async (order: Order, { idempotencyKey }: ExternalContext): Promise<Confirmed | Absent> =>
        (await provider.find(host, idempotencyKey)) ? confirmed(fact(order)) : absent(),
    }),
  });
}

function fingerprintOf(version: number): { version: number; pick: Array<keyof Order> | undefined } {
  return { version, pick: version === 1 ? undefined : ['id', 'amount'] };
}

function fails({ behaviour }: Order, { fence }: Pick<HandlerContext, 'fence'>): boolean {
  return behaviour === 'always-fails' || (behaviour === 'fails-once' && fence === 1);
}

async function spendTime(
  { behaviour }: Order,
  context: Pick<HandlerContext, 'fence' | 'signal' | 'progress'>,
  { process, host, clock, facts, note }: HandlerParts,
): Promise<void> {
  const sleep = (ms: number): Promise<void> => new Promise((wake) => void runtimeIn(host, clock).after(ms, wake));
  if (behaviour === 'always-kills') {
    // Long enough for other messages to have started beside it.
    await sleep(5);
    note(`${process} IS KILLED by a message`);
    facts.killings++;
    void host.kill();
    await new Promise(() => {});
  }
  if (behaviour === 'slow') await sleep(LEASE_MS * 1.2);
  if (context.fence > 1) return;
  if (behaviour === 'overruns-once') await sleep(CAP_MS * 1.3);
  // It keeps reporting progress, so only the cap can end it.
  while (behaviour === 'hangs-once') {
    context.signal.throwIfAborted();
    context.progress();
    await sleep(LEASE_MS / 3);
  }
}
