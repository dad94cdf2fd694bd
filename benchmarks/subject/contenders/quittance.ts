import { confirmed, createWorker, external, type Handler, transactional } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { sourceOf } from '../../../integration-tests/brokers/spec.ts';
import { charge, columnsOf, INSERT_ORDER, INSERT_ORDERS, type Order, valuesOf } from '../../orders.ts';
import { type ContenderName, POOL_SIZE, RUN_CONCURRENCY } from '../../plan.ts';
import type { Contender } from '../contender.ts';
import { meteredSource, suppliedSource } from '../sources.ts';
import { Supply } from '../supply.ts';

function handlerFor(form: ContenderName): Handler {
  const common = { workflow: 'record-order', key: (order: unknown): string => (order as Order).id };
  if (form === 'writes') {
    return transactional({ ...common, writes: (order) => ({ text: INSERT_ORDER, values: valuesOf(order as Order) }) });
  }
  if (form === 'external') {
    return external({
      ...common,
      idempotencyWindow: '24h',
      attempt: async (_, { idempotencyKey }) => confirmed(await charge(idempotencyKey)),
      record: (order, _, { tx }) => tx.query(INSERT_ORDER, valuesOf(order as Order)),
    });
  }
  if (form === 'runBatch') {
    return transactional({
      ...common,
      runBatch: (orders, { tx }) => tx.query(INSERT_ORDERS, columnsOf(orders as Order[])),
    });
  }
  return transactional({ ...common, run: (order, { tx }) => tx.query(INSERT_ORDER, valuesOf(order as Order)) });
}

export const consumer: Contender = async (plan, meter) => {
  const ledger = postgresLedger({ connectionString: plan.databaseUrl, max: POOL_SIZE });
  await ledger.migrate();
  const source = plan.source ? await sourceOf(plan.source) : suppliedSource(new Supply(plan, meter));
  const concurrency = plan.contender === 'run' ? RUN_CONCURRENCY : undefined;
  const consumers = [{ source: meteredSource(source, meter), handler: handlerFor(plan.contender), concurrency }];
  return createWorker({ ledger, consumers }).start;
};
