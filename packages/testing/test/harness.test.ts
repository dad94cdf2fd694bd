import { once } from 'node:events';
import { setTimeout as realDelay } from 'node:timers/promises';
import { confirmed, external, PermanentError, type TransactionalOptions, transactional } from 'quittance';
import { createHarness, type HarnessOptions } from 'quittance/testing';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';

const Order = z.object({ id: z.string() });
const order = { id: 'a' };
const INSERT = "insert into orders values ('a')";

function recording(options: Partial<TransactionalOptions<typeof Order>> = {}) {
  return transactional({
    workflow: 'record-order',
    schema: Order,
    key: ({ id }) => id,
    run: (_, { tx }) => tx.query(INSERT),
    ...options,
  });
}

async function open(handler: HarnessOptions['handler'], options: Partial<HarnessOptions> = {}) {
  const harness = await createHarness({ handler, setup: 'create table orders (id text)', patience: '20s', ...options });
  onTestFinished(harness.close);
  return { ...harness, rows: async () => (await harness.ledger.query('select from orders')).rowCount };
}

// Postgres starts once, and that must not count against whichever test comes first.
beforeAll(async () => (await createHarness({ handler: recording() })).close(), 180_000);

describe('deliver', () => {
  it('returns the settlement and the evidence, and runs no duplicate', async () => {
    const { deliver, rows } = await open(recording());
    expect(await deliver(order)).toMatchObject({ settlement: 'acked', evidence: { state: 'acknowledged', key: 'a' } });
    expect(await deliver(order)).toMatchObject({ settlement: 'acked', evidence: { deliveries: { length: 2 } } });
    expect(await rows()).toBe(1);
  });

  it('reports the ack of a message that follows a list, or several at once', async () => {
    const { deliver } = await open([recording(), recording({ workflow: 'again' })]);
    for (const ids of [['a'], ['b'], ['c', 'd', 'e'], ['f']]) {
      const outcomes = await Promise.all(ids.map((id) => deliver({ id })));
      expect(outcomes.map(({ settlement }) => settlement)).toEqual(ids.map(() => 'acked'));
    }
  });

  it('spends an attempt on a swallowed error, as a real worker does', async () => {
    const run = (_, { tx }) => tx.query('select 1 / 0').catch(() => {});
    const { deliver } = await open(recording({ run, retry: { attempts: 1 } }));
    expect(await deliver(order)).toMatchObject({ evidence: { state: 'terminal-failure', fence: 1 } });
  });

  it('acks two copies that arrive together', async () => {
    const { deliver, rows } = await open(recording());
    const outcomes = await Promise.all([deliver(order), deliver(order)]);
    expect(outcomes.map(({ settlement }) => settlement)).toEqual(['acked', 'acked']);
    expect(await rows()).toBe(1);
  });

  it('shows why a message that has no operation is in custody', async () => {
    const { deliver } = await open(recording());
    expect(await deliver({ id: 5 })).toMatchObject({
      settlement: 'handed-over',
      evidence: undefined,
      custody: { cause: 'invalid', dueAt: undefined },
    });
  });

  it('gives the evidence of the handler at which a list stopped, and resumes it after a redrive', async () => {
    let broken = true;
    const second = recording({
      workflow: 'second',
      run: (_, { tx }) => (broken ? Promise.reject(new PermanentError('no stock')) : tx.query(INSERT)),
    });
    const { deliver, advance, inspect, ledger } = await open([recording(), second]);
    const { messageId, ...outcome } = await deliver(order, { headers: { 'quittance-id': 'carried' } });
    expect(outcome).toMatchObject({ settlement: 'handed-over', evidence: { workflow: 'second', reason: 'no stock' } });

    broken = false;
    await ledger.redrive({ workflow: 'second', key: 'a' }, { by: 'a test', reason: 'Restocked.' });
    await advance('1s');
    expect(await inspect(messageId)).toMatchObject({ messageId: 'carried', settlement: 'acked', custody: undefined });
  });

  it.each(['publication', 'handoff'] as const)('follows a message to its end under ackAfter: %s', async (ackAfter) => {
    const handler = recording({ run: (body, { outbox }) => outbox.add('receipts', { body, headers: { v: '1' } }) });
    const { deliver, published } = await open(handler, { destinations: ['receipts'], consumer: { ackAfter } });
    expect(await deliver(order)).toMatchObject({ settlement: 'acked' });
    expect(published('receipts')).toMatchObject([{ body: order, headers: { v: '1' } }]);
    expect(() => published('other')).toThrow('Add it to destinations');
  });

  it('names a handler that hangs, and aborts it at close', async () => {
    let given: AbortSignal | undefined;
    const run: TransactionalOptions['run'] = async (_, { tx, signal }) => {
      given = signal;
      await tx.query(INSERT);
      await once(signal, 'abort');
    };
    const { deliver, close } = await open(recording({ run }), { patience: 100 });
    await expect(deliver(order)).rejects.toThrow(/run of record-order has not returned after 100ms.*advance\(\)/);
    await close();
    expect(given?.aborted).toBe(true);
  });
});

