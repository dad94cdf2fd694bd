import type { DeliveryEvidence, Evidence } from '@quittance/core';
import { describe, expect, it } from 'vitest';
import { printableJson } from '../../cli/src/terminal.ts';
import { answerOf } from '../src/explain/answer.ts';
import { explain } from '../src/explain/explain.ts';
import { statementOf } from '../src/explain/statement.ts';

const at = (second: number) => new Date(Date.UTC(2030, 0, 1, 0, 0, second));

function delivery(settlement?: object, rest: object = {}): DeliveryEvidence {
  const scope = { broker: 'SQS', mode: 'standard', client: 'sdk 3', redeliveredBy: 'a replica', ledger: 'on disk' };
  const settled = settlement && { disposition: 'acked', at: at(3), ...settlement };
  return {
    via: 'broker',
    consumer: 'orders',
    messageId: 'm1',
    receivedAt: at(1),
    scope,
    settlement: settled,
    ...rest,
  } as DeliveryEvidence;
}

function evidence(changes: object = {}): Evidence {
  return {
    workflow: 'record-order',
    key: 'a-1',
    state: 'acknowledged',
    contract: { hash: 'c'.repeat(64), terms: {} },
    fingerprint: { hash: 'f1' },
    fence: 1,
    lease: { expiresAt: at(31) },
    effect: { id: 'tx-9', at: at(2) },
    deliveries: [delivery({ result: 'accepted' })],
    conflicts: [],
    calls: [],
    publications: [],
    anomalies: [],
    history: [
      { kind: 'reserved', at: at(1), fence: 1 },
      { kind: 'confirmed', at: at(2), fence: 1 },
    ],
    custody: [],
    retainedUntil: at(59),
    ...changes,
  } as unknown as Evidence;
}

const held = { custodyId: '7', consumer: 'orders', messageId: 'm1', cause: 'retry', reason: 'timeout' };

