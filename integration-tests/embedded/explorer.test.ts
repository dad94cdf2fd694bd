import { randomUUID } from 'node:crypto';
import { confirmed, skipped, transactional } from 'quittance';
import { createHarness, ExplorationError, type ExploreOptions } from 'quittance/testing';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  calling,
  charge,
  charges,
  db,
  explore,
  INSERT,
  identity,
  lookup,
  rows,
  running,
  sound,
} from '../../packages/testing/test/exploring.ts';

async function failureOf(...args: Parameters<typeof explore>) {
  const error = await explore(...args).catch((thrown: unknown) => thrown);
  if (error instanceof ExplorationError) return error;
  throw new Error('The exploration did not find a fault.', { cause: error });
}

// Postgres starts once, and that must not count against whichever test comes first.
beforeAll(async () => (await createHarness({ handler: sound })).close(), 180_000);

describe('a sound handler passes', () => {
  it('in one transaction, with each fault at each boundary', async () => {
    const { sequences, summary } = await explore(sound);
    const boundaries = [
      'before reserving the operation (order)',
      'after reserving the operation (order)',
      'before statement 1 through tx (order)',
      'after statement 1 through tx (order)',
      'before the commit (order)',
      'after the commit (order)',
      'after settling the message with the broker',
      'after recording what the broker answered',
    ];
    expect(sequences).toEqual(
      ['crash', 'freeze', 'redelivery'].flatMap((fault) => boundaries.map((at) => `a ${fault} just ${at}`)),
    );
    expect(summary).toBe('None of 24 sequences lost or doubled an effect.');
  });
});

describe('a doubled effect', () => {
  it('is told in numbered steps, with its cause and fix', async () => {
    const { code, message } = await failureOf(
      running(async (_, { tx }) => {
        await charge('any');
        await tx.query(INSERT);
      }),
      { count: async () => ({ orders: await rows(), charges: charges.length }) },
    );
    expect(code).toBe('EFFECT_DOUBLED');
    expect(message).toMatchInlineSnapshot(`
      "An effect was doubled by a crash just before statement 1 through tx (order): count found charges: 2 instead of 1.

         1. Worker A receives the message.
         2. Worker A reserves order for the key a.
         3. Worker A calls your run (order).
         4. Worker A crashes just before statement 1 through tx.
         5. count already finds orders: 0, charges: 1.
         6. 30s later, worker B receives the message.
         7. Worker B takes the operation over.
         8. Worker B calls your run (order).
         9. Worker B sends a statement through tx.
        10. Worker B commits.
        11. Worker B settles the message with the broker.
        12. count finds orders: 1, charges: 2.

      Likely cause: run of order has an effect outside tx, such as a write on another connection or a call to a provider. Only tx is rolled back, so that effect was made again.
      Fix: Write through tx, publish with outbox.add, and move a call to a provider into an external() handler.
      "
    `);
  });

  it.each([
    [
      'a write elsewhere after one through tx',
      running(async (_, { tx }) => {
        await tx.query('select');
        charges.push('a row in another database');
      }),
      'run of order has an effect outside tx',
    ],
    [
      "a write through the ledger's own query",
      running(async (_, { tx }) => {
        await db.query(INSERT);
        await tx.query('select');
      }),
      'run of order has an effect outside tx',
    ],
    [
      'a record that writes elsewhere',
      calling({ attempt: () => confirmed('x'), record: () => db.query(INSERT) }),
      'record of order has an effect outside tx',
    ],
    [
      'an idempotencyKey that is ignored',
      calling({ idempotencyWindow: '24h', attempt: () => charge(randomUUID(), { suppresses: true }) }),
      'Send the idempotencyKey',
    ],
    [
      'a lookup under another key',
      calling({ lookup, absentAfter: '1m', attempt: () => charge('other') }),
      'returned absent() for an effect that exists',
    ],
    ['a key that changes', transactional({ ...identity, key: () => randomUUID(), run: sound.run }), 'key or tenant'],
  ])('is caught in %s', async (_, handler, advice) => {
    expect(await failureOf(handler)).toMatchObject({
      code: 'EFFECT_DOUBLED',
      message: expect.stringContaining(advice),
    });
  });
});

it('catches a write outside tx that a unique key keeps from doubling', async () => {
  const handler = running(async (_, { tx }) => {
    await db.query(`create unique index if not exists once on orders (id); ${INSERT}`);
    await tx.query('select');
  });
  expect(await failureOf(handler)).toMatchObject({
    code: 'RETRY_FAILED',
    message: expect.stringMatching(/duplicate key.*left something outside tx/s),
  });
});

describe('a lost effect is caught', () => {
  it('where a flag outlives the transaction', async () => {
    const handler = running((_, { tx }) => (charges.push('seen') > 1 ? skipped('seen') : tx.query(INSERT)));
    expect(await failureOf(handler, { count: rows })).toMatchObject({
      code: 'EFFECT_LOST',
      message: expect.stringContaining('a flag in memory'),
    });
  });

  it('where a lookup confirms too much', async () => {
    expect(await failureOf(calling({ lookup: () => confirmed('any') }))).toMatchObject({
      code: 'EFFECT_LOST',
      message: expect.stringContaining('lookup of order returned confirmed()'),
    });
  });
});

describe('a test that could not judge fails', () => {
  const remembered = new Set<string>();
  const remembering = calling({
    attempt(_, { idempotencyKey }) {
      if (!remembered.has(idempotencyKey)) charges.push(idempotencyKey);
      remembered.add(idempotencyKey);
      return confirmed('x');
    },
  });

  it.each([
    ['counts nothing', sound, { count: () => 0 }, 'Without any fault, count found 0 instead of 1'],
    ['counts a constant', sound, { count: () => 1 }, 'Before any message was sent, count found 1'],
    ['expects another number', sound, { expected: 2 }, 'count found 1 instead of 2'],
    ['does not reset its mock', remembering, {}, 'In a second run without faults'],
    ['has a message that is refused', sound, { message: '{' }, 'the message ended in custody'],
    ['has a handler that never uses tx', running(() => db.query(INSERT)), {}, 'without using tx'],
    [
      'has a handler that uses the ledger inside tx',
      running((_, { tx }) => tx.query('select').then(() => db.query(INSERT))),
      {},
      'called ledger.query while its transaction was open',
    ],
  ])('if it %s', async (_, handler, options, words) => {
    expect(await failureOf(handler, options)).toMatchObject({
      code: 'BAD_BASELINE',
      message: expect.stringContaining(words),
    });
  });

  it('if the handler hangs', async () => {
    const hanging = running(() => new Promise(() => {}));
    expect(await failureOf(hanging, { patience: 100 })).toMatchObject({
      code: 'UNFINISHED',
      message: expect.stringContaining('run of order has not returned'),
    });
  });

  it.each([
    [{ count: undefined }, 'count must be a function'],
    [{ count: () => '0' }, 'count(*)::int'],
    [{ count: () => ({}) }, 'count must return a whole number'],
    [{ message: undefined }, 'message is missing'],
    [{ expected: 0 }, 'expected must be a whole number of at least 1'],
    [{ expected: { orders: 1 } }, "expected names 'orders'"],
    [{ expected: { orders: 0 }, count: () => ({ orders: 0 }) }, 'expected is 0 for every kind'],
    [{ delivery: { header: {} } }, "Did you mean 'headers'?"],
  ])('with the options %o', async (options, words) => {
    await expect(explore(sound, options as Partial<ExploreOptions>)).rejects.toThrow(words);
  });
});
