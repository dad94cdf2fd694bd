import { confirmed, external, notApplied, PermanentError, transactional } from 'quittance';
import { createHarness } from 'quittance/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { insert } from '../worker/shop.ts';

const key = (order) => order.id;

async function harnessOf(handler, consumer) {
  const harness = await createHarness({ handler, consumer, setup: 'create table orders (id text)' });
  onTestFinished(harness.close);
  const deliver = async (...ids) => {
    for (const id of ids) await harness.deliver({ id });
  };
  const count = async () => (await harness.ledger.query('select from orders')).rowCount;
  return { ...harness, deliver, count };
}

it('starts no more attempts in a span than the rate limit allows, in order', async () => {
  const handler = transactional({ workflow: 'record', key, run: (order, { tx }) => insert(tx, order) });
  const { deliver, advance, count, ledger } = await harnessOf(handler, { rateLimit: { attempts: 2, per: '10s' } });
  await deliver('a', 'b', 'c', 'd', 'e');
  expect(await count()).toBe(2);
  await advance('9s');
  expect(await count()).toBe(2);
  await advance('5s');
  expect(await count()).toBe(4);
  await advance('15s');
  expect((await ledger.query('select id from orders')).rows.map(key)).toEqual(['a', 'b', 'c', 'd', 'e']);
});

describe('the breaker', () => {
  const consumer = { breaker: { failures: 2, pause: '10s' } };
  const retry = { attempts: 2, delay: '1s' };

  it('waits out an outage that would have spent every attempt, and tries one message for each pause', async () => {
    const outage = { on: true, calls: 0 };
    const run = (order, { tx }) => {
      outage.calls++;
      if (outage.on) throw new Error('the warehouse is down');
      return insert(tx, order);
    };
    const { deliver, advance, count, ledger } = await harnessOf(
      transactional({ workflow: 'record', key, retry, run }),
      consumer,
    );
    await deliver('a', 'b', 'c', 'd');
    await advance('60s');
    expect(outage.calls).toBeGreaterThan(3);
    expect(outage.calls).toBeLessThanOrEqual(2 + 6);
    outage.on = false;
    await advance('40s');
    expect(await count()).toBe(4);
    expect(await ledger.custody()).toEqual([]);
  });

  it('does the same for a provider that declines', async () => {
    let down = true;
    const attempt = (order) => (down ? notApplied('unavailable') : confirmed(order.id));
    const { deliver, advance, ledger } = await harnessOf(
      external({ workflow: 'charge', key, retry, attempt }),
      consumer,
    );
    await deliver('a', 'b', 'c');
    await advance('60s');
    down = false;
    await advance('40s');
    expect((await ledger.status()).workflows[0].counts).toEqual({ acknowledged: 3 });
  });

  it('never repeats a call whose outcome is unknown', async () => {
    const calls = [];
    const attempt = (order) => {
      calls.push(order.id);
      throw new Error('timed out');
    };
    const { deliver, advance } = await harnessOf(external({ workflow: 'charge', key, retry, attempt }), consumer);
    await deliver('a', 'b', 'c');
    expect(calls).toEqual(['a', 'b']);
    await advance('60s');
    expect(calls).toEqual(['a', 'b', 'c']);
  });

  it('is not tripped by permanent failures, nor kept open by bad messages', async () => {
    const run = (order, { tx }) => {
      if (order.id.startsWith('hopeless')) throw new PermanentError('no');
      if (order.id.startsWith('bad')) throw new Error('no');
      return insert(tx, order);
    };
    const { deliver, advance, count, ledger } = await harnessOf(
      transactional({ workflow: 'record', key, retry, run }),
      { ...consumer, concurrency: 1 },
    );
    await deliver('hopeless-1', 'hopeless-2', 'hopeless-3', 'a');
    expect(await count()).toBe(1);
    await deliver('bad-1', 'bad-2', 'b');
    await advance('60s');
    expect(await count()).toBe(2);
    await advance('15m');
    expect(await ledger.custody({ needsPerson: true })).toHaveLength(5);
  });
});

it('takes no message while a person has paused its workflow', async () => {
  const handler = transactional({ workflow: 'record', key, run: (order, { tx }) => insert(tx, order) });
  const { deliver, advance, count, ledger } = await harnessOf(handler, {});
  const why = { by: 'on-call', reason: 'a migration' };
  expect(await ledger.pause({ workflow: 'record' }, why)).toBe(true);
  // The receive that was open when the pause began must run out first.
  await advance('60s');
  await deliver('a');
  await advance('60s');
  expect(await count()).toBe(0);
  expect((await ledger.status()).workers[0].consumers[0]).toMatchObject({
    state: 'paused',
    reason: 'on-call: a migration',
  });
  expect(await ledger.resume({ workflow: 'record' }, why)).toBe(true);
  await advance('10s');
  expect(await count()).toBe(1);
  expect((await ledger.actions()).map(({ action }) => action)).toEqual(['resume', 'pause']);
});
