import pg from 'pg';
import * as library from 'pg-transactional-outbox';
import { INSERT_ORDER, type Order, orderAt, valuesOf } from '../../orders.ts';
import { type Plan, POOL_SIZE } from '../../plan.ts';
import { feed } from '../clients/index.ts';
import type { Contender } from '../contender.ts';

/** Its defaults, 5 messages every 500 ms, are far slower. Its handlers' pool has ten connections. */
const POLLING = { nextMessagesBatchSize: 50, nextMessagesPollingIntervalInMs: 5 };

interface Box {
  readonly pool: pg.Pool;
  store(order: Order): Promise<void>;
  listen(handle: (order: Order, client: library.DatabaseClient) => Promise<void>): void;
}

async function box({ databaseUrl }: Plan, table: library.OutboxOrInbox): Promise<Box> {
  const logger = library.getDisabledLogger();
  const pool = new pg.Pool({ connectionString: databaseUrl, max: POOL_SIZE });
  const setup = {
    outboxOrInbox: table,
    table,
    schema: 'public',
    nextMessagesName: 'next',
    database: '',
    listenerRole: '',
  };
  const { dropAndCreateTable, createPollingFunction, setupPollingIndexes } = library.DatabaseSetup;
  for (const script of [dropAndCreateTable, createPollingFunction, setupPollingIndexes])
    await pool.query(script(setup));

  const settings = {
    ...POLLING,
    dbSchema: 'public',
    dbTable: table,
    nextMessagesFunctionName: 'next',
    enableMaxAttemptsProtection: table === 'inbox',
    enablePoisonousMessageProtection: table === 'inbox',
  };
  const config = { outboxOrInbox: table, dbListenerConfig: { connectionString: databaseUrl }, settings };
  const store = library.initializeMessageStorage(config, logger);
  const kind = { aggregateType: 'order', messageType: 'placed', concurrency: 'parallel' } as const;
  return {
    pool,
    store: (order) => store({ ...kind, id: order.id, aggregateId: order.id, payload: order }, pool),
    listen(handle): void {
      const handler: library.GeneralMessageHandler = {
        handle: ({ payload }, client) => handle(payload as Order, client),
      };
      library.initializePollingMessageListener(config, handler, logger);
    },
  };
}

/** A message is stored, and its polling listener handles it. It counts as finished just before that commits. */
export const inbox: Contender = async (plan, meter) => {
  const { store, listen } = await box(plan, 'inbox');
  const waiting = new Map<string, () => void>();
  const handle = (order: Order): Promise<void> =>
    new Promise((resolve, reject) => {
      waiting.set(order.id, resolve);
      store(order).catch(reject);
    });
  return () => {
    listen(async (order, client) => {
      await client.query(INSERT_ORDER, valuesOf(order));
      waiting.get(order.id)?.();
      waiting.delete(order.id);
    });
    return feed(plan, meter, handle, 2 * POLLING.nextMessagesBatchSize);
  };
};

export const relay: Contender = async (plan, meter) => {
  const { pool, store, listen } = await box(plan, 'outbox');
  const count = plan.load.kind === 'backlog' ? plan.load.messages : 0;
  await Promise.all(Array.from({ length: count }, (_, position) => store(orderAt(plan.seed, position))));
  await pool.query('analyze outbox');
  return async () => listen(async () => meter.finish(meter.take()));
};
