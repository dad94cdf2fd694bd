import { expect, it, onTestFinished, vi } from 'vitest';
import { LagMeter, lagOf } from '../../src/observe/lag.ts';

const at = new Date(100_000);
const worker = (lag, silentMs = 0) => ({ seenAt: new Date(at - silentMs), consumers: [{ name: 'orders', lag }] });
const figure = (messages, held, ageMs = 0) => ({ messages, partitions: { held, total: 4 }, ageMs });

it('adds up the workers of a consumer, and gives the age of the oldest figure', () => {
  expect(lagOf([worker(figure(5, 3, 1_000), 2_000), worker(figure(2, 1))], at)).toEqual([
    { consumer: 'orders', messages: 7, ageMs: 3_000 },
  ]);
});

it.each([
  ['a figure is stale', [worker(figure(5, 2, 8_000), 8_000), worker(figure(2, 2))]],
  ['a worker has none', [worker(null)]],
  ['a partition has no holder', [worker(figure(5, 3))]],
  ['a partition is counted twice', [worker(figure(5, 4)), worker(figure(2, 2))]],
])('gives no lag when %s', (_, workers) => {
  expect(lagOf(workers, at)).toEqual([{ consumer: 'orders' }]);
});

it('lists no consumer whose source has no lag', () => {
  expect(lagOf([worker(undefined)], at)).toEqual([]);
});

it.each([
  ['fails', () => Promise.reject(new Error('away')), 5_000],
  ['falls silent', () => new Promise(() => {}), 15_001],
])('drops the figure of a source that %s', async (_, next, afterMs) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const after = (ms, task) => clearTimeout.bind(null, setTimeout(task, ms));
  const meter = new LagMeter(
    { lag: vi.fn(next).mockResolvedValueOnce(figure(5, 4)) },
    { now: () => Date.now(), after },
  );
  void meter.run(new AbortController().signal);

  await vi.advanceTimersByTimeAsync(4_000);
  expect(meter.current).toEqual(figure(5, 4, 4_000));
  await vi.advanceTimersByTimeAsync(afterMs - 4_000);
  expect([meter.current, meter.ageMs]).toEqual([null, afterMs]);
});
