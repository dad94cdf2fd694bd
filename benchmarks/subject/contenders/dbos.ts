import { DBOS } from '@dbos-inc/dbos-sdk';
import { PostgresDataSource } from '@dbos-inc/postgres-datasource';
import type { Order } from '../../orders.ts';
import { POOL_SIZE } from '../../plan.ts';
import { feed } from '../clients/index.ts';
import type { Contender } from '../contender.ts';

/** A workflow for each message, named by its key, with one transaction. It has no queue, which would only slow it. */
export const dbos: Contender = async (plan, meter) => {
  const { hostname: host, port, username: user, pathname } = new URL(plan.databaseUrl);
  const options = { host, port: Number(port), user, database: pathname.slice(1), max: POOL_SIZE };
  await PostgresDataSource.initializeDBOSSchema(options);
  const source = new PostgresDataSource('orders', options);
  const insert = source.registerTransaction(
    async ({ id, customer, total }: Order): Promise<void> => {
      await source.client`insert into orders (id, customer, total) values (${id}, ${customer}, ${total})`;
    },
    { name: 'insert' },
  );
  const record = DBOS.registerWorkflow((order: Order) => insert(order), { name: 'record' });
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: plan.databaseUrl, logLevel: 'error' });
  await DBOS.launch();
  return () => feed(plan, meter, (order) => DBOS.withNextWorkflowID(order.id, () => record(order)), 3 * POOL_SIZE);
};
