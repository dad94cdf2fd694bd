import type {
  BatchMember,
  Handled,
  Handler,
  HandlerContext,
  RetryLater,
  Skipped,
  Statement,
  TransactionalContext,
} from 'quittance';
import { z } from 'zod';
import { addReceipt, fails, type HandlerParts, notYet, spendTime } from './behaviours.ts';
import { externalOptions } from './external-options.ts';
import { factOf, failureOf, type HandlerSpec, nameOf, operationOf } from './releases.ts';
import type { EffectRow } from './rows.ts';
import type { Order } from './scenario.ts';
import { ATTEMPTS, CAP_MS, LEASE_MS, RETENTION_MS } from './timing.ts';

export function handlerOf(spec: HandlerSpec, parts: HandlerParts): Handler {
  const { facts, occurredAt } = parts;
  const { transactional, reproducible, external, skipped, handled } = parts.core;
  const { onFailure } = facts.scenario;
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
    ...(onFailure && { onFailure: compensate }),
  };
  const insert = (
    order: Order,
    { fence, delivery }: Pick<HandlerContext, 'fence' | 'delivery'>,
    ending: EffectRow['ending'] = null,
  ): Statement => {
    const written = ending === null || ending === 'rest' ? fact(order) : failureOf(fact(order));
    return {
      text: `insert into quittance.effects (fact, name, type, message_id, amount, fence, ending)
             values ($1, $2, $3, $4, $5, $6, $7)`,
      values: [written, name(order), type, delivery.id, order.amount, fence, ending],
    };
  };
  async function compensate(order: Order, _: unknown, context: TransactionalContext): Promise<Handled | undefined> {
    await context.tx.query(insert(order, context, onFailure));
    return onFailure === 'handled' ? handled('It is undone.') : undefined;
  }
  const record = (order: Order, _: unknown, context: TransactionalContext): Promise<unknown> =>
    context.tx.query(insert(order, context));

  if (type === 'transaction' || type === 'outbox' || type === 'publication') {
    return transactional({
      ...shared,
      ackAfter: type === 'publication' ? 'publication' : 'commit',
      async run(order, context): Promise<RetryLater | Skipped | undefined> {
        const endsList = order.behaviour === 'ends-list';
        await spendTime(order, context, parts);
        await context.tx.query(insert(order, context, endsList ? 'rest' : null));
        if (type !== 'transaction') await addReceipt(order, fact(order), context, parts);
        if (fails(order, context)) throw new Error('The handler failed.');
        return endsList ? skipped('Nothing is to follow.', { rest: true }) : notYet(order, context, parts);
      },
    });
  }
  if (type === 'writes') {
    return transactional({
      ...shared,
      async writes(order, context): Promise<Statement[] | RetryLater> {
        await spendTime(order, context, parts);
        await addReceipt(order, fact(order), context, parts);
        return (
          notYet(order, context, parts) ?? [
            insert(order, context),
            { text: 'select 1 / $1', values: [fails(order, context) ? 0 : 1] },
          ]
        );
      },
    });
  }
  if (type === 'batch') {
    return transactional({
      ...shared,
      async runBatch(orders, { tx, members, signal, progress }): Promise<RetryLater | undefined> {
        for (const [index, order] of orders.entries()) {
          const { fence, delivery } = members[index] as BatchMember;
          await spendTime(order, { fence, signal, progress }, parts);
          await tx.query(insert(order, { fence, delivery }));
          if (fails(order, { fence })) throw new Error('The handler failed.');
          const later = notYet(order, { fence }, parts);
          if (later) return later;
        }
        return undefined;
      },
    });
  }
  if (type === 'reproducible') {
    return reproducible({
      ...shared,
      async run(order, context): Promise<string | RetryLater> {
        await spendTime(order, context, parts);
        return notYet(order, context, parts) ?? name(order);
      },
      validate: (order, _, context) => !fails(order, context),
      record,
    });
  }

  return external({ ...shared, ...externalOptions(spec, parts), record });
}

function fingerprintOf(version: number): { version: number; pick: Array<keyof Order> | undefined } {
  return { version, pick: version === 1 ? undefined : ['id', 'amount'] };
}
