import { external, transactional } from 'quittance';
import { createHarness } from 'quittance/testing';
import { onTestFinished } from 'vitest';

export const CHARGE = { workflow: 'charge', key: 'a' };
export const BY = { by: 'on-call', reason: 'asked the provider' };

export const note = (tx, text) => tx.query('insert into notes (text) values ($1)', [text]);

export const charging = (options) =>
  external({
    workflow: 'charge',
    key: ({ id }) => id,
    record: (_, { id }, { tx }) => note(tx, `paid ${id}`),
    ...options,
  });

export const step = (workflow, options = {}) =>
  transactional({
    workflow,
    key: ({ id }) => id,
    ...(!options.writes && !options.runBatch && { run: ({ id }, { tx }) => note(tx, `${workflow} ${id}`) }),
    ...options,
  });

/** A function that gives these answers in turn, and then the last again. It throws an error, and keeps each context. */
export function inTurn(...answers) {
  const next = async (_, context) => {
    const answer = answers[Math.min(next.calls.push(context), answers.length) - 1];
    if (answer instanceof Error) throw answer;
    return answer;
  };
  next.calls = [];
  next.keys = () => new Set(next.calls.map(({ idempotencyKey }) => idempotencyKey)).size;
  return next;
}

/** A worker for which time passes on request, with a table of notes that has no unique key. */
export async function stage(handler, options = {}) {
  const logged = [];
  const log = (fields, message) => logged.push({ message, ...fields });
  const harness = await createHarness({
    handler,
    setup: 'create table notes (n serial, text text)',
    destinations: ['out'],
    patience: '20s',
    logger: { debug: log, info: log, warn: log, error: log },
    ...options,
  });
  onTestFinished(harness.close);
  const { ledger } = harness;
  return {
    ...harness,
    logged,
    notes: async () => (await ledger.query('select text from notes order by n')).rows.map(({ text }) => text),
    evidence: (workflow = 'charge', key = 'a') => ledger.inspect({ workflow, key }),
    needs: async () => (await ledger.status()).needsPerson.map(({ cause }) => cause),
  };
}
