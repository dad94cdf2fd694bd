import { expect, test, vi } from 'vitest';
import { systemRuntime } from '../../src/ports/runtime.ts';
import { Pruner } from '../../src/retention/pruner.ts';

/** A pruner on a virtual clock. Its store is scripted, because only the pace is under test. */
function startPruner({ onTestFinished }, answer) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const prune = vi.fn(answer);
  const log = { debug() {}, warn: vi.fn() };
  const ledger = { store: { retention: { prune } }, availability: { down: false } };
  const pruner = new Pruner({ runtime: { ...systemRuntime, now: () => Date.now(), random: () => 0.5 }, log, ledger });
  pruner.start();
  return { pruner, prune, log };
}

test('looks soon after the start, about once a minute when idle, and never after the stop', async (context) => {
  const { pruner, prune } = startPruner(context, async () => ({ pruned: 0, more: false }));
  await vi.advanceTimersByTimeAsync(1000);
  expect(prune).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(prune.mock.calls.length).toBeLessThan(90);
  await pruner.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test('goes straight on while more is due', async (context) => {
  let due = 50;
  const { pruner } = startPruner(context, async () => ({ pruned: 500, more: --due > 0 }));
  await vi.advanceTimersByTimeAsync(1000);
  expect(due).toBe(0);
  await pruner.stop();
});

test('logs a failure and tries again', async (context) => {
  const { pruner, prune, log } = startPruner(context, () => Promise.reject(new Error('lock timeout')));
  await vi.advanceTimersByTimeAsync(3000);
  expect(prune).toHaveBeenCalledTimes(2);
  expect(log.warn).toHaveBeenCalledWith({ reason: 'lock timeout' }, expect.stringContaining('pruning failed'));
  await pruner.stop();
});
