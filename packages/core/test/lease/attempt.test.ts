import { expect, test } from 'vitest';
import { QuittanceError } from '../../src/errors.ts';
import { AttemptLease } from '../../src/lease/attempt-lease.ts';
import { ReservationRenewer } from '../../src/lease/reservation-renewer.ts';
import { virtualTime } from './time.ts';

const STOPPING = new QuittanceError('STOPPING', 'The worker is stopping.');

/** One running attempt, whose lease lasts 3 s. `renew` answers for the ledger. */
function running({ renew = async (renewals) => renewals.map(() => true), ...given } = {}) {
  const { clock, elapsed, until } = virtualTime();
  const policy = { durationMs: 3_000, stallAfterMs: 600_000, capMs: 600_000, ...given };
  const [renewals, beats, endings] = [[], [], []];
  const store = {
    renew(asked) {
      renewals.push(asked.map((renewal) => ({ at: elapsed(), ...renewal })));
      return renew(asked, clock);
    },
  };
  const renewer = new ReservationRenewer(store, clock, [policy]);
  const begin = (reservation) => {
    const lease = new AttemptLease(reservation, policy, clock.now(), clock);
    renewer.keep(lease);
    return lease;
  };
  const lease = begin('a');
  lease.listener = { beat: () => beats.push(elapsed()), ended: ({ code }) => endings.push([code, elapsed()]) };
  const renewedAt = () => renewals.map(([first]) => first?.at);
  return { clock, until, renewer, begin, lease, renewals, renewedAt, beats, endings };
}

const slowly = (ms) => (renewals, clock) => clock.sleep(ms).then(() => renewals.map(() => true));
const down = () => Promise.reject(new Error('down'));

test('a reservation is renewed once a third of it has passed, and not after it is dropped', async () => {
  const { until, renewer, lease, renewals, renewedAt, beats } = running({ stallAfterMs: 2_000 });
  await until(1_500);
  lease.advance();
  await until(3_000);
  expect(renewals[0]).toEqual([{ at: 1_000, reservation: 'a', leaseMs: 3_000 }]);
  expect(lease.isHeld()).toBe(true);

  renewer.drop(lease);
  await until(9_000);
  expect(renewedAt()).toEqual([1_000, 2_000, 3_000]);
  expect(beats).toEqual([1_000, 2_000, 3_000]);
});

test('a closed renewer renews nothing, and leaves no timer', () => {
  const { clock, renewer } = running();
  renewer.close();
  expect(clock.nextAt).toBe(Infinity);
});

test('a slow renewal is not sent twice, and counts from when it was asked for', async () => {
  const { clock, until, renewer, lease, renewedAt } = running({ renew: slowly(1_000) });
  await until(2_050);
  expect(renewedAt()).toEqual([1_050]);

  renewer.drop(lease);
  clock.leap(1_999);
  expect(lease.isHeld()).toBe(true);
  clock.leap(1);
  expect(lease.isHeld()).toBe(false);
});

test.each([
  [20_000, 18_000],
  [60_000, 55_000],
])('a cap of %d ms ends even an attempt that advances, once, at %d ms', async (capMs, endsAt) => {
  const { until, lease, endings } = running({ capMs, durationMs: 30_000 });
  const { signal } = lease;
  await until(endsAt - 1);
  lease.advance();
  expect([signal.aborted, lease.signal.aborted, lease.isHeld()]).toEqual([false, false, true]);
  expect(() => lease.throwIfEnded()).not.toThrow();

  await until(capMs);
  lease.end(STOPPING);
  expect(endings).toEqual([['LEASE_CAP', endsAt]]);
  expect([signal.reason.code, lease.ended.code, lease.isHeld()]).toEqual(['LEASE_CAP', 'LEASE_CAP', false]);
  expect(() => lease.throwIfEnded()).toThrow('lease.cap');
});

test('a worker that wakes past the cap holds nothing, though no timer has fired yet', () => {
  const { clock, lease } = running({ capMs: 1_000 });
  clock.leap(1_000);
  expect([lease.isHeld(), lease.signal.aborted]).toEqual([false, true]);
});

test('an attempt stalls when it has not advanced for stallAfter', async () => {
  const { until, lease, endings } = running({ stallAfterMs: 200 });
  await until(150);
  lease.advance();
  await until(1_000);
  expect(endings).toEqual([['LEASE_STALLED', 350]]);
});

test('time in the queue for a connection is no stall, and puts the cap off by just that long', async () => {
  const { until, lease, endings } = running({ capMs: 2_000, stallAfterMs: 2_000 });
  await until(500);
  lease.setQueued(true);
  await until(5_500);
  lease.setQueued(false);
  await until(9_000);
  expect(endings).toEqual([['LEASE_CAP', 6_800]]);
});

test('a refused renewal ends that attempt alone, and is not asked for again', async () => {
  const { until, begin, renewals, endings } = running({
    renew: async (asked) => asked.map(({ reservation }) => reservation === 'b'),
  });
  const other = begin('b');
  await until(2_500);
  expect([endings, other.isHeld()]).toEqual([[['FENCED', 1_050]], true]);
  expect(renewals.map((asked) => asked.map(({ reservation }) => reservation))).toEqual([['a', 'b'], ['b']]);
});

test('a refusal that comes after the attempt has finished ends nothing', async () => {
  const { until, renewer, lease, endings } = running({ renew: (_, clock) => clock.sleep(500).then(() => [false]) });
  await until(1_100);
  renewer.drop(lease);
  await until(2_000);
  expect(endings).toEqual([]);
});

test('while the ledger is down, an attempt goes on until its reservation has run out', async () => {
  const { until, endings } = running({ renew: down });
  await until(4_000);
  expect(endings).toEqual([['LEDGER_UNAVAILABLE', 3_000]]);
});

test('a checkpoint is sent at once, and again only until the ledger has it', async () => {
  const answers = [down];
  const { until, lease, renewals } = running({ renew: async () => answers.shift()?.() ?? [true] });
  lease.checkpoint = '7';
  await until(2_500);
  expect(renewals.flat().map(({ at, checkpoint }) => [at, checkpoint])).toEqual([
    [150, '7'],
    [300, '7'],
    [1_350, undefined],
    [2_400, undefined],
  ]);
});

test('a stop ends and counts the attempts that were still running', () => {
  const { renewer, begin, endings } = running();
  begin('b').end(STOPPING);
  expect([renewer.endAll(STOPPING), endings]).toEqual([1, [['STOPPING', 0]]]);
});

test.each([
  [3_000, 1_500, false],
  [3_000, 1_501, true],
  [60_000, 3_000, false],
  [60_000, 3_001, true],
])('under a lease of %d ms, whether a pause of %d ms is a freeze', async (durationMs, pauseMs, froze) => {
  const { clock, until, lease } = running({ durationMs });
  await until(6_000);
  clock.leap(pauseMs);
  lease.end(STOPPING);
  expect(lease.froze).toBe(froze);
});

test('a freeze is remembered, and one after the end does not count', async () => {
  const { clock, until, begin, lease } = running();
  const over = begin('b');
  over.end(STOPPING);
  clock.leap(2_000);
  await until(3_000);
  expect([lease.froze, over.froze]).toEqual([true, false]);
});
