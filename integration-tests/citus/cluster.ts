import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { type Database, databaseAt } from '../servers/index.ts';

/** A new database on each node of the Citus cluster in `QUITTANCE_CITUS`. */
export interface Cluster {
  /** The coordinator comes first. */
  readonly nodes: readonly Database[];
  /** Makes one of the nodes a worker. */
  add(node: Database): Promise<void>;
}

const OWN_NAME = 'select nodename, nodeport from pg_dist_node join pg_dist_local_group using (groupid)';

/** It lasts as long as the current test. The first `joined` nodes form the cluster. */
export async function citusCluster(joined = Number.POSITIVE_INFINITY): Promise<Cluster> {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const addresses = new Map<Database, unknown[]>();
  for (const given of String(process.env.QUITTANCE_CITUS).split(',')) {
    const { href: url, hostname: host, port, pathname } = new URL(given.trim());
    const server = databaseAt({ url, host, port: Number(port) }, pathname.slice(1));
    await server.query(`create database ${name}`);
    onTestFinished(async () => void (await server.query(`drop database ${name} with (force)`)));
    const node = databaseAt(server, name);
    await node.query('create extension citus');
    addresses.set(node, Object.values((await server.query(OWN_NAME))[0] ?? {}));
  }
  const nodes = [...addresses.keys()];
  const register = async (call: string, node: Database): Promise<void> =>
    void (await nodes[0]?.query(`select ${call}($1, $2)`, addresses.get(node)));
  for (const [index, node] of nodes.slice(0, joined).entries())
    await register(index === 0 ? 'citus_set_coordinator_host' : 'citus_add_node', node);
  return { nodes, add: (node) => register('citus_add_node', node) };
}
