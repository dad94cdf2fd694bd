import type { CallName } from '../packages/testing/src/crash/call-name.ts';
import type { Chance } from '../packages/testing/src/simulation/chance.ts';
import { type Boundary, canStrike, type Fault } from '../packages/testing/src/simulation/faulty-process.ts';
import { LEASE_MS } from './timing.ts';

/** What can befall the world around a process, at one of its boundaries. */
export type Upheaval =
  | { readonly kind: 'stop' | 'usurp' | 'expire-leases' | 'forget-ack' | 'person-acts' | 'prune-later' }
  | { readonly kind: 'ledger-outage' | 'broker-outage'; readonly ms: number };

/** One fault of a run. Its address does not depend on other faults, so a run can be replayed with any of them. */
export interface Mishap {
  readonly process: string;
  readonly boundary: Boundary;
  readonly what: Fault | Upheaval;
}

/** Says what happens to a process at a boundary. */
export type Fate = (process: string, boundary: Boundary) => Mishap['what'] | undefined;

/** Calls that a worker makes even with nothing to do. */
export const ROUTINE: readonly CallName[] = [
  'source.open',
  'source.receive',
  'ledger.open',
  'ledger.register',
  'custody.claim',
  'outbox.due',
  'retention.prune',
];

export function isFault(what: Mishap['what']): what is Fault {
  return ['crash', 'freeze', 'lose', 'delay', 'straggle'].includes(what.kind);
}

/** A bounded number of mishaps, drawn mostly where work is under way. */
export function drawnFate(chance: Chance): Fate {
  const rate = chance.oneOf([0.03, 0.08, 0.2]);
  let left = chance.between(1, 7);
  return (_, boundary) => {
    if (left === 0 || !chance.happens(ROUTINE.includes(boundary.call) ? rate / 8 : rate)) return undefined;
    const what = draw(chance);
    if (isFault(what) && !canStrike(what.kind, boundary)) return undefined;
    left--;
    return what;
  };
}

export function replayedFate(mishaps: readonly Mishap[]): Fate {
  return (process, { call, nth, side }) =>
    mishaps.find(({ boundary: at, ...mishap }) => {
      return mishap.process === process && at.call === call && at.nth === nth && at.side === side;
    })?.what;
}

function draw(chance: Chance): Mishap['what'] {
  const ms = chance.between(1, LEASE_MS * chance.oneOf([0.1, 1, 2, 4]));
  if (chance.happens(0.75)) {
    const kind = chance.oneOf(['crash', 'crash', 'freeze', 'freeze', 'lose', 'lose', 'delay', 'straggle']);
    return kind === 'crash' || kind === 'lose' ? { kind } : { kind, ms };
  }
  if (chance.happens(0.3)) return { kind: chance.oneOf(['ledger-outage', 'broker-outage']), ms };
  return {
    kind: chance.oneOf([
      'stop',
      'expire-leases',
      'forget-ack',
      'person-acts',
      'person-acts',
      'prune-later',
      'usurp',
      'usurp',
    ]),
  };
}
