import { expect, test } from 'vitest';
import { isRefunded, mayCall, trialFor } from '../../src/reserve/crashes.ts';

test.each([
  ['its first crash', { owner: 'them', crashes: 0 }, false],
  ['a further crash among others', { owner: 'them', crashes: 1 }, true],
  ['a crash that it had alone', { owner: 'them', crashes: 1, alone: true }, false],
  ['an attempt that ended without a crash', { owner: undefined, crashes: 1 }, false],
])('whether an attempt is given back after %s', (_, snapshot, refunded) => {
  expect(isRefunded(snapshot)).toBe(refunded);
});

test.each([
  ['its last attempt', 3, 0, 32, true],
  ['the one after its last', 4, 0, 32, false],
  ['the one after its last, which crashed among others', 4, 1, 32, true],
  ['the one after its last, which crashed in a group of two', 4, 3, 32, true],
  ['its last attempt, after it crashed alone', 5, 3, 1, true, 5],
  ['the one after its last, which crashed alone', 6, 3, 1, false, 5],
  ['an early attempt, after as many crashes as it has attempts', 2, 3, 1, false],
])('whether a call may be made in %s', (_, attempts, crashes, concurrency, may, maxAttempts = 3) => {
  expect(mayCall({ attempts, crashes }, { maxAttempts, concurrency })).toBe(may);
});

test.each([
  [1, 0, 'none'],
  [2, 0, 'in-company'],
  [3, 1, 'alone'],
  [4, 2, 'failed'],
])('a custody row with %d lapses and %d lone readings has the trial %s', (lapses, loneReadings, trial) => {
  expect(trialFor({ lapses, loneReadings })).toBe(trial);
});
