import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { quittance } from '../../packages/cli/test/terminal.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { databaseAt, freshDatabase, nativeServer } from '../servers/index.ts';
import { standbyOf } from '../servers/postgres-tools.ts';
import { ledgerFor } from './subject.ts';

const urlOf = (hosts, path = '/postgres', user = 'postgres') =>
  `postgres://${user}@${hosts.map(({ host, port }) => `${host}:${port}`).join()}${path}?target_session_attrs=read-write`;

it('finds the primary behind a standby in the list, and follows a failover while the worker runs', async () => {
  const primary = await nativeServer('postgres');
  const standby = await standbyOf(primary);
  const [first, second] = [databaseAt(primary, 'postgres'), databaseAt(standby, 'postgres')];
  const connectionString = urlOf([standby, primary]);
  expect(await quittance('migrate', '--database-url', connectionString)).toMatchObject({ code: 0, err: '' });
  await first.query('create table orders (id int, port int)');
  await first.query("alter system set synchronous_standby_names = '*'");
  await first.query('select pg_reload_conf()');
  await expect.poll(() => first.query('select sync_state from pg_stat_replication')).toEqual([{ sync_state: 'sync' }]);

  const broker = memoryBroker();
  const handler = transactional({
    workflow: 'record',
    key: String,
    run: async (id, { tx }) => void (await tx.query('insert into orders values ($1, inet_server_port())', [id])),
  });
  const consumers = [{ source: broker.source('orders'), handler }];
  const worker = createWorker({ ledger: ledgerFor({ connectionString }), logger: false, consumers });
  onTestFinished(async () => void (await worker.stop()));
  await worker.start();
  broker.send('orders', 1);
  await broker.drained('orders');

  await primary.kill();
  for (const id of [1, 2]) broker.send('orders', id);
  await expect(ledgerFor({ connectionString }).custody()).rejects.toMatchObject({
    code: 'LEDGER_UNAVAILABLE',
    message: expect.stringMatching(`${standby.port}: it is read-only; .*${primary.port}: .*ECONNREFUSED`),
  });
  await second.query('select pg_promote()');
  await broker.drained('orders');
  expect(await second.query('select id, port from orders order by id')).toEqual([
    { id: 1, port: primary.port },
    { id: 2, port: standby.port },
  ]);
});

it('passes over a silent host and a closed one, and names a login that every host refuses', async () => {
  const database = await freshDatabase();
  const path = new URL(database.url).pathname;
  const [silent, closed] = [await faultProxy(database), await faultProxy(database)];
  silent.silence();
  await closed.refuse();
  await ledgerFor({ connectionString: urlOf([silent, closed, database], path) }).migrate();
  expect(await database.query('select from quittance.migrations')).not.toEqual([]);
  await expect(
    ledgerFor({ connectionString: urlOf([database, database], path, 'nobody') }).migrate(),
  ).rejects.toMatchObject({
    code: 'LEDGER_MISCONFIGURED',
    message: expect.stringContaining('refused the login'),
  });
});

it('leaves a host that has been made read-only, although its connections stay open', async () => {
  const servers = [await nativeServer('postgres'), await nativeServer('postgres')];
  const [first, second] = servers.map((server) => databaseAt(server, 'postgres'));
  const ledger = ledgerFor({ connectionString: urlOf(servers) });
  const migrated = () =>
    Promise.all(
      [first, second].map(
        async (each) => (await each.query("select from pg_namespace where nspname = 'quittance'")).length,
      ),
    );
  await ledger.migrate();
  expect(await migrated()).toEqual([1, 0]);
  await first.query('drop schema quittance cascade');
  await first.query('alter system set default_transaction_read_only = on');
  await first.query('select pg_reload_conf()');
  await expect.poll(() => first.query('show transaction_read_only')).toEqual([{ transaction_read_only: 'on' }]);
  await expect.poll(() => ledger.migrate().then(migrated)).toEqual([0, 1]);
});
