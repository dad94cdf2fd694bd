// No Citus runs here. This is plain Postgres with stand-ins for its settings, its list of distributed tables and two of
// its functions. What Citus does with the statements is tested in cluster.test.ts.
import { migrationSql } from '@quittance/postgres/migrations';
import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { psql } from '../servers/postgres-tools.ts';

const setting = (name, value) =>
  `do $$ begin execute format('alter database %I set citus.${name} = %L', current_database(), '${value}'); end $$;`;

const CITUS = `
  create table pg_dist_partition (logicalrelid regclass, partkey text);
  create function column_to_column_name(regclass, text) returns text language sql as 'select $2';
  create function get_current_transaction_id(out transaction_number bigint) language sql
    as 'select count(*) from pg_locks join pg_dist_partition on logicalrelid = relation where pid = pg_backend_pid()';
  create function refuse() returns event_trigger language plpgsql as $$ begin
    if current_setting('citus.enable_ddl_propagation') = 'on' then raise 'operation is not allowed on this node'; end if;
  end $$;
  create event trigger on_a_worker_node on ddl_command_start when tag in ('create function', 'create view')
    execute function refuse();
  ${setting('enable_ddl_propagation', 'on')}
  ${setting('recover_2pc_interval', '1min')}`;

async function node() {
  const database = await freshDatabase();
  await psql(database, CITUS);
  return { database, ledger: ledgerFor({ connectionString: database.url }) };
}

it("keeps the printed migration on its node, in place of functions that the coordinator's has left there", async () => {
  const { database, ledger } = await node();
  await psql(
    database,
    `set citus.enable_ddl_propagation = off; create schema quittance;
     create function quittance.end_transaction(owner_begins text) returns void language sql as ''`,
  );
  await psql(database, migrationSql());
  expect(await ledger.list()).toEqual([]);
});

it('asks for a migration once Citus is installed, and then for two phases whenever a handler has been to another node', async () => {
  const database = await freshDatabase();
  await ledgerFor({ connectionString: database.url }).migrate();
  await psql(
    database,
    `create table orders (id text, tenant text);
     create table inserts (query text);
     create function note() returns trigger language plpgsql as 'begin insert into inserts values (current_query()); return null; end';
     create trigger note after insert on orders execute function note();
     ${CITUS}
     insert into pg_dist_partition values ('orders', 'tenant')`,
  );
  const [broker, ledger] = [memoryBroker(), ledgerFor({ connectionString: database.url })];
  await expect(ledger.list()).rejects.toMatchObject({ code: 'SCHEMA_TOO_OLD' });

  const handler = transactional({
    workflow: 'order',
    key: (text) => text,
    run: async (text, { tx }) => void (await tx.query(text)),
  });
  const consumers = [{ source: broker.source('orders'), handler }];
  const worker = createWorker({ ledger, consumers, migrate: true, logger: false });
  onTestFinished(() => worker.stop());
  await worker.start();
  for (const text of ['create table here ()', `update orders set id = 'a'`])
    broker.send('orders', JSON.stringify(text));
  await broker.drained('orders');
  expect(await database.query('select * from inserts')).toEqual([{ query: 'commit' }]);
  expect(await database.query('select * from orders')).toEqual([]);
});

it('warns where two-phase commits are not recovered, and refuses a ledger whose tables are distributed', async () => {
  const { database, ledger } = await node();
  await psql(database, setting('recover_2pc_interval', '-1'));
  await ledger.migrate();
  const { weakLinks } = await ledger['~store'].operating.facts();
  expect(weakLinks).toMatchObject([{ code: 'citus-recovery-off' }]);

  await database.query(`insert into pg_dist_partition values ('quittance.operations', 'tenant')`);
  for (const call of [() => ledger.migrate(), () => ledger['~store'].open({ migrate: false })])
    await expect(call()).rejects.toThrow(/Citus manages tables of the ledger's schema "quittance" \(operations\)/);
});