describe('time', () => {
  it('stands still while a handler or its schema waits on real I/O, even in the middle of an advance', async () => {
    const handler = recording({
      schema: Order.refine(() => realDelay(20, true)),
      lease: { cap: 50 },
      retry: { delay: () => '1m' },
      async run(_, { tx, attemptNumber }) {
        await realDelay(100);
        await tx.query(INSERT);
        if (attemptNumber === 1) throw new Error('not yet');
      },
    });
    const { deliver, advance, inspect } = await open(handler);
    const { messageId, evidence } = await deliver(order);
    expect(evidence?.reason).toBe('not yet');
    await advance('1h');
    expect(await inspect(messageId)).toMatchObject({ settlement: 'acked', evidence: { attempts: 2 } });
  });

  it.each([
    ['the worker', 500, 'unsettled'],
    ['the broker', 600_000, 'released'],
    ['custody', 86_400_000, 'handed-over'],
  ])('brings each retry that waits with %s when it is due', async (_, delayMs, settlement) => {
    const handler = recording({ retry: { delay: () => delayMs }, run: () => Promise.reject(new Error('down')) });
    const { deliver, advance, inspect } = await open(handler);
    const first = await deliver(order);
    expect(first.settlement).toBe(settlement);
    await advance(2 * delayMs - 1);
    expect((await inspect(first.messageId)).evidence?.attempts).toBe(2);
    // Custody is polled twice a second.
    await advance(settlement === 'handed-over' ? 500 : 1);
    expect((await inspect(first.messageId)).evidence?.attempts).toBe(3);
  });

  it('reaches the default cap with every lease renewed, though the handler ignores its signal', async () => {
    let given: AbortSignal | undefined;
    const handler = external({
      workflow: 'charge',
      key: () => 'a',
      lease: { stallAfter: '15m' },
      attempt(_, { signal }) {
        given = signal;
        return new Promise(() => {});
      },
    });
    const { deliver, advance } = await open(handler);
    const pending = deliver(order);
    await advance('14m');
    expect(given?.aborted).toBe(false);
    await advance('2m');
    expect(await pending).toMatchObject({
      custody: { cause: 'indeterminate', reason: expect.stringContaining('lease.cap (15m)') },
      evidence: { state: 'effect-indeterminate', deliveries: [{ settlement: { leaseLost: false } }] },
    });
  });

  it('passes for retries that hang too, while deliver tells of the first attempt', async () => {
    const run: TransactionalOptions['run'] = async (_, { tx, signal }) => {
      await tx.query(INSERT);
      await once(signal, 'abort');
    };
    const handler = recording({ run, lease: { cap: '1m' }, retry: { attempts: 2 } });
    const { deliver, advance, inspect, rows } = await open(handler, { patience: 100 });
    const pending = deliver(order);
    await advance('1h');
    const { messageId, evidence } = await pending;
    expect(evidence).toMatchObject({ state: 'received', attempts: 1 });
    expect((await inspect(messageId)).evidence).toMatchObject({ state: 'terminal-failure', attempts: 2 });
    expect(await rows()).toBe(0);
  });
});

describe('a harness', () => {
  it('begins empty and at the present, whatever the last one did, which can no longer reach it', async () => {
    const last = await open(recording(), { setup: 'create schema shop; create table orders (id text)' });
    await last.deliver(order);
    await last.advance('20d');
    await last.close();

    const next = await open(external({ workflow: 'record-order', key: () => 'a', attempt: () => confirmed('x') }));
    const { evidence } = await next.deliver(order);
    expect(evidence).toMatchObject({ effect: { id: 'x' }, deliveries: { length: 1 } });
    expect(evidence?.effect?.at.getTime()).toBeLessThan(Date.now() + 3_600_000);
    expect(await next.rows()).toBe(0);
    await next.ledger.query('create schema shop');
    for (const use of [last.rows(), last.deliver(order), last.advance(1)]) await expect(use).rejects.toThrow('closed');
  });

  it.each([
    [{ handlers: [] }, "Did you mean 'handler'?"],
    [{ handler: () => {} }, /^handler must be a handler/],
    [{ setup: 5 }, 'setup must be SQL or a function'],
    [{ setup: 'create tabel orders' }, 'syntax error'],
    [{ setup: () => new Promise(() => {}), patience: 20 }, 'setup has not returned'],
    [{ destinations: { receipts: {} } }, 'a list of names'],
    [{ consumer: { deadLetter: 'broker' } }, 'consumer.deadLetter is set by createHarness'],
    [{ consumer: { ackAfter: 'never' } }, /^consumer\.ackAfter must be one of/],
    [{ patience: 'long' }, 'patience must be a duration'],
  ])('refuses %o', async (options, message) => {
    await expect(createHarness({ handler: recording(), ...options } as HarnessOptions)).rejects.toThrow(message);
  });
});
