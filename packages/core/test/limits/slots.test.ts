import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Slots } from '../../src/limits/slots.ts';
import { systemRuntime } from '../../src/ports/runtime.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const newSlots = () => new Slots({ ...systemRuntime, now: () => Date.now() });

function ask(share, group) {
  const asked = { granted: false };
  asked.cancel = share.request(group, (free) => Object.assign(asked, { granted: true, free }));
  return asked;
}

const granted = (...requests) => requests.map((request) => request.granted);

test('suspects take turns in their group, and other work passes those that wait', () => {
  const share = newSlots().share(4);
  const requests = [2, 2, 2, undefined, 3, undefined].map((group) => ask(share, group));
  expect(granted(...requests)).toEqual([true, true, false, true, true, false]);
  requests[0].free();
  expect(granted(requests[2], requests[5])).toEqual([true, false]);
  expect(share.isIsolating()).toBe(true);
  for (const index of [1, 2, 4]) requests[index].free();
  expect(share.isIsolating()).toBe(false);
});

test('a suspect that runs alone has the whole worker', () => {
  const slots = newSlots();
  const [one, other] = [slots.share(2), slots.share(2)];
  const earlier = ask(other);
  const [suspect, later] = [ask(one, 1), ask(other)];
  expect([...granted(suspect, later), other.isIsolating()]).toEqual([false, false, true]);
  earlier.free();
  expect(granted(suspect, later)).toEqual([true, false]);
  suspect.free();
  expect([later.granted, other.isIsolating()]).toEqual([true, false]);
});

test('quick work goes on while a slow handler finishes, and cannot keep the suspect waiting after that', () => {
  const slots = newSlots();
  const [slow, quick] = [slots.share(2), slots.share(2)];
  const sample = ask(quick);
  vi.advanceTimersByTime(100);
  sample.free();

  const long = ask(slow);
  vi.advanceTimersByTime(1);
  const [suspect, anotherLong, short] = [ask(slow, 1), ask(slow), ask(quick)];
  expect(short.granted).toBe(false);
  vi.advanceTimersByTime(300);
  expect(granted(suspect, anotherLong, short)).toEqual([false, false, true]);

  long.free();
  const next = ask(quick);
  vi.advanceTimersByTime(10_000);
  short.free();
  expect(granted(suspect, next)).toEqual([true, false]);
  expect(vi.getTimerCount()).toBe(0);
});

test('work goes on at once when a waiting suspect is cancelled', () => {
  const share = newSlots().share(2);
  const [, suspect, later] = [ask(share), ask(share, 1), ask(share)];
  suspect.cancel();
  expect([later.granted, share.isIsolating()]).toEqual([true, false]);
});
