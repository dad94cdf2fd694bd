// On a virtual clock, with a stand-in for a broker from before KIP-219, which the local one cannot play.

import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel } from '../src/wire/channel.ts';

function channelTo(traits) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const connection = { healthy: true, throttledMs: 0, connect: async () => {}, destroy: () => {}, ...traits };
  return new Channel(connection, { host: 'broker', port: 9092 });
}

const replyAfter = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms, 'reply'));

test.for([
  [true, 15_000, 'reply'],
  [true, 29_000, 'broker:9092 gave no answer in 28000 ms'],
  [false, 15_000, 'broker:9092 gave no answer in 8000 ms'],
])('where a quota delays replies is %s, one after %i ms gives: %s', async ([delaysReplies, ms, outcome]) => {
  const result = channelTo({ delaysReplies })
    .call(replyAfter(ms), {})
    .catch(({ message }) => message);

  await vi.advanceTimersByTimeAsync(30_000);

  expect(await result).toBe(outcome);
});

test('a call behind one that gets no answer fails unsent', async () => {
  const channel = channelTo({});
  const behind = vi.fn();
  const results = Promise.allSettled([channel.call(replyAfter(60_000), {}), channel.call(behind, {})]);

  await vi.advanceTimersByTimeAsync(8_000);

  expect(await results).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  expect(behind).not.toHaveBeenCalled();
});
