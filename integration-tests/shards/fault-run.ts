import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { groupBy } from '@quittance/core';
import { expect, onTestFinished } from 'vitest';
import type { BrokerFixture } from '../brokers/fixture.ts';
import { type Database, server } from '../servers/index.ts';
import { WorkerProcess } from '../workers/worker-process.ts';
import type { ShardedSettings } from './sharded-worker.ts';

/** Each has one ordering key. */
const TENANTS = 30;

/** It has no unique key, so a repeated effect shows. */
export const ORDERS_TABLE = 'create table orders (id text not null, tenant text not null, written_at float8 not null)';

export interface Order {
  readonly id: string;
  readonly tenant: string;
}

/** Three databases that have `ORDERS_TABLE`, each on a server of its own. */
export interface Cluster {
  readonly shards: readonly Database[];
  /** The addresses that workers get. */
  readonly urls: readonly string[];
  /** The index of the shard that fails. */
  readonly victim: number;
  kill(): Promise<void>;
  restart(): Promise<void>;
  /** The rows of the tenants on one shard. It is not asked of the victim while that is down. */
  ordersOn(shard: number): Promise<Array<Order & { readonly written_at: number }>>;
}

export function shardIndexOf(tenant: string): number {
  return Number(tenant.slice(1)) % 3;
}

/**
 * Sends four rounds of orders, each tenth one twice: with no fault, across the death of a shard, while it is dead and
 * a worker dies too, and across its return. Gives each shard's share of the WAL in the first round, and in the whole run.
 */
export async function shardedFaultRun(
  broker: BrokerFixture,
  cluster: Cluster,
  perRound: number,
): Promise<Record<'calm' | 'whole', number[]>> {
  const { shards, urls, victim } = cluster;
  const queue = await broker.createQueue(await server(broker.server), `shards-${randomUUID()}`);
  onTestFinished(() => queue.remove());
  const start = (): Promise<WorkerProcess> =>
    WorkerProcess.start<ShardedSettings>(
      { urls, source: queue.source },
      join(import.meta.dirname, 'sharded-worker.ts'),
    );
  const sent: Order[] = [];
  const send = (count: number): Promise<void> => {
    const orders = Array.from({ length: count }, (_, n) => ({
      id: `order-${sent.length + n}`,
      tenant: `t${n % TENANTS}`,
    }));
    sent.push(...orders);
    const messages = orders.flatMap((order, n) => (n % 10 === 0 ? [order, order] : [order]));
    return queue.send(
      messages.map((order) => ({ body: Buffer.from(JSON.stringify(order)), headers: [], orderingKey: order.tenant })),
    );
  };
  const sentTo = (shard: number): Order[] => sent.filter(({ tenant }) => shardIndexOf(tenant) === shard);
  const caughtUp = async (some: readonly number[]): Promise<void> => {
    const waiting = { interval: 250, timeout: 120_000 };
    const counts = (): Promise<number[]> =>
      Promise.all(some.map(async (shard) => (await cluster.ordersOn(shard)).length));
    await expect.poll(counts, waiting).toEqual(some.map((shard) => sentTo(shard).length));
    await expect.poll(() => queue.backlog(), waiting).toBe(0);
  };
  const all = [0, 1, 2];

  const workers = await Promise.all([start(), start()]);
  await send(TENANTS);
  await caughtUp(all);
  const atStart = await walPositions(shards);
  await send(perRound);
  await caughtUp(all);
  const calm = sharesSince(atStart, await walPositions(shards));

  const before = (await cluster.ordersOn(victim)).length;
  const sending = send(perRound);
  await expect.poll(async () => (await cluster.ordersOn(victim)).length, { interval: 10 }).toBeGreaterThan(before);
  await cluster.kill();
  await sending;
  const doomed = workers.shift();
  await Promise.all([send(perRound), doomed?.kill()]);
  workers.push(await start());
  await caughtUp(all.filter((shard) => shard !== victim));

  await Promise.all([cluster.restart(), send(perRound)]);
  await caughtUp(all);
  const inCustody = (): Promise<unknown[]> =>
    Promise.all(shards.map((shard) => shard.query('select cause, reason from quittance.custody'))).then((rows) =>
      rows.flat(),
    );
  await expect.poll(inCustody, { interval: 250 }).toEqual([]);
  // Stopped before the count, so that no stale owner can add a row after it.
  await Promise.all(workers.map((worker) => worker.terminate()));
  expect(await Promise.all(workers.map(({ exited }) => exited))).toEqual([0, 0]);

  for (const shard of all) {
    const rows = (await cluster.ordersOn(shard)).sort((a, b) => a.written_at - b.written_at);
    const ids = (orders: readonly Order[]): string[] => orders.map(({ id }) => id);
    const byTenant = (orders: readonly Order[]): object =>
      Object.fromEntries([...groupBy(orders, ({ tenant }) => tenant)].map(([tenant, own]) => [tenant, ids(own)]));
    expect(ids(rows).sort()).toEqual(ids(sentTo(shard)).sort());
    if (broker.orderedAcrossWorkers) expect(byTenant(rows)).toEqual(byTenant(sentTo(shard)));
    const done = 'select count(*)::int as count, count(effect_id)::int as done from quittance.operations';
    expect(await shards[shard]?.query(done)).toEqual([{ count: rows.length, done: rows.length }]);
  }
  return { calm, whole: sharesSince(atStart, await walPositions(shards)) };
}

function walPositions(shards: readonly Database[]): Promise<number[]> {
  const text = `select (pg_current_wal_insert_lsn() - '0/0')::float8 as bytes`;
  return Promise.all(shards.map(async (shard) => Number((await shard.query(text))[0]?.bytes)));
}

function sharesSince(before: readonly number[], after: readonly number[]): number[] {
  const bytes = after.map((position, index) => position - (before[index] ?? 0));
  const total = bytes.reduce((sum, each) => sum + each, 0);
  return bytes.map((each) => Math.round((100 * each) / total) / 100);
}
