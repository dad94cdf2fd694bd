// The process under measurement. It loads one contender and one broker's client, so that its memory is their own.
import { once } from 'node:events';
import type { ContenderName, News, Plan } from '../plan.ts';
import type { Contender } from './contender.ts';
import { Meter } from './meter.ts';

const CONTENDERS: Record<ContenderName, () => Promise<Contender>> = {
  inbox: async () => (await import('./contenders/by-hand.ts')).inbox,
  unprotected: async () => (await import('./contenders/by-hand.ts')).unprotected,
  'hand-batched': async () => (await import('./contenders/by-hand.ts')).handBatched,
  'intent row': async () => (await import('./contenders/by-hand.ts')).intentRow,
  'pg-transactional-outbox': async () => (await import('./contenders/pg-transactional-outbox.ts')).inbox,
  'polling relay': async () => (await import('./contenders/pg-transactional-outbox.ts')).relay,
  DBOS: async () => (await import('./contenders/dbos.ts')).dbos,
  runDefault: async () => (await import('./contenders/quittance.ts')).consumer,
  external: async () => (await import('./contenders/quittance.ts')).consumer,
  run: async () => (await import('./contenders/quittance.ts')).consumer,
  writes: async () => (await import('./contenders/quittance.ts')).consumer,
  runBatch: async () => (await import('./contenders/quittance.ts')).consumer,
  relay: async () => (await import('./contenders/quittance-relay.ts')).relay,
};

function tell(news: News): void {
  process.send?.(news);
}

process.on('disconnect', () => process.exit());

const plan: Plan = JSON.parse(process.argv[2] ?? '');
const meter = new Meter();
const start = await (await CONTENDERS[plan.contender]())(plan, meter);
tell({ kind: 'ready' });
await once(process, 'message');
const [reading] = await Promise.all([meter.read(plan.load, tell), start()]);
tell({ kind: 'done', reading });
