import { setTimeout as sleep } from 'node:timers/promises';
import {
  absent,
  type CustodyEntry,
  confirmed,
  createWorker,
  external,
  type Ledger,
  PermanentError,
  reproducible,
  transactional,
} from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, onTestFinished } from 'vitest';
import type { Database } from '../servers/index.ts';

interface Order {
  readonly id: string;
}

const BY = { by: 'on-call', reason: 'mended' };
const QUIET = { debug(): void {}, info(): void {}, warn(): void {}, error(): void {} };
const idOf = (order: unknown): string => (order as Order).id;
const insert = (order: unknown): { text: string; values: string[] } => ({
  text: 'insert into orders values ($1)',
  values: [idOf(order)],
});

export interface Traffic {
  /** Takes messages down every path, with a person's actions among them. */
  round(name: string): Promise<void>;
  stop(): Promise<void>;
}

/** Leaves the contracts of earlier code, so that each new operation is also looked for under a former name. */
export async function deployFormerNames(ledger: Ledger): Promise<void> {
  const broker = memoryBroker();
  const former = { key: idOf, tenant: (): string => 'hot' };
  const consumers = [
    {
      source: broker.source('orders'),
      name: 'orders',
      handler: [
        transactional({ workflow: 'record', key: idOf, writes: insert }),
        external({ ...former, workflow: 'pay', attempt: () => confirmed('x') }),
      ],
    },
    { source: broker.source('shared'), handler: transactional({ ...former, workflow: 'add', writes: insert }) },
  ];
  const worker = createWorker({ ledger, consumers, logger: QUIET });
  await worker.start();
  for (const queue of ['orders', 'shared']) broker.send(queue, { id: 'former' });
  await Promise.all(['orders', 'shared'].map((queue) => broker.drained(queue)));
  await worker.stop();
  await ledger.move({ workflow: 'pay' }, { workflow: 'charge' }, { ...BY, finished: true });
}

/** Starts a worker with every kind of handler. */
export async function startTraffic(ledger: Ledger, database: Database): Promise<Traffic> {
  const broker = memoryBroker();
  let mended = false;
  const common = { key: idOf, tenant: (): string => 'hot', retry: { delay: 1 } };
  const record = transactional({
    ...common,
    workflow: 'record',
    lease: { duration: '3s' },
    async run(order, { tx, outbox, attemptNumber, progress }) {
      const { id } = order as Order;
      if (id.startsWith('bad') && !mended) throw new PermanentError('no');
      if (id.startsWith('flaky') && attemptNumber === 1) throw new Error('not yet');
      for (let turns = id.startsWith('slow') ? 8 : 0; turns > 0; turns--) await sleep(300).then(() => progress());
      await tx.query(insert(order).text, [id]);
      await outbox.add('events', { body: id, orderingKey: id });
    },
  });
  const charge = external({
    ...common,
    workflow: 'charge',
    idempotencyWindow: '24h',
    attempt: (order, { attemptNumber }) =>
      (order as Order).id.startsWith('flaky') && attemptNumber === 1
        ? Promise.reject(new Error('lost'))
        : confirmed('x'),
    lookup: () => absent(),
  });
  const render = reproducible({
    ...common,
    workflow: 'render',
    output: { name: () => 'page', version: () => Date.now() },
    run: () => 'file',
    validate: () => true,
  });
  const consumers = [
    { source: broker.source('orders'), name: 'orders', handler: [record, charge], holdFollowers: true },
    {
      source: broker.source('shared'),
      handler: [transactional({ ...common, workflow: 'add', tenant: 'hot', writes: insert }), render],
    },
    { source: broker.source('stored'), handler: record, ackAfter: 'handoff' as const },
  ];
  const worker = createWorker({ ledger, consumers, destinations: { events: broker.publisher() }, logger: QUIET });
  await worker.start();
  const stop = async (): Promise<void> => void (await worker.stop());
  onTestFinished(stop);

  const count = async (from: string): Promise<number> =>
    Number((await database.query(`select count(*) from ${from}`))[0]?.count);
  return {
    stop,
    async round(name: string): Promise<void> {
      mended = false;
      const before = await count('orders');
      for (const kind of ['plain', 'plain', 'flaky', 'bad', 'next']) {
        broker.send('orders', { id: `${kind}-${name}` }, { orderingKey: name });
      }
      broker.send('orders', { id: `plain-${name}`, changed: true });
      broker.send('orders', { id: `follower-${name}` }, { orderingKey: 'hot' });
      broker.send('orders', `{ ${name}`);
      for (let n = 0; n < 20; n++) broker.send('shared', { id: `${name}-${n}` });
      for (const kind of ['slow', 'bad', 'flaky']) broker.send('stored', { id: `${kind}-stored-${name}` });
      await Promise.all(['orders', 'shared', 'stored'].map((queue) => broker.drained(queue)));
      const failures = (): Promise<CustodyEntry[]> => ledger.custody({ cause: 'terminal-failure', needsPerson: true });
      await expect.poll(failures, { interval: 500 }).toMatchObject([{ reason: /no/ }, { reason: /no/ }]);

      mended = true;
      expect(await ledger.redriveAll({ cause: 'terminal-failure' }, BY)).toEqual({ matched: 2, done: 2 });
      for (const cause of ['malformed', 'conflict'] as const)
        expect((await ledger.discardAll({ cause }, BY)).done).toBe(1);
      await expect.poll(() => count('orders')).toBeGreaterThanOrEqual(before + 27);
      await expect.poll(() => count(`quittance.outbox where state = 'pending' and due_at is not null`)).toBe(0);

      await ledger.inspect({ workflow: 'record', key: `bad-${name}`, tenant: 'hot' });
      await ledger.redriveAll({ key: `bad-${name}`, tenant: 'hot' }, BY);
      await ledger.custody({ consumer: 'orders' });
      await ledger.custody({ key: 'waits-7', tenant: 'hot' });
      await ledger.outbox({ state: 'blocked' });
      await ledger.list();
      await database.query(
        `update quittance.operations set retained_until = now() where key in ('bad-${name}', '${name}-1')`,
      );
      await ledger.prune();
    },
  };
}
