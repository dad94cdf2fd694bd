import pg from 'pg';
import { createOutbox, createWorker, type Publisher, type PublishResult } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { orderAt } from '../../orders.ts';
import type { Contender } from '../contender.ts';

/** Empties a full outbox into a publisher that confirms at once. */
export const relay: Contender = async ({ databaseUrl: connectionString, load, seed }, meter) => {
  const publisher: Publisher = {
    publish: async (messages) =>
      messages.map((): PublishResult => {
        meter.finish(meter.take());
        return { status: 'confirmed' };
      }),
    close: async () => {},
  };
  const destinations = { orders: publisher };
  const ledger = postgresLedger({ connectionString });
  await ledger.migrate();

  const outbox = createOutbox({ ledger, destinations });
  const client = new pg.Client({ connectionString });
  await client.connect();
  await client.query('begin');
  for (let position = 0; load.kind === 'backlog' && position < load.messages; position++) {
    await outbox.add(client, 'orders', { body: orderAt(seed, position) });
  }
  await client.query('commit; analyze quittance.outbox');
  await client.end();
  return createWorker({ ledger, destinations }).start;
};
