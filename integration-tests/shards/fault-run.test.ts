import { expect, onTestFinished, test } from 'vitest';
import { fixturesOf } from '../brokers/index.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { databaseAt, freshDatabase, privateServer } from '../servers/index.ts';
import { fullSize } from '../size.ts';
import { type Cluster, ORDERS_TABLE, shardedFaultRun } from './fault-run.ts';

const adapters = fullSize ? ['kafka', 'sqs', 'amqp', 'pubsub'] : ['kafka'];
const fixtures = (await Promise.all(adapters.map(fixturesOf))).flat().filter(({ faultRun }) => faultRun);

/** The home shard, since it is also where messages would rather wait. */
const victim = 0;

async function ownServers() {
  const servers = await Promise.all([0, 1, 2].map(() => privateServer('postgres')));
  const shards = await Promise.all(servers.map((postgres) => freshDatabase(postgres)));
  return {
    shards,
    urls: shards.map(({ url }) => url),
    kill: () => servers[victim].kill(),
    restart: () => servers[victim].start(),
  };
}

/** Servers that are not the test's own are cut off, and not killed. */
async function givenServers(list: string) {
  const servers = list.split(',').map((given) => {
    const { href: url, hostname: host, port } = new URL(given.trim());
    return { url, host, port: Number(port) };
  });
  expect(servers, 'the addresses in QUITTANCE_SHARDS').toHaveLength(3);
  const shards = await Promise.all(servers.map((postgres) => freshDatabase(postgres)));
  const nameOf = ({ url }) => new URL(url).pathname.slice(1);
  for (const [index, postgres] of servers.entries()) {
    const drop = `drop database ${nameOf(shards[index])} with (force)`;
    onTestFinished(async () => void (await databaseAt(postgres, nameOf(postgres)).query(drop)));
  }
  const link = await faultProxy(shards[victim]);
  const urls = shards.map(({ url }, index) => (index === victim ? link.url : url));
  return { shards, urls, kill: () => link.refuse(), restart: () => link.heal() };
}

test.for(fixtures.map((broker) => [broker.name, broker]))(
  '%s: three shards record each order once while one is killed, and share the work',
  async ([, broker], { annotate }) => {
    const given = process.env.QUITTANCE_SHARDS;
    const servers = await (given ? givenServers(given) : ownServers());
    for (const shard of servers.shards) await shard.query(ORDERS_TABLE);
    const cluster: Cluster = {
      ...servers,
      victim,
      ordersOn: (shard) => servers.shards[shard].query('select * from orders'),
    };

    const shares = await shardedFaultRun(broker, cluster, fullSize ? 1_500 : 300);
    await annotate(`Shares of the WAL: ${JSON.stringify(shares)}`);
    // Over the whole run each has a third of the operations, but not of the WAL: the victim's messages pass through custody.
    for (const share of shares.calm) expect(Math.abs(share - 1 / 3)).toBeLessThan(0.05);
  },
);
