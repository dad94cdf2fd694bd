import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { DeliveryRenewer } from '../../src/lease/delivery-renewer.ts';
import { virtualTime } from './time.ts';

const answering = (status) => async (deliveries) => deliveries.map(() => ({ status }));

/** A feed that asks for leases of 6 s. `extend` answers for the broker. */
function feed({ extend = answering('extended'), ...lease } = {}) {
  const { clock, start, elapsed, until } = virtualTime();
  const [extensions, warnings] = [[], []];
  const availability = { downForMs: 0 };
  const subscription = {
    scope: { lease: { kind: 'message', minMs: 0, maxMs: 600_000, ...lease } },
    extend(deliveries, ms) {
      extensions.push({ at: elapsed(), ms, ids: deliveries.map(({ id }) => id) });
      return extend(deliveries, clock);
    },
  };
  const services = { runtime: clock, availability, log: { warn: ({ reason }) => warnings.push(reason) } };
  const renewer = new DeliveryRenewer(subscription, services, { leaseMs: 6_000, capMs: 10_000 });
  const receive = (id = 'a', lost = undefined) => {
    const inFlight = {
      delivery: { id, lost },
      receivedAt: clock.now(),
      redactor: { reason: (text) => `redacted ${text}` },
      lost: false,
      lose: () => Object.assign(inFlight, { lost: true, lostAt: elapsed() }),
      noteLease: (endsAt) => Object.assign(inFlight, { endsAt: endsAt - start }),
    };
    renewer.keep(inFlight);
    return inFlight;
  };
  const extendedAt = () => extensions.map(({ at }) => at);
  return { clock, until, renewer, receive, availability, extensions, extendedAt, warnings };
}

test('a lease is extended once a third of it has passed, and not after it is dropped', async () => {
  const { until, renewer, receive, extendedAt, warnings } = feed();
  const held = receive();
  expect(held.endsAt).toBe(6_000);
  await until(5_000);
  renewer.drop(held);
  await until(20_000);
  expect([extendedAt(), held.endsAt, held.lost, warnings]).toEqual([[2_000, 4_000], 10_000, false, []]);
});

test.each([
  [{ minMs: 12_000 }, 12_000],
  [{ maxMs: 3_000 }, 3_000],
])('a lease keeps within the bounds of the broker, %o', async (bounds, ms) => {
  const { until, receive, extensions } = feed(bounds);
  receive();
  await until(ms / 3);
  expect(extensions).toEqual([{ at: ms / 3, ms, ids: ['a'] }]);
});

test("no extension reaches past the broker's total, and the delivery is lost when the last runs out", async () => {
  const { until, receive, extendedAt } = feed({ totalMs: 10_000 });
  const held = receive();
  await until(20_000);
  expect([extendedAt(), held.lostAt]).toEqual([[2_000, 4_000], 10_000]);
});

test('a worker whose ledger has been down for longer than the cap lets its leases run out', async () => {
  const { until, receive, availability, extendedAt } = feed();
  const held = receive();
  availability.downForMs = 10_000;
  await until(2_000);
  availability.downForMs = 10_001;
  await until(20_000);
  expect([extendedAt(), held.lostAt]).toEqual([[2_000], 8_000]);
});

test('only what the broker has extended counts as extended, and only what it has lost as lost', async () => {
  const { until, receive, extensions } = feed({
    extend: async (deliveries) => deliveries.map(({ id }) => (id === 'unanswered' ? undefined : { status: id })),
  });
  const held = ['extended', 'lost', 'unknown', 'unanswered'].map((id) => receive(id));
  await until(3_000);
  expect(held.map(({ endsAt }) => endsAt)).toEqual([8_000, 6_000, 6_000, 6_000]);
  expect(held.map(({ lost }) => lost)).toEqual([false, true, false, false]);
  expect(extensions[1]).toMatchObject({ at: 3_000, ids: ['unknown', 'unanswered'] });
});

test.each([
  ['fails', () => Promise.reject(new Error('refused')), 3_000, 'redacted refused'],
  ['never answers', () => new Promise(() => {}), 17_000, 'redacted extend gave no answer in 15000 ms.'],
])('an extension that %s is logged, and tried again', async (_, extend, againAt, warning) => {
  const { until, receive, extendedAt, warnings } = feed({ extend });
  const held = receive();
  await until(againAt);
  expect([extendedAt(), held.endsAt, warnings[0]]).toEqual([[2_000, againAt], 6_000, warning]);
});

test('a drop gives the extension that is on its way, whose answer then marks nothing as lost', async () => {
  const { until, renewer, receive } = feed({ extend: (_, clock) => clock.sleep(500).then(() => [{ status: 'lost' }]) });
  const held = receive();
  await until(2_000);
  let answered = false;
  void renewer.drop(held).then(() => {
    answered = true;
  });
  await until(2_499);
  expect(answered).toBe(false);
  await until(2_500);
  expect([answered, held.lost]).toEqual([true, false]);
});

test('a closed renewer leaves no timer', () => {
  const { clock, renewer, receive } = feed();
  receive();
  renewer.close();
  expect(clock.nextAt).toBe(Infinity);
});

test('the end of a connection loses what is still held on it, and what comes after, with no extension', async () => {
  const { until, renewer, receive, extensions } = feed({ kind: 'connection' });
  const connection = new AbortController();
  const [settled, held, other] = ['a', 'b', 'c'].map((id) => receive(id, connection.signal));
  renewer.drop(settled);
  await until(20_000);
  connection.abort();
  const late = receive('d', connection.signal);
  renewer.drop(late);
  renewer.close();
  expect([settled.lost, held.lost, other.lost, late.lost, extensions]).toEqual([false, true, true, true, []]);
});

test('a delivery that was lost before it came can be dropped', () => {
  const { renewer, receive } = feed({ kind: 'connection' });
  const late = receive('a', AbortSignal.abort());
  expect([late.lost, renewer.drop(late)]).toEqual([true, undefined]);
});

test('a signal has one listener while any delivery has it, and none otherwise', () => {
  const { renewer, receive } = feed({ kind: 'connection' });
  const { signal } = new AbortController();
  const listeners = () => getEventListeners(signal, 'abort').length;
  const held = [receive('a', signal), receive('b', signal)];
  expect(listeners()).toBe(1);
  for (const each of held) renewer.drop(each);
  expect(listeners()).toBe(0);
  receive('c', signal);
  expect(listeners()).toBe(1);
});
