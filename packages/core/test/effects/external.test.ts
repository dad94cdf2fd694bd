import { absent, confirmed, notApplied, PermanentError } from 'quittance';
import { expect, test } from 'vitest';
import { providerKey } from '../../src/run/external/provider-key.ts';
import { aborted, insert, latch, openShop, SHORT_LEASE, tampered } from '../worker/shop.ts';
import { BY, charging, provider, reviewOf } from './provider.ts';

async function deliver(options, consumer = {}) {
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(charging(options), consumer);
  return shop;
}

test('the intent is committed before the call, and the ack follows the evidence', async () => {
  const [called, reply] = [latch(), latch()];
  const shop = await deliver({
    attempt(_, { idempotencyKey }) {
      called.open(idempotencyKey);
      return reply.opened;
    },
  });
  const key = await called.opened;
  expect(await shop.inspect('a')).toMatchObject({
    state: 'pending-effect',
    calls: [{ providerKey: key, answer: undefined }],
  });
  await expect(
    shop.ledger.resolve({ workflow: 'record', key: 'a' }, { outcome: 'not-happened', ...BY }),
  ).rejects.toMatchObject({ code: 'NOT_INDETERMINATE' });

  reply.open(confirmed('ch_1'));
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
  expect([(await shop.inspect('a')).effect.id, await shop.rows()]).toEqual(['ch_1', ['ch_1']]);
});

test('the provider key never changes', () => {
  const key = providerKey(
    { tenant: '', workflow: 'charge-card', key: 'order-1' },
    { version: 1, hash: 'ab'.repeat(32) },
  );
  expect(key).toBe('565a2d35-6ca5-8bbe-b57d-610ca0c0a8d3');
});

test.each([
  ['a throw', () => Promise.reject(new Error('timeout'))],
  ['a PermanentError', () => Promise.reject(new PermanentError('no'))],
  ['a bare value', () => ({ outcome: 'confirmed', id: 'ch_1' })],
  ['a confirmation with no id', () => confirmed(undefined)],
  ['the cap', () => new Promise(() => {})],
])('with neither a window nor a lookup, %s waits for a person and is never repeated', async (_, outcome) => {
  let calls = 0;
  const attempt = () => {
    calls++;
    return outcome();
  };
  const shop = await deliver({ attempt, lease: { cap: '1s' } });
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ cause: 'indeterminate', dueAt: undefined }]);

  shop.send({ id: 'a' });
  await shop.drained();
  await shop.ledger.redrive({ workflow: 'record', key: 'a' }, BY);
  await expect
    .poll(async () => (await shop.ledger.custody()).map(({ dueAt }) => dueAt))
    .toEqual([undefined, undefined]);
  expect([calls, await shop.stateOf('a'), await reviewOf(shop)]).toEqual([1, 'effect-indeterminate', 'payments']);
});

test.each([
  ['a lookup', { lookup: true }, 1],
  ['a window', { idempotencyWindow: '24h' }, 2],
  ['both', { lookup: true, idempotencyWindow: '24h' }, 1],
])('a lost reply ends confirmed, with one charge, given %s', async (_, { lookup, idempotencyWindow }, calls) => {
  const bank = provider({ deduplicates: idempotencyWindow !== undefined, script: ['lose-reply'] });
  const shop = await deliver({ attempt: bank.attempt, lookup: lookup && bank.lookup, idempotencyWindow });
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
  expect([bank.keys.length, new Set(bank.keys).size, await shop.rows()]).toEqual([calls, 1, ['ch_1']]);
});

test('a repeat that would not end inside the window is not made', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await deliver({
    attempt: bank.attempt,
    idempotencyWindow: '10100ms',
    lease: { cap: '10s' },
    retry: { delay: () => 200 },
  });
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  expect(bank.keys).toHaveLength(1);
});

test('a later deploy cannot lengthen the window', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await openShop();
  shop.send({ id: 'a' });
  const first = await shop.start(charging({ attempt: bank.attempt }));
  await shop.drained();
  await first.stop();

  await shop.start(charging({ attempt: bank.attempt, idempotencyWindow: '24h' }));
  await shop.ledger.redrive({ workflow: 'record', key: 'a' }, BY);
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  expect(bank.keys).toHaveLength(1);
});

test('absent alone allows no repeat: lookups are bounded, and then a person decides', async () => {
  const bank = provider({ script: ['lose-request'] });
  let lookups = 0;
  const lookup = () => {
    lookups++;
    return absent();
  };
  const shop = await deliver({ attempt: bank.attempt, lookup, lookups: 3 });
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  expect([lookups, bank.keys.length, (await shop.inspect('a')).attempts]).toEqual([3, 1, 1]);
});

test('with absentAfter, only a lookup that began that long after the deadline allows a repeat', async () => {
  const bank = provider({ script: ['lose-request'] });
  const shop = await deliver({
    attempt: bank.attempt,
    lookup: bank.lookup,
    lookups: 2,
    absentAfter: '500ms',
    lease: { cap: '1s' },
  });
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');

  const [lost, repeat] = (await shop.inspect('a')).calls;
  expect(lost.answer).toMatchObject({ result: 'not-applied', from: 'lookup' });
  expect(repeat.at - lost.deadline).toBeGreaterThanOrEqual(500);
  expect(bank.charges).toHaveLength(1);
});

