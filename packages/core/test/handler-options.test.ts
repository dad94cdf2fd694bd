import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { isHandler } from '../src/handler/handler.ts';
import { asSkip, skipped } from '../src/handler/skipped.ts';
import { transactional } from '../src/handler/transactional.ts';

const handlerWith = (options: object) => transactional({ workflow: 'w', key: () => 'k', run() {}, ...options });
const policyWith = (options: object) => handlerWith(options).policy;
const MINUTE = 60_000;

describe('a wrong option is refused when the handler is made', () => {
  test.each([
    [{ workflow: undefined }, 'workflow must be a string, but it is missing.'],
    [{ workflow: 'é'.repeat(65) }, 'workflow is 130 bytes long, above the limit of 128.'],
    [{ key: 'id' }, 'key must be a function, but it is a string.'],
    [{ key: async () => 'k' }, 'key must return its result at once'],
    [{ run: undefined }, 'run must be a function, but it is missing.'],
    [{ retension: '1d' }, "transactional() has no option 'retension'. Did you mean 'retention'?"],
    [{ schema: { type: 'object' } }, 'schema must be a Standard Schema'],
    [{ schema: null }, 'schema must be a Standard Schema'],
    [{ tenant: '' }, 'tenant is empty.'],
    [{ owner: 7 }, 'owner must be a string'],
    [{ redact: /x/ }, 'redact must be a function'],
    [{ lease: '30s' }, 'lease takes an object of options (duration, cap, stallAfter)'],
    [{ lease: { duration: 30 } }, 'lease.duration (30ms) is below the minimum of 50ms.'],
    [{ lease: { cap: '25d' } }, 'lease.cap (25d) is above the maximum of 24d.'],
    [{ lease: { duration: '2m', cap: '1m' } }, 'lease.duration (2m) is above lease.cap (1m).'],
    [{ lease: { stallAfter: '1h' } }, 'lease.stallAfter (1h) is above lease.cap (15m).'],
    [{ retry: { attempts: 0 } }, 'retry.attempts must be a whole number from 1 to 100000, but it is 0.'],
    [{ retry: { delay: 'soon' } }, "retry.delay must be a duration, but it is 'soon'."],
    [{ retention: '4515s' }, 'retention (4515s) must be longer than the 4515s that all attempts and their delays'],
    [{ retry: { delay: '10d' } }, 'retention (30d) must be longer'],
    [{ fingerprint: { pick: 'id' } }, 'fingerprint.pick must be a list of field names or a function'],
    [{ fingerprint: { pick: ['id', 2] } }, 'fingerprint.pick[1] must be a string'],
    [{ fingerprint: { previous: { version: 2 } } }, 'fingerprint.previous must be a list'],
    [{ fingerprint: { previous: [{ pick: ['id'] }] } }, 'fingerprint.previous[0].version must be a whole number'],
    [{ fingerprint: { previous: [{ version: 1 }] } }, 'fingerprint.previous[0].version (1) is used twice.'],
  ])('%o', (options, message) => {
    expect(() => handlerWith(options)).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(message) }),
    );
  });
});

describe('leases', () => {
  test.each([
    [undefined, [30_000, 15 * MINUTE, 5 * MINUTE]],
    [{ cap: '10s' }, [10_000, 10_000, 10_000]],
    [{ duration: '20m' }, [20 * MINUTE, 20 * MINUTE, 5 * MINUTE]],
  ])('the defaults fit around %o', (lease, [durationMs, capMs, stallAfterMs]) => {
    expect(policyWith({ lease }).lease).toEqual({ durationMs, capMs, stallAfterMs });
  });
});

describe('retry delays', () => {
  const delays = (delay: unknown, random: number) =>
    [1, 2, 3, 5000].map((attempt) => policyWith({ retry: { delay } }).retry.delayMs(attempt, random));
  const HIGHEST = 1 - Number.EPSILON;

  test('double up to five minutes, jittered within their upper half', () => {
    expect(delays(undefined, HIGHEST)).toEqual([1000, 2000, 4000, 5 * MINUTE]);
    expect(delays(undefined, 0)).toEqual([500, 1000, 2000, 2.5 * MINUTE]);
  });

  test('stay at a first delay that is zero or above five minutes', () => {
    expect(delays(0, HIGHEST)).toEqual([0, 0, 0, 0]);
    expect(delays('1h', HIGHEST)).toEqual(Array(4).fill(60 * MINUTE));
  });

  test('are exactly what a function returns', () => {
    expect(delays((attempt: number) => `${attempt}s`, 0)).toEqual([1000, 2000, 3000, 5_000_000]);
  });

  test('are the default ones when the function throws or returns no duration', () => {
    for (const delay of [() => JSON.parse(''), () => undefined, () => -1]) {
      expect(delays(delay, 0)).toEqual(delays(undefined, 0));
    }
  });
});

describe('the contract', () => {
  test('is plain JSON of the options and their defaults', () => {
    const { contract } = policyWith({
      schema: z.object({}),
      tenant: () => 't',
      owner: 'payments',
      fingerprint: { version: 2, pick: ['total', 'id'], previous: [{ version: 1 }] },
    });
    expect(contract).toStrictEqual({
      kind: 'transactional',
      driver: null,
      isolationLevel: null,
      workflow: 'w',
      schema: 'zod',
      tenant: 'function',
      effect: null,
      owner: 'payments',
      fingerprint: { version: 2, pick: ['id', 'total'], previous: [{ version: 1, pick: 'all' }] },
      lease: { durationMs: 30_000, capMs: 15 * MINUTE, stallAfterMs: 5 * MINUTE },
      retry: { attempts: 5, firstDelayMs: 1000 },
      retentionMs: 30 * 24 * 60 * MINUTE,
      redact: false,
      accepts: null,
      occurredAt: false,
      ackAfter: 'commit',
    });
  });

  test('does not depend on how an option was written', () => {
    const spelt = policyWith({ lease: { duration: '0.5m' }, retry: { attempts: 5 }, owner: undefined });
    expect(spelt.contract).toEqual(policyWith({}).contract);
  });
});

describe('values from another copy of the package', () => {
  test('a handler is known by its shape, and its options are not taken for one', () => {
    expect(isHandler({ ...handlerWith({}) })).toBe(true);
    expect([null, undefined, () => {}, { workflow: 'w', run() {} }].filter(isHandler)).toEqual([]);
  });

  test('a skip is known by its mark, and must have a reason', () => {
    expect(asSkip(skipped('test order')).reason).toBe('test order');
    expect(asSkip({ [Symbol.for('quittance.skipped')]: 'stale' }).reason).toBe('stale');
    for (const value of [undefined, null, 'skipped', { reason: 'x' }]) expect(asSkip(value)).toBeUndefined();
    expect(() => skipped('')).toThrow('skipped() needs a reason');
  });
});
