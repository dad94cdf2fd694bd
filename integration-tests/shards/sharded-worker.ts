import { createWorker, transactional } from 'quittance';
import { postgresLedger, shardedLedger } from 'quittance/postgres';
import { z } from 'zod';
import { type Spec, sourceOf } from '../brokers/spec.ts';
import { announcing, holdIfAsked, report } from '../workers/harness.ts';
import { shortLeaseMs, workflow } from '../workers/protocol.ts';

export interface ShardedSettings {
  /** The shard at each index is named `s0`, `s1` and so on. The tenant `t7` is on the shard 7 modulo their number. */
  readonly urls: readonly string[];
  readonly source: Spec;
}

const { urls, source }: ShardedSettings = JSON.parse(process.argv[2] ?? '');

const recordOrder = transactional({
  workflow,
  schema: z.object({ id: z.string(), tenant: z.string() }),
  key: (order) => order.id,
  tenant: (order) => order.tenant,
  lease: { duration: shortLeaseMs, stallAfter: '1m' },
  retry: { attempts: 10, delay: 100 },
  async run({ id, tenant }, { tx }): Promise<void> {
    await tx.query('insert into orders (id, tenant, written_at) values ($1, $2, $3)', [
      id,
      tenant,
      performance.timeOrigin + performance.now(),
    ]);
    await holdIfAsked({ orderId: id });
  },
});

const ledger = shardedLedger({
  shards: Object.fromEntries(urls.map((url, index) => [`s${index}`, postgresLedger({ connectionString: url })])),
  shardOf: (tenant) => `s${Number(tenant.slice(1)) % urls.length}`,
});
const consumers = [{ source: announcing(await sourceOf(source)), handler: recordOrder, concurrency: 16 }];
const running = createWorker({ ledger, migrate: true, consumers }).run();
process.once('SIGTERM', () => report({ kind: 'stopping' }));
await running;
await ledger.close();