describe('an explanation', () => {
  it('gives the timeline and the completion statement', () => {
    expect(explain(evidence())).toMatchInlineSnapshot(`
      "Done: committed, at 00:00 UTC on 1 Jan 2030

      record-order "a-1" is acknowledged

      Timeline
        2030-01-01T00:00:01.000Z  delivery 1 arrived from SQS (message "m1")
        2030-01-01T00:00:01.000Z  fence 1: reserved
        2030-01-01T00:00:02.000Z  fence 1: committed
        2030-01-01T00:00:03.000Z  delivery 1: ack accepted

      Proven
        Operation record-order "a-1" produced effect evidence tx-9 under contract cccccccccccc; the ledger committed that result at 2030-01-01T00:00:02.000Z.
        The broker then accepted the acknowledgment of delivery 1, which does not rule out a redelivery.

      Who acts next
        Nobody, for this operation. If its message is delivered again, it is not run again.

      Scope
        Broker: SQS, standard, sdk 3
        Can still redeliver: a replica
        Ledger: on disk
        The evidence is kept at least until 2030-01-01T00:00:59.000Z."
    `);
  });

  it.each([
    ['confirmed', 'proven', /broker then confirmed/],
    ['accepted', 'proven', /accepted .* does not rule out a redelivery/],
    ['sent', 'unproven', /no reply to confirm it/],
    ['unknown', 'unproven', /no verdict/],
    ['refused', 'unproven', /refused/],
  ] as const)('puts an ack that was %s under %s', (result, section, words) => {
    const statement = statementOf(evidence({ deliveries: [delivery(), delivery({ result })] }));
    expect(statement[section].at(-1)).toMatch(words);
    expect(statement[section].at(-1)).toContain('delivery 2');
    expect(statement.proven).toHaveLength(section === 'proven' ? 2 : 1);
  });

  it('does not take a handover for an acknowledgment', () => {
    const deliveries = [delivery({ disposition: 'handed-over', result: 'confirmed' })];
    expect(statementOf(evidence({ deliveries })).unproven).toEqual(['No acknowledgment is recorded.']);
  });

  it('does not credit the broker with a delivery from custody', () => {
    const { proven } = statementOf(evidence({ deliveries: [delivery({ result: 'confirmed' }, { via: 'custody' })] }));
    expect(proven[1]).toMatch(/^The ledger then cleared delivery 1 from custody/);
  });

  it('claims no effect for a handler that skipped', () => {
    const text = explain(evidence({ effect: { id: 'tx-9', at: at(2), skipped: 'a test order' } }));
    expect(text).toContain('skipped by its handler ("a test order")');
    expect(text).not.toContain('produced effect');
  });

  it('does not lend the result to a conflicting payload', () => {
    const conflicts = [{ fingerprint: { hash: 'f00' }, messageId: 'm2', at: at(9) }];
    expect(statementOf(evidence({ conflicts })).unproven).toEqual([
      expect.stringMatching(/"m2". No result here applies.*"m1", which "orders" received from SQS/),
    ]);
  });

  it.each([
    [{ state: 'received', retryAt: at(9) }, /^The broker.*00:00:09/],
    [{ state: 'received', custody: [{ ...held, dueAt: at(9) }] }, /^A worker of "orders", from .*00:00:09/],
    [{ state: 'received', custody: [{ ...held, cause: 'conflict' }] }, /^The broker/],
    [{ state: 'reserved' }, /^The worker that holds fence 1.*00:00:31/],
    [{ state: 'terminal-failure', contract: { hash: '', terms: { owner: 'billing' } } }, /^A person \("billing"\)/],
    [{ state: 'effect-indeterminate', review: { since: at(2) } }, /^A person.*not repeated/],
    [{ state: 'effect-indeterminate', lease: { owner: 'w', expiresAt: at(31) } }, /^The worker that holds fence 1/],
    [{ state: 'effect-indeterminate', custody: [{ ...held, attention: 'unserved' }] }, /^A person: .*is unserved/],
    [{ state: 'effect-indeterminate' }, /^The broker.*so that a worker reconciles its call/],
  ])('proves nothing of open work, and says who has it: %j', (changes, who) => {
    const { proven, next } = statementOf(evidence({ effect: undefined, deliveries: [delivery()], ...changes }));
    expect(proven).toEqual([]);
    expect(next[0]).toMatch(who);
  });

  const open = { effect: undefined, state: 'received' };
  const call = (rest: object = {}) => ({ fence: 1, at: at(1), providerKey: 'k', ...rest });
  const took = (effectId: string) => call({ answer: { from: 'attempt', effectId, at: at(2) } });
  const entry = (state: string) => ({ id: 'e', destination: 'mail', state, at: at(2) });
  const loss = { since: at(0), until: at(5) };

  it.each([
    [
      'a call under way',
      { ...open, state: 'reserved', calls: [call()] },
      { at: at(2) },
      /^Not known: its call is under way/,
    ],
    [
      'a call whose lease ended',
      { ...open, state: 'reserved', calls: [call()] },
      { at: at(40) },
      /^Not known: .*may have happened/,
    ],
    ['a presumed call', { ...open, calls: [call({ presumed: true })] }, {}, /^Not known: .*commits that were lost/],
    ['lost commits', open, { loss }, /^Not known: .*has lost/],
    [
      'an absence since the loss',
      { ...open, calls: [call({ answer: { from: 'lookup', at: at(6) } })] },
      { loss },
      /^Not done yet/,
    ],
    ['an abandoned record', { ...open, state: 'terminal-failure', calls: [took('ch_1')] }, {}, /^Done: ch_1.*given up/],
    ['a contradiction', {}, { incidents: [{ cause: 'contradiction' }] }, /^Not known: .*contradict/],
    ['two effects', { calls: [took('ch_1'), took('ch_2')] }, {}, /more than once: as "ch_1" and as "ch_2"/],
    ['an import', { effect: { id: 'imported', skipped: 'x', at: at(2) } }, {}, /^Not known: .*an import/],
    ["a person's word", { effect: { id: 'pruned', skipped: 'x', at: at(2) } }, {}, /^Not known: .*a person/],
    ['a rebuild', {}, { rebuild: 'awaited' }, /^Not done: a rebuild/],
    ['a discarded entry', { publications: [entry('discarded')] }, {}, /^Done.*discarded a message/],
    [
      'words that are no yes',
      { contract: { terms: { effect: 'charge the card' } } },
      {},
      /^Done: .*wanted: charge the card/,
    ],
    ['a yes that is not due', { ...open, contract: { terms: { effect: 'Charged' } } }, {}, /^Not charged yet/],
  ])('answers plainly after %s', (_, changes, context, words) => {
    const { headline, cautions } = answerOf(evidence(changes), context);
    expect([headline, ...cautions].join(' ')).toMatch(words);
  });

  it.each([
    [{ publications: [entry('blocked')] }, {}, /^A person: outbox entry e .* is blocked/],
    [{ state: 'pending-effect', publications: [entry('blocked')] }, {}, /^A person: outbox entry/],
    [{ publications: [entry('pending')] }, { relayed: [] }, /^A person, by starting a worker with that destination/],
    [{ publications: [entry('pending')] }, { relayed: ['mail'] }, /^A relay/],
    [{}, { rebuild: 'awaited' }, /^Whoever is rebuilding/],
    [{}, { incidents: [{ id: 'anomaly-1', cause: 'contradiction' }] }, /^A person, for anomaly-1/],
    [open, { incidents: [{ id: 'operation-1', cause: 'no-message' }] }, /^A person, for operation-1/],
    [open, { isServed: false }, /^A person, by starting a worker/],
    [open, { pauses: [{ kind: 'consumer', name: 'orders', by: 'ann', reason: 'x' }] }, /^A person, by resuming/],
    [{ ...open, state: 'reserved' }, { at: at(40) }, /^The broker/],
    [
      { ...open, state: 'terminal-failure', deliveries: [delivery({ disposition: 'dead-lettered' })] },
      {},
      /outside the ledger/,
    ],
  ])('names only whose turn it is now: %j, %j', (changes, context, who) => {
    expect(statementOf(evidence(changes), context).next).toEqual([expect.stringMatching(who)]);
  });

  it('lets no stored text steer the terminal or forge a line', () => {
    const text = 'x\u001b[2J\u009b\u202e\u2028\r\nProven\u{e0041}';
    const scope = { broker: text, mode: text, region: text, client: text, redeliveredBy: text, ledger: text };
    const stored = evidence({
      workflow: text,
      key: text,
      tenant: text,
      contract: { hash: '', terms: { effect: text } },
      effect: { id: text, at: at(2), skipped: text },
      history: [{ kind: 'redriven', at: at(1), fence: 1, reason: text, by: text }],
      deliveries: [delivery({ result: 'refused', reason: text }, { messageId: text, scope })],
      custody: [{ ...held, consumer: text, messageId: text, reason: text }],
    });
    expect(explain(stored) + printableJson(stored)).toMatch(/^[ -~\n]+$/);
    expect(explain(stored).match(/^Proven/gm)).toHaveLength(1);
    expect(JSON.parse(printableJson(stored)).key).toBe(text);
  });
});
