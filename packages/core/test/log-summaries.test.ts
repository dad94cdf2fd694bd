import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LogSummaries } from '../src/observe/log-summaries.ts';
import { systemRuntime } from '../src/ports/runtime.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function summarized() {
  const lines = { debug: [], info: [], warn: [], error: [] };
  const methods = Object.keys(lines).map((level) => [
    level,
    (fields, message) => lines[level].push({ message, ...fields }),
  ]);
  const summaries = new LogSummaries(systemRuntime);
  const log = summaries.around(Object.fromEntries(methods));
  const flood = (count, reason = (n) => `no order ord_${n}`) => {
    for (let n = 0; n < count; n++) log.error({ workflow: 'pay', key: n, reason: reason(n) }, 'it failed');
  };
  return { lines, summaries, flood };
}

test('a flood of one failure is ten lines and a count, and another failure still shows', () => {
  const { lines, flood } = summarized();
  flood(1_000);
  flood(1, () => 'the disk is full');
  vi.advanceTimersByTime(10_000);
  expect(lines.error.slice(10)).toMatchObject([
    { reason: 'the disk is full' },
    { message: 'repeated: it failed', workflow: 'pay', reason: 'no order ord_0', repeats: 990 },
  ]);
  expect(lines.debug).toHaveLength(990);
});

test('it stays a summary while it lasts, and is written in full once it has calmed', () => {
  const { lines, flood } = summarized();
  for (const count of [50, 50, 0]) {
    flood(count);
    vi.advanceTimersByTime(10_000);
  }
  expect(vi.getTimerCount()).toBe(0);
  flood(1);
  expect(lines.error.slice(10).map(({ repeats }) => repeats)).toEqual([40, 50, undefined]);
});

test('reasons that are all different are bounded too, and closing writes what is owed', () => {
  const { lines, summaries, flood } = summarized();
  flood(1_000, (n) => 'x'.repeat(n + 1));
  summaries.close();
  expect(lines.error).toHaveLength(111);
  expect(lines.error.at(-1).repeats).toBe(890);
  expect(vi.getTimerCount()).toBe(0);
});
