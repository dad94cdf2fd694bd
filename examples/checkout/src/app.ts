import fastify, { type FastifyInstance } from 'fastify';
import type { Pool, PoolClient } from 'pg';
import { createOutbox, createWorker, type Publisher } from 'quittance';
import { postgresLedger } from 'quittance/postgres';

interface Order {
  readonly id: string;
  readonly total: number;
}

const ORDER = {
  type: 'object',
  required: ['id', 'total'],
  additionalProperties: false,
  properties: { id: { type: 'string', pattern: '^[\\w-]{1,200}$' }, total: { type: 'number', minimum: 0 } },
};

/** An API that announces each order that it stores. The worker that publishes them starts and stops with it. */
export function checkout(pool: Pool, orders: Publisher): FastifyInstance {
  const app = fastify({ logger: true });
  const ledger = postgresLedger({ pool });
  const outbox = createOutbox({ ledger, destinations: { orders } });
  const worker = createWorker({ ledger, destinations: { orders }, logger: app.log });

  app.addHook('onReady', () => worker.start());
  app.addHook('onClose', async (): Promise<void> => {
    await worker.stop();
    await ledger.close();
  });

  app.get('/readyz', (_, reply) => reply.code(worker.health().ready ? 200 : 503).send());

  app.post<{ Body: Order }>('/orders', { schema: { body: ORDER } }, async ({ body: order }, reply) => {
    const isNew = await inTransaction(pool, async (client): Promise<boolean> => {
      const insert = 'insert into checkouts (id, total) values ($1, $2) on conflict do nothing';
      if ((await client.query(insert, [order.id, order.total])).rowCount === 0) return false;
      await outbox.add(client, 'orders', { body: order, orderingKey: order.id });
      return true;
    });
    return reply.code(isNew ? 201 : 409).send();
  });
  return app;
}

async function inTransaction<Result>(pool: Pool, work: (client: PoolClient) => Promise<Result>): Promise<Result> {
  const client = await pool.connect();
  try {
    await client.query('begin');
    const result = await work(client);
    await client.query('commit');
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back, even where it is the connection that failed.
    client.release(true);
    throw error;
  }
}
