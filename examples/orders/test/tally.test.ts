import { splitLines } from '@quittance/cli';
import { describe, expect, it } from 'vitest';
import { expectationsOf } from '../demo/expectation.ts';
import { type Effects, type Held, tally } from '../demo/tally.ts';

const expected = expectationsOf(splitLines(Buffer.from('{"id":"a","total":5}')));
const charge = { id: 'ch_1', reference: 'r', orderId: 'a', amount: 5 };
const receipt = { orderId: 'a', chargeId: 'ch_1', total: 5 };
const paid: Effects = { rows: [receipt], charges: [charge], payments: [receipt], receipts: [receipt] };
const unpaid = { payments: [], receipts: [] };
const waits: Held = {
  line: 1,
  custodyId: '1',
  consumer: 'orders',
  messageId: 'm',
  operation: undefined,
  cause: 'indeterminate',
  reason: 'The lookup failed.',
  bytes: 20,
  storedAt: new Date(0),
  dueAt: undefined,
};

describe('the tally', () => {
  it.each<[string, Partial<Effects>, Held[]]>([
    ['is paid', {}, []],
    ['was charged, and waits for a person', unpaid, [waits]],
    ['was not charged, and waits for a person', { ...unpaid, charges: [] }, [waits]],
  ])('passes an order that %s', (_, change, custody) => {
    expect(tally(expected, { ...paid, ...change }, custody).faults).toEqual([]);
  });

  it.each<[string, Partial<Effects>, Held[]]>([
    ['has no receipt', { receipts: [] }, []],
    ['has no charge', { charges: [] }, []],
    ['has no payment', unpaid, [{ ...waits, dueAt: new Date(0) }]],
    ['has 2 receipts', { receipts: [receipt, receipt] }, []],
    ['has 2 charges', { ...unpaid, charges: [charge, { ...charge, id: 'ch_2' }] }, [waits]],
    ['shows 6 in place of 5', { charges: [{ ...charge, amount: 6 }] }, []],
    ['names the charge "ch_9"', { payments: [{ orderId: 'a', chargeId: 'ch_9' }] }, []],
    ['is no accepted order', { charges: [charge, { ...charge, orderId: 'b' }] }, []],
  ])('fails an order that %s', (fault, change, custody) => {
    expect(tally(expected, { ...paid, ...change }, custody).faults).toContainEqual(expect.stringContaining(fault));
  });
});
