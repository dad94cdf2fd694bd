import { confirmed, external } from 'quittance';
import { VirtualClock } from '../../../testing/src/simulation/virtual-clock.ts';
import { Attempt } from '../../src/run/attempt.ts';
import { runExternal } from '../../src/run/external/run-external.ts';
import { failureOf } from '../../src/run/failure.ts';

/**
 * Runs one attempt of an external handler on an operation that the ledger has as `calls`. It gives how the attempt
 * ended, what the provider was asked and what the ledger was told. A lookup takes a second, and so does an intent.
 */
export async function oneAttempt({ calls, snapshot, options, answer = confirmed('ch_1'), found, ...given }) {
  const { mayCall = true, intended = 'recorded', tripped = false, awaitsFinalize, meanwhile } = given;
  const runtime = new VirtualClock('attempt');
  runtime.leap(1_000_000);
  const seen = { sent: [], asked: [], intents: [], stored: [], delays: [] };
  const reply = (value) => (value instanceof Error ? Promise.reject(value) : value);
  const handler = external({
    workflow: 'charge',
    key: ({ id }) => id,
    lease: { cap: '1m' },
    retry: { attempts: 3, delay: (count, cause) => seen.delays.push(cause) && count * 1_000 },
    attempt(order, { idempotencyKey }) {
      seen.sent.push(idempotencyKey);
      meanwhile?.(attempt, order);
      return reply(answer);
    },
    lookup:
      found &&
      ((order, { idempotencyKey }) => {
        runtime.leap(1_000);
        meanwhile?.(attempt, order);
        return reply(found[Math.min(seen.asked.push(idempotencyKey), found.length) - 1]);
      }),
    ...options,
  });

  const store = {
    awaitsFinalize: async () => awaitsFinalize,
    begin: () => ({ commit: async ([{ effect }]) => [{ effect }] }),
    calls: {
      async recordIntent(_, intent) {
        runtime.leap(1_000);
        seen.intents.push(intent);
        return intended;
      },
      async recordResult(_, finding) {
        seen.stored.push(finding);
        return { stored: true };
      },
    },
  };
  const identity = { tenant: '', workflow: 'charge', key: 'a' };
  const fingerprint = { version: 1, hash: 'ab' };
  const called = new Set();
  const inFlight = {
    arrival: { consumer: 'orders' },
    info: {},
    redactor: { reason: (text) => text },
    operationsBeside: () => [],
    noteCall: (workflow) => called.add(workflow),
    hasCalledIn: (workflow) => called.has(workflow),
    ...given.inFlight,
  };
  const operation = { handler, identity, fingerprint, inFlight, payload: { id: 'a' }, formerNames: [] };
  const granted = {
    snapshot: { identity, fingerprint, attempts: 1, interruptions: 0, calls, ...snapshot },
    askedAt: runtime.now(),
    mayCall,
  };
  const write = (call) => call(store);
  const parts = { runtime, config: { middleware: [] }, ledger: { store, write, writeUnlessRefused: write } };
  const attempt = new Attempt({ ...operation, throttle: { breaker: { tripped } }, ...given.operation }, granted, parts);
  const ended = await runExternal(handler, attempt).catch((error) => failureOf(error, attempt));
  return { ...seen, ended, dependency: attempt.dependency };
}
