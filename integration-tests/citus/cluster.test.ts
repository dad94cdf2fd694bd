// These need a real Citus cluster, so they run only where QUITTANCE_CITUS names one. See CONTRIBUTING.md.
import { migrationSql } from '@quittance/postgres/migrations';
import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { bystander, ledgerFor, sessionsWaitingOn } from '../ledger/subject.ts';
import { psql } from '../servers/postgres-tools.ts';
import { shapeOf } from '../upgrade/catalog.ts';
import { lastRelease } from '../upgrade/release.ts';
import { citusCluster } from './cluster.ts';

const ledgerAt = (node) => ledgerFor({ connectionString: node.url });
const ORDERS = `create table orders (tenant text not null, id text not null);
                select create_distributed_table('orders', 'tenant', shard_count => 4)`;
const INSERT = 'insert into orders values ($1, $2)';

const WAYS = {
  'migrate()': (node) => ledgerAt(node).migrate(),
  'the printed SQL': (node) => psql(node, migrationSql()),
};

describe.for(Object.keys(WAYS))('%s', (way) => {
  it.for([
    ['the coordinator first', [0, 1, 2]],
    ['the coordinator last', [2, 1, 0]],
  ])('gives each node a ledger of its own, %s, whatever Citus is set to distribute', async ([, order]) => {
    const { nodes } = await citusCluster();
    for (const setting of ['enable_schema_based_sharding', 'use_citus_managed_tables'])
      await nodes[0].query(`alter database ${new URL(nodes[0].url).pathname.slice(1)} set citus.${setting} = on`);
    for (const index of [...order, ...order]) await WAYS[way](nodes[index]);
    for (const node of nodes) {
      expect(await shapeOf(node)).toEqual(await shapeOf(nodes[0]));
      expect(await ledgerAt(node).list()).toEqual([]);
    }
    const shared = `select from pg_dist_object where (pg_identify_object(classid, objid, 0)).identity like 'quittance%'`;
    expect(await nodes[0].query(shared)).toEqual([]);
  });

  it.for([
    ['before the other nodes', [0, 1, 2]],
    ['after them', [1, 2, 0]],
  ])(
    "upgrades the last release's ledger on the coordinator %s, and takes a node that is added later",
    async ([, order]) => {
      const { nodes, add } = await citusCluster(2);
      const released = (await lastRelease()).postgresLedger({ connectionString: nodes[0].url });
      await released.migrate().finally(() => released.close());
      for (const index of order) {
        if (index === 2) await add(nodes[2]);
        await WAYS[way](nodes[index]);
      }
      await ledgerAt(nodes[0]).migrate({ finalize: true });
      await nodes[0].query('select start_metadata_sync_to_all_nodes()');
      for (const node of nodes) expect(await shapeOf(node)).toEqual(await shapeOf(nodes[0]));
    },
  );

  it("upgrades the last release's ledger on a worker node", async () => {
    const { nodes } = await citusCluster();
    const connectionString = `${nodes[1].url}?options=-c%20citus.enable_ddl_propagation%3Doff`;
    const released = (await lastRelease()).postgresLedger({ connectionString });
    await released.migrate().finally(() => released.close());
    for (const node of nodes) await WAYS[way](node);
    await ledgerAt(nodes[1]).migrate({ finalize: true });
    expect(await shapeOf(nodes[1])).toEqual(await shapeOf(nodes[0]));
  });
});

it.for([
  ["create_distributed_table('quittance.leases', 'operation_id')", "undistribute_table('quittance.leases')"],
  ["citus_add_local_table_to_metadata('quittance.scopes')", "undistribute_table('quittance.scopes')"],
])('refuses a ledger after %s, until that is undone', async ([distribute, undo]) => {
  const [coordinator] = (await citusCluster()).nodes;
  const ledger = ledgerAt(coordinator);
  await ledger.migrate();
  await coordinator.query(`select ${distribute}`);
  await expect(ledger.migrate()).rejects.toThrow(/Citus manages tables .* undistribute_table/);
  await expect(ledger['~store'].operating.facts()).rejects.toThrow(/Citus manages tables/);
  await coordinator.query(`select ${undo}`);
  expect((await ledger['~store'].operating.facts()).weakLinks).toEqual([]);
});

async function shopOn(node, work, connectionString = node.url) {
  await ledgerAt(node).migrate();
  const [broker, ledger] = [memoryBroker(), ledgerFor({ connectionString })];
  const handler = transactional({ workflow: 'order', key: ({ id }) => id, retry: { delay: 10 }, ...work });
  const worker = createWorker({ ledger, consumers: [{ source: broker.source('orders'), handler }], logger: false });
  onTestFinished(() => worker.stop());
  await worker.start();
  return { broker, ledger };
}

