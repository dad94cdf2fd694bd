// This needs a real Citus cluster, so it runs only where QUITTANCE_CITUS names one. See CONTRIBUTING.md.
import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { groupBy } from '@quittance/core';
import { expect, test } from 'vitest';
import { fixturesOf } from '../brokers/index.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { ORDERS_TABLE, shardedFaultRun, shardIndexOf } from '../shards/fault-run.ts';
import { citusCluster } from './cluster.ts';

const [broker] = (await fixturesOf('kafka')).filter(({ faultRun }) => faultRun);
const { QUITTANCE_CITUS_KILL: killCommand, QUITTANCE_CITUS_START: startCommand } = process.env;
const shell = async (command) => void (await promisify(exec)(command));

const victim = 1;
const tenants = Array.from({ length: 30 }, (_, n) => `t${n}`);

/** Most tenants' rows go on another node than their ledger. Only the victim's own tenants have rows on the victim. */
async function distributeOrders(nodes) {
  const [coordinator] = nodes;
  await coordinator.query(ORDERS_TABLE);
  await coordinator.query(
    `select citus_set_node_property(nodename, nodeport, 'shouldhaveshards', true) from pg_dist_node`,
  );
  await coordinator.query(`select create_distributed_table('orders', 'tenant', shard_count => 48)`);
  const ids = (await coordinator.query('select nodeid from pg_dist_node order by nodeid')).map(({ nodeid }) => nodeid);
  const placed = await coordinator.query(
    `select tenant, shardid, nodeid from unnest($1::text[]) tenant
       join pg_dist_placement on shardid = get_shard_id_for_distribution_column('orders', tenant)
       join pg_dist_node using (groupid)`,
    [tenants],
  );
  for (const [shard, held] of groupBy(placed, ({ shardid }) => shardid)) {
    if (held[0].nodeid !== ids[victim] || held.every(({ tenant }) => shardIndexOf(tenant) === victim)) continue;
    await coordinator.query(`select citus_move_shard_placement($1, $2::int, $3::int, 'block_writes')`, [
      shard,
      ids[victim],
      ids[2],
    ]);
  }
}

test('a ledger on each of three nodes records each order once while one node fails', async ({ annotate }) => {
  const { nodes } = await citusCluster();
  await distributeOrders(nodes);
  const link = await faultProxy(nodes[victim]);
  const own = (shard) => tenants.filter((tenant) => shardIndexOf(tenant) === shard).map((tenant) => `'${tenant}'`);
  const shares = await shardedFaultRun(
    broker,
    {
      shards: nodes,
      urls: nodes.map(({ url }, index) => (index === victim && !killCommand ? link.url : url)),
      victim,
      kill: () => (killCommand ? shell(killCommand) : link.refuse()),
      restart: () => (killCommand ? shell(startCommand) : link.heal()),
      ordersOn: (shard) => nodes[shard].query(`select * from orders where tenant in (${own(shard)})`),
    },
    1_500,
  );

  // A commit that is recovered late would add a row after the run has counted them.
  for (const node of nodes) await node.query('select recover_prepared_transactions()');
  for (const node of nodes)
    expect(await node.query('select from pg_prepared_xacts where database = current_database()')).toEqual([]);
  const [{ rows, orders }] = await nodes[0].query('select count(*) as rows, count(distinct id) as orders from orders');
  expect(rows).toBe(orders);
  await annotate(`${rows} rows. Shares of the WAL: ${JSON.stringify(shares)}`);
});