test('notApplied is retried, or fails for good, and leaves no doubt', async () => {
  const shop = await deliver({
    attempt: (_, { attemptNumber }) => notApplied('declined', { retry: attemptNumber < 2 }),
  });
  await shop.drained();
  expect(await shop.inspect('a')).toMatchObject({ state: 'terminal-failure', attempts: 2, reason: 'declined' });
});

test('a later notApplied does not clear an earlier call that has no result', async () => {
  const attempt = (_, { attemptNumber }) =>
    attemptNumber === 1 ? Promise.reject(new Error('timeout')) : notApplied('declined', { retry: false });
  const shop = await deliver({ attempt, idempotencyWindow: '24h' });
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  expect(await shop.stateOf('a')).toBe('effect-indeterminate');
});

test('a record that fails is retried without another call', async () => {
  const bank = provider();
  const record = (_, evidence, { tx, attemptNumber }) =>
    attemptNumber < 3 ? tx.query('select 1 / 0') : insert(tx, evidence);
  const shop = await deliver({ attempt: bank.attempt, record });
  await shop.drained();
  expect([bank.keys.length, await shop.rows()]).toEqual([1, ['ch_1']]);
});

test('a result that is known while the ledger is down is kept, past the end of the lease', async () => {
  const bank = provider();
  const shop = await openShop();
  const { calls } = shop.ledger['~store'];
  let down = false;
  const unless = (real, ...args) => (down ? Promise.reject(new Error('down')) : real(...args));
  const ledger = tampered(shop.ledger, { renew: unless, release: unless });
  ledger['~store'] = {
    ...ledger['~store'],
    calls: { ...calls, recordResult: (...args) => unless(calls.recordResult, ...args) },
  };
  const leaseEnded = latch();
  const attempt = (order, context) => {
    down = true;
    void aborted(context.signal).then(leaseEnded.open);
    return bank.attempt(order, context);
  };
  shop.send({ id: 'a' });
  await shop.start(charging({ attempt, lease: { duration: '1s' } }), {}, { ledger });
  await leaseEnded.opened;
  expect(shop.queue().acks).toBe(0);

  down = false;
  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(bank.keys).toHaveLength(1);
});

test('a worker that dies mid-call leaves it indeterminate, and a lookup settles it even on the last attempt', async () => {
  const bank = provider();
  const shop = await openShop();
  const options = { lookup: bank.lookup, lease: SHORT_LEASE, retry: { attempts: 1, delay: 1 } };
  const attempt = async (order, context) => {
    await bank.attempt(order, context);
    await doomed.crash();
  };
  const doomed = await shop.startCrashable(charging({ ...options, attempt }));
  shop.send({ id: 'a' });
  await expect.poll(() => shop.stateOf('a')).toBe('effect-indeterminate');

  await shop.start(charging({ ...options, attempt: bank.attempt }));
  await shop.drained();
  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(bank.keys).toHaveLength(1);
});

test('a worker whose lease ran out while its intent was committing does not call', async () => {
  const bank = provider();
  const shop = await openShop();
  const { calls } = shop.ledger['~store'];
  const thaw = latch();
  const ledger = tampered(shop.ledger, { renew: () => new Promise(() => {}) });
  const recordIntent = async (...args) => {
    const intended = await calls.recordIntent(...args);
    await thaw.opened;
    return intended;
  };
  ledger['~store'] = { ...ledger['~store'], calls: { ...calls, recordIntent } };
  shop.send({ id: 'a' });
  await shop.start(charging({ attempt: bank.attempt, lease: { duration: '1s' } }), {}, { ledger });
  await expect.poll(() => shop.stateOf('a')).toBe('effect-indeterminate');

  thaw.open();
  await shop.drained();
  expect((await shop.inspect('a')).calls.map(({ answer }) => answer.result)).toEqual(['not-applied', 'confirmed']);
  expect(bank.keys).toHaveLength(1);
});

test('losing the delivery does not cut a call short', async () => {
  const shop = await openShop({ lease: { kind: 'connection' } });
  const attempt = async (_, { signal }) => {
    shop.broker.faults.expireLeases('orders');
    await expect.poll(() => shop.queue().deliveries).toBe(2);
    signal.throwIfAborted();
    return confirmed('ch_1');
  };
  shop.send({ id: 'a' });
  await shop.start(charging({ attempt }));
  await shop.drained();
  expect(await shop.rows()).toEqual(['ch_1']);
});

test('options that cannot work together are refused', () => {
  const attempt = () => confirmed('x');
  expect(() => charging({ attempt, absentAfter: '1m' })).toThrow('absentAfter has no effect without lookup');
  expect(() => charging({ attempt, idempotencyWindow: '60d' })).toThrow('below idempotencyWindow');
  expect(() => charging({})).toThrow('attempt');
});
