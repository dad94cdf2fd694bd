import type { Absent, Confirmed, ExternalContext, ExternalOptions, NotApplied, Pending, RetryLater } from 'quittance';
import type { z } from 'zod';
import { fails, type HandlerParts, notYet, spendTime } from './behaviours.ts';
import { FLIGHT_MS, MEMORY_MS, type Status } from './provider.ts';
import { factOf, type HandlerSpec, nameOf, operationOf } from './releases.ts';
import type { Order } from './scenario.ts';

/** Some payments take longer, and so come to a person. */
const PENDING_WITHIN_MS = 2_000;

type Options = Pick<
  ExternalOptions<z.ZodType<Order>>,
  'attempt' | 'lookup' | 'lookups' | 'idempotencyWindow' | 'absentAfter'
>;
type Result = Confirmed | (NotApplied & { readonly retry: false });

/** How a handler calls the provider, and what it declares of it. */
export function externalOptions(spec: HandlerSpec, parts: HandlerParts): Options {
  const { process, host, facts, provider, complete, core } = parts;
  const { type } = spec;
  const deduplicated = type.includes('window');
  const resultOf = (status: Status, fact: string): Result =>
    status === 'declined' ? core.notApplied('The bank declined it.', { retry: false }) : core.confirmed(fact);
  const answerOf = (status: Status, fact: string): Result | Pending =>
    status === 'processing' ? core.pending(fact, { within: PENDING_WITHIN_MS }) : resultOf(status, fact);
  return {
    async attempt(order, context): Promise<Confirmed | NotApplied | Pending | RetryLater> {
      const { behaviour } = order;
      const { idempotencyKey, fence, delivery } = context;
      if (behaviour === 'always-kills') await spendTime(order, context, parts);
      if (fails(order, context)) return core.notApplied('The provider declined.', { retry: true });
      const later = notYet(order, context, parts);
      if (later) return fence % 2 === 0 ? core.notApplied('Too many requests.', { retryAfter: 60 }) : later;

      const operation = operationOf(spec, order.id);
      const [fact, name] = [factOf(spec.step, order.id), nameOf(operation)];
      const { names = new Set([name]), reservedAfterLoss = false } = facts.tables.operationNamed(name) ?? {};
      const status = await provider.charge(host, {
        ...{ fact, name, names, messageId: delivery.id, fence, process, reservedAfterLoss, behaviour, deduplicated },
        providerKey: idempotencyKey,
        notify: (ending) => void complete({ ...operation, idempotencyKey }, resultOf(ending, fact)),
      });
      if (behaviour === 'loses-reply-once' && fence === 1) throw new Error('The reply was lost.');
      await spendTime(order, context, parts);
      return answerOf(status, fact);
    },
    ...(deduplicated && { idempotencyWindow: MEMORY_MS - FLIGHT_MS }),
    ...(type === 'lookup-and-absence' && { absentAfter: FLIGHT_MS }),
    ...(type.includes('lookup') && {
      lookups: 2,
      async lookup(order: Order, { idempotencyKey }: ExternalContext): Promise<Result | Pending | Absent> {
        const status = await provider.find(host, idempotencyKey);
        return status ? answerOf(status, factOf(spec.step, order.id)) : core.absent({ newKey: facts.scenario.newKeys });
      },
    }),
  };
}
