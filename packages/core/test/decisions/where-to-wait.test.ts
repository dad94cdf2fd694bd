import { expect, test } from 'vitest';
import { canRunAtBroker, whereToWait } from '../../src/reserve/where-to-wait.ts';

const scopeOf = ({ totalMs, deliveryLimit, maxReleaseDelayMs = 60_000 }) => ({
  lease: { kind: 'message', totalMs },
  deliveryLimit,
  maxReleaseDelayMs,
});

test.each([
  ['busy', 5_000, 'a duplicate is never released', {}, 'here'],
  ['busy', 5_000, 'it has waited for a whole cap', { waitedMs: 10_000 }, 'custody'],
  ['busy', 10, 'one delivery is left', { deliveryLimit: 3, receiveCount: 2 }, 'custody'],
  ['busy', 10, 'two deliveries are left', { deliveryLimit: 3, receiveCount: 1 }, 'here'],
  ['refused', 1_000, 'it has waited for a whole cap', { waitedMs: 10_000 }, 'custody'],
  ['deferred', 5_000, 'a release would spend a delivery', {}, 'here'],
  ['deferred', 5_000, 'its followers may pass', { releasesKey: true, orderingKey: 'a' }, 'custody'],
  ['deferred', 5_000, 'it has no followers to let pass', { releasesKey: true }, 'here'],
  ['unpublished', 1_000, 'the relay has had little time', { waitedMs: 2_999 }, 'here'],
  ['unpublished', 1_000, 'the relay has had three seconds', { waitedMs: 3_000 }, 'custody'],
  ['retry', 999, 'that is not worth a delivery', {}, 'here'],
  ['retry', 1_000, 'the broker can delay it', {}, 'broker'],
  ['retry', 60_000, 'the broker can just delay it that long', {}, 'broker'],
  ['retry', 60_001, 'the broker cannot delay it that long', {}, 'custody'],
  ['retry', 5_000, 'the broker cannot delay at all', { maxReleaseDelayMs: 0 }, 'here'],
  ['retry', 5_000, 'it has an ordering key', { orderingKey: 'a', waitedMs: 25_000 }, 'here'],
  ['retry', 5_000, 'it has an ordering key and has waited long', { orderingKey: 'a', waitedMs: 25_001 }, 'custody'],
  ['retry', 5_000, "the next attempt fits in the broker's total", { totalMs: 20_000, ageMs: 5_000 }, 'broker'],
  ['retry', 5_000, 'the next attempt would outlast that total', { totalMs: 20_000, ageMs: 5_001 }, 'custody'],
])('a wait (%s, %d ms) where %s', (cause, forMs, _, given, place) => {
  const { ageMs = 0, waitedMs = 0, receiveCount, orderingKey } = given;
  const circumstances = {
    scope: scopeOf(given),
    delivery: { receiveCount, orderingKey },
    ageMs,
    waitedMs,
    capMs: 10_000,
  };
  expect(whereToWait({ cause, forMs, releasesKey: given.releasesKey }, circumstances)).toBe(place);
});

test.each([
  ['its first delivery, whatever the limit', { deliveryLimit: 1, receiveCount: 1 }, true],
  ['a redelivery near the limit', { deliveryLimit: 3, receiveCount: 2 }, false],
  ['a redelivery far from the limit', { deliveryLimit: 4, receiveCount: 2 }, true],
  ["a cap that just fits the broker's total", { totalMs: 500 }, true],
  ['a cap that does not', { totalMs: 499 }, false],
])("whether a message runs on the broker's copy, given %s", (_, given, runs) => {
  expect(canRunAtBroker(scopeOf(given), { receiveCount: given.receiveCount }, 500)).toBe(runs);
});
