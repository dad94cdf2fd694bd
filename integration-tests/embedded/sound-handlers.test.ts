import { setTimeout as realDelay } from 'node:timers/promises';
import { reproducible } from 'quittance';
import { describe, expect, it } from 'vitest';
import { calling, explore, INSERT, identity, lookup, running } from '../../packages/testing/test/exploring.ts';

describe('a sound handler passes', () => {
  it('with an outbox, whose repeats share an id', async () => {
    const handler = running((_, { outbox }) => outbox.add('receipts', { body: 'paid' }));
    const { sequences, waitingForPerson } = await explore(handler, {
      destinations: ['receipts'],
      count: ({ published }) => published('receipts').length,
    });
    expect(sequences).toContain('a crash just after publishing from the outbox');
    expect(waitingForPerson).toEqual([]);
  });

  const unsent = 'a crash just after recording the intent to call the provider (order)';
  const unheard = "a crash just before recording the provider's answer (order)";
  it.each([
    ['a window and a lookup', { idempotencyWindow: '24h', lookup }, []],
    ['a window', { idempotencyWindow: '24h' }, []],
    ['a lookup', { lookup, lookups: 2 }, [unsent]],
    ['neither', {}, [unsent, unheard]],
  ] as const)('with a provider that has %s, and is told what waits for a person', async (_, options, waiting) => {
    const { waitingForPerson, summary } = await explore(calling(options));
    expect(waitingForPerson.map(({ sequence }) => sequence)).toEqual(waiting);
    for (const sequence of waiting) expect(summary).toContain(sequence);
  });

  it('with reproducible work', async () => {
    const handler = reproducible({
      ...identity,
      run: (_, { fence }) => realDelay(1, `page-${fence}`),
      validate: () => true,
      record: (_, __, { tx }) => tx.query(INSERT),
    });
    expect((await explore(handler)).waitingForPerson).toEqual([]);
  });
});
