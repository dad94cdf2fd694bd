import { setImmediate as turn } from 'node:timers/promises';
import { systemRuntime } from '@quittance/core';
import { type TransactionalContext, transactional, type WorkerOptions } from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { crashableWorker, type MemoryBroker, memoryBroker } from 'quittance/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';

const ledger = pgliteLedger();
beforeAll(async () => {
  await ledger.migrate();
  await ledger.query('create table effects (workflow text)');
});
afterAll(() => ledger.close());

const effects = async (workflow: string) =>
  (await ledger.query('select 1 from effects where workflow = $1', [workflow])).rows.length;

function workerOn(
  broker: MemoryBroker,
  workflow: string,
  afterWrite: (context: TransactionalContext) => unknown = () => {},
  options: Partial<WorkerOptions> = {},
) {
  const handler = transactional({
    workflow,
    key: () => 'k',
    lease: { duration: '1s' },
    async run(_, context) {
      await context.tx.query('insert into effects values ($1)', [workflow]);
      await afterWrite(context);
    },
  });
  const consumers = [{ source: broker.source('q'), handler }];
  const worker = crashableWorker({ ledger, logger: false, consumers, ...options });
  onTestFinished(async () => void (await worker.stop()));
  return worker;
}

test.each(['message', 'connection'] as const)(
  'a crash inside a transaction leaves no effect and settles nothing (%s lease)',
  async (kind) => {
    const broker = memoryBroker({ lease: { kind } });
    let crashed: Promise<void> | undefined;
    let signal: AbortSignal | undefined;
    let ranOn = false;
    const victim = workerOn(broker, kind, async (context) => {
      signal = context.signal;
      crashed = victim.crash();
      await context.tx.query('select 1').catch(() => {});
      ranOn = true;
    });
    await victim.start();
    broker.send('q', {});
    await expect.poll(() => crashed !== undefined).toBe(true);
    await crashed;
    expect(await effects(kind)).toBe(0);
    expect(await ledger.inspect({ workflow: kind, key: 'k' })).toMatchObject({ state: 'reserved', fence: 1 });
    expect(broker.inspect('q')).toMatchObject({ acks: 0, releases: 0 });

    await workerOn(broker, kind).start();
    await broker.drained('q');
    expect(await effects(kind)).toBe(1);
    expect({ ranOn, aborted: signal?.aborted }).toEqual({ ranOn: false, aborted: false });
  },
);

test('a worker that never crashes is an ordinary one', async () => {
  const broker = memoryBroker();
  const worker = workerOn(broker, 'ordinary');
  await worker.start();
  broker.send('q', {});
  await broker.drained('q');
  await worker.stop();
  expect(await ledger.inspect({ workflow: 'ordinary', key: 'k' })).toMatchObject({ state: 'acknowledged' });
});

test('a crashed worker leaves no timer or signal listener, takes no message, and cannot start again', async () => {
  const timers = new Set<object>();
  const after = (ms: number, callback: () => void) => {
    const cancel = systemRuntime.after(ms, () => timers.delete(cancel) && callback());
    timers.add(cancel);
    return () => void (timers.delete(cancel) && cancel());
  };
  const runtime = { ...systemRuntime, after };
  const broker = memoryBroker({ '~runtime': runtime });
  const listeners = process.listenerCount('SIGTERM');
  const worker = workerOn(broker, 'idle', undefined, { '~runtime': runtime });
  const running = worker.run();
  broker.send('q', {});
  await broker.drained('q');

  await worker.crash();
  await running;
  broker.send('q', {});
  await turn();
  expect(timers.size).toBe(0);
  expect(process.listenerCount('SIGTERM')).toBe(listeners);
  expect(broker.inspect('q')).toMatchObject({ ready: 1, inFlight: 0 });
  await expect(worker.start()).rejects.toMatchObject({ code: 'WORKER_STATE' });
});

test('a crash while starting fails the start', async () => {
  const worker = workerOn(memoryBroker(), 'starting');
  const starting = worker.start().catch((error) => error);
  await worker.crash();
  expect(await starting).toMatchObject({ code: 'WORKER_STATE' });
});

test("wrong options get createWorker's own error", () => {
  expect(() => crashableWorker({ consumers: [] } as never)).toThrow(/ledger must be made by/);
});

test('a source keeps the name that the ledger knows, as it does on any worker', async () => {
  const broker = memoryBroker();
  const handler = transactional({ workflow: 'renamed', key: () => 'k', run: (_, { tx }) => tx.query('select') });
  for (const name of ['first', 'second']) {
    const source = { ...broker.source('q'), name, formerNames: (known: readonly string[]) => [...known] };
    const worker = workerOn(broker, 'renamed', undefined, { consumers: [{ source, handler }] });
    await worker.start();
    expect(worker.health().consumers).toMatchObject([{ name: 'first' }]);
    await worker.stop();
  }
});