/** A tenant whose rows are on `node`. */
async function tenantOn(node) {
  const [{ tenant }] = await node.query(`
    select tenant from (select 't' || n as tenant from generate_series(1, 100) n) named
     where get_shard_id_for_distribution_column('orders', tenant) in (
       select shardid from pg_dist_placement join pg_dist_local_group using (groupid))`);
  return tenant;
}

const WORK = {
  run: { run: async ({ tenant, id }, { tx }) => void (await tx.query(INSERT, [tenant, id])) },
  writes: { writes: ({ tenant, id }) => [{ text: INSERT, values: [tenant, id] }] },
  'a delegated call': {
    run: async ({ tenant, id }, { tx }) => void (await tx.query('select add_order($1, $2)', [tenant, id])),
  },
};

/** Runs one order from `near`, holds its commit up on the node that has its row, and lets that go on after `meanwhile`. */
async function interruptedCommit(nodes, near, work, meanwhile) {
  const far = nodes[2];
  await psql(
    nodes[0],
    `${ORDERS};
     create function add_order(tenant text, id text) returns void language plpgsql
       as 'begin insert into orders values (tenant, id); end';
     select create_distributed_function('add_order(text, text)', 'tenant', colocate_with => 'orders', force_delegation => true);
     create function wait_at_commit() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
     select run_command_on_placements('orders', 'create constraint trigger waits after insert on %s initially deferred
                                                 for each row execute function wait_at_commit()')`,
  );
  const gate = await bystander(far, 'select pg_advisory_xact_lock(1)');
  const { broker, ledger } = await shopOn(near, work);
  broker.send('orders', { tenant: await tenantOn(far), id: 'a' });
  await expect.poll(() => sessionsWaitingOn(far, 'Lock')).toBe(1);
  await meanwhile();
  await gate.query('rollback');
  await broker.drained('orders');

  await near.query('select recover_prepared_transactions()');
  expect(await far.query('select from pg_prepared_xacts where database = current_database()')).toEqual([]);
  expect(await near.query('select id from orders')).toEqual([{ id: 'a' }]);
  return ledger.inspect({ workflow: 'order', key: 'a' });
}

describe.for([0, 1])('a handler on node %i, with its row on another', (index) => {
  it.for(Object.keys(WORK))(
    'has one effect, on record, when its session is ended in the commit of `%s`',
    async (kind) => {
      const { nodes } = await citusCluster();
      const near = nodes[index];
      const { effect } = await interruptedCommit(nodes, near, WORK[kind], () =>
        near.query(`select quittance.end_transaction('')`),
      );
      expect(effect.skipped).toBeUndefined();
    },
  );

  // Postgres looks for a serialization failure just after Citus has asked the other node to commit.
  it.for(['run', 'a delegated call'])(
    'has one effect when the commit of `%s` fails here after the other node has been asked to commit',
    async (kind) => {
      const { nodes } = await citusCluster();
      const near = nodes[index];
      await near.query('create table skew ()');
      const skew = [
        'set transaction isolation level serializable',
        'select from skew',
        'insert into skew default values',
      ];
      const rival = await bystander(near, skew.join('; '));
      async function run(order, context) {
        for (const text of skew) await context.tx.query(text);
        await WORK[kind].run(order, context);
      }
      const { fence } = await interruptedCommit(nodes, near, { run }, () => rival.query('commit'));
      expect(fence).toBe(2);
    },
  );
});

it('commits on another node as a role that is no superuser, under row security', async () => {
  const { nodes } = await citusCluster();
  const role = new URL(nodes[0].url).pathname.slice(1);
  await ledgerAt(nodes[1]).migrate();
  await nodes[0].query(`create role ${role} login`);
  onTestFinished(async () => {
    await nodes[1].query(`drop schema quittance cascade`);
    await psql(nodes[0], `drop table orders; drop role ${role}`);
  });
  await psql(
    nodes[0],
    `${ORDERS}; grant insert on orders to ${role};
    alter table orders enable row level security; create policy every on orders using (true)`,
  );
  await psql(
    nodes[1],
    `set citus.enable_ddl_propagation = off; grant usage on schema quittance to ${role};
    grant select, insert, update, delete on all tables in schema quittance to ${role}`,
  );
  const { broker } = await shopOn(nodes[1], WORK.run, Object.assign(new URL(nodes[1].url), { username: role }).href);
  broker.send('orders', { tenant: await tenantOn(nodes[2]), id: 'a' });
  await broker.drained('orders');
  expect(await nodes[0].query('select id from orders')).toEqual([{ id: 'a' }]);
});
