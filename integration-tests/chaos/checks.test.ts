import { describe, expect, test } from 'vitest';
import { growthOf } from './growth.ts';
import { inWords, passed } from './result.ts';
import { tally } from './tally.ts';

describe('the tally', () => {
  const sent = ['a1', 'b1', 'a2', 'b2', 'a3'].map((id) => ({ id, type: 'announced', customer: id[0] }));
  const all = sent.map(({ id }) => id);
  const clean = { lost: [], doubled: [], outOfOrder: [], unheld: [], unsettled: 0 };
  const nothingHeld = { atBroker: 0, inCustody: 0, openOutsideCustody: [] };
  function tallyOf(effects, held = {}) {
    const logs = Object.entries({ order: all, notice: all, ...effects }).map(([kind, ids]) =>
      ids.map((id) => ({ kind, id })),
    );
    return tally(sent, { logs, ...nothingHeld, ...held });
  }

  test('lets customers overtake each other', () => {
    expect(tallyOf({ order: ['b1', 'b2', 'a1', 'a2', 'a3'] })).toEqual(clean);
  });

  describe.for(['order', 'notice'])('among the effects of kind %s', (kind) => {
    test.for([
      ['a missing effect', 'a1 b1 b2 a3', { lost: ['a2'] }],
      ['no effect at all', '', { lost: all }],
      ['a late repeat, which is not also disorder', 'a1 b1 a2 b2 a3 a1', { doubled: ['a1'] }],
      ['an effect that nobody ordered', 'a1 b1 a2 b2 a3 c1', { doubled: ['c1'] }],
      ['a loss and a repeat that leave the count right', 'a1 b1 b1 a2 a3', { lost: ['b2'], doubled: ['b1'] }],
      ['each order that was overtaken', 'a3 a1 b1 a2 b2', { outOfOrder: ['a1', 'a2'] }],
    ])('finds %s', ([, ids, findings]) => {
      expect(tallyOf({ [kind]: ids.split(' ').filter(Boolean) })).toEqual({ ...clean, ...findings });
    });
  });

  test("finds an order that began before the last step of its customer's previous one", () => {
    const orders = ['paid', 'plain'].map((type) => ({ id: type, type, customer: 'a' }));
    const rows = [
      { kind: 'order', id: 'paid' },
      { kind: 'order', id: 'plain' },
      { kind: 'payment', id: 'paid' },
    ];
    const logs = [rows, [{ kind: 'charge', id: 'paid' }]];
    expect(tally(orders, { logs, ...nothingHeld })).toEqual({ ...clean, outOfOrder: ['paid'] });
  });

  test('awaits nothing of a void order, and finds its effect', () => {
    const orders = [{ id: 'v', type: 'void', customer: 'a' }];
    expect(tally(orders, { logs: [[]], ...nothingHeld })).toEqual(clean);
    expect(tally(orders, { logs: [[{ kind: 'order', id: 'v' }]], ...nothingHeld }).doubled).toEqual(['v']);
  });

  test('names an order once, however many of its effects are wrong', () => {
    expect(tallyOf({ order: [...all, 'a1', 'a1'], notice: [...all, 'a1'] }).doubled).toEqual(['a1']);
  });

  test('counts what the broker and custody still hold', () => {
    expect(tallyOf({}, { atBroker: 2, inCustody: 3 })).toEqual({ ...clean, unsettled: 5 });
  });

  test('finds open work with no holder, unless the broker may have its message', () => {
    expect(tallyOf({}, { openOutsideCustody: ['a1'] }).unheld).toEqual(['a1']);
    expect(tallyOf({}, { openOutsideCustody: ['a1'], atBroker: 1 }).unheld).toEqual([]);
  });
});

const steady = { heapMb: 20, timers: 10, connections: 8, handled: 0 };

/** Of 100 samples under load, and one at rest. */
function growthWith(change) {
  const samples = Array.from({ length: 101 }, (_, index) => ({ ...steady, ...change(index) }));
  return growthOf(samples.slice(0, -1), samples.at(-1));
}

describe('growth', () => {
  test.for(['heapMb', 'timers', 'connections'])('a steady rise in %s is found', (resource) => {
    expect(growthWith((index) => ({ [resource]: index }))).toMatchObject({
      grown: [resource],
      [resource]: { early: 37, late: 87, atRest: 100 },
    });
  });

  test.for([
    ['warming up', (index) => ({ heapMb: Math.min(20, index) })],
    ['an early outage', (index) => ({ connections: index > 20 && index < 50 ? 0 : 20 })],
    ['a late backlog that is then worked off', (index) => ({ timers: index > 60 && index < 100 ? 500 : 10 })],
  ])('%s is not growth', ([, change]) => {
    expect(growthWith(change).grown).toEqual([]);
  });
});

describe('the verdict', () => {
  const clean = {
    lost: 0,
    doubled: 0,
    outOfOrder: 0,
    unheld: 0,
    unsettled: 0,
    incidents: [],
    growth: null,
    actions: {},
  };
  const leak = growthWith((heapMb) => ({ heapMb }));

  test('is a pass when nothing was found', () => {
    expect(passed(clean)).toBe(true);
  });

  test.for([
    [{ lost: 1 }, /lost +1/],
    [{ doubled: 1 }, /doubled +1/],
    [{ outOfOrder: 1 }, /out of order +1/],
    [{ unheld: 1 }, /no holder +1/],
    [{ unsettled: 1 }, /unsettled +1/],
    [{ incidents: ['worker 1: it ended by itself, with 1'] }, /incident +worker 1/],
    [{ growth: leak }, /heap \(MiB\) +37 early, 87 late, 100 at rest: GREW/],
  ])('is a failure given %j', ([finding, shown]) => {
    expect(passed({ ...clean, ...finding })).toBe(false);
    expect(inWords({ ...clean, ...finding })).toMatch(shown);
  });
});
