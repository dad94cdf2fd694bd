import type { CallName } from '../packages/testing/src/crash/call-name.ts';
import type { Chance } from '../packages/testing/src/simulation/chance.ts';
import { type Boundary, canStrike, type Fault } from '../packages/testing/src/simulation/faulty-process.ts';
import { LEASE_MS } from './timing.ts';

/** What can happen around a process, at one of its boundaries. */
export type EnvironmentFault =
  | {
      readonly kind:
        | 'stop'
        | 'silent-takeover'
        | 'expire-leases'
        | 'forget-ack'
        | 'person-acts'
        | 'careless-action'
        | 'prune-later';
    }
  | { readonly kind: 'ledger-outage' | 'broker-outage'; readonly ms: number };

/** One fault of a run. Its address does not depend on other faults, so a run can be replayed with any of them. */
export interface InjectedFault {
  readonly process: string;
  readonly boundary: Boundary;
  readonly what: Fault | EnvironmentFault;
}

/** Says what happens to a process at a boundary. */
export type FaultSchedule = (process: string, boundary: Boundary) => InjectedFault['what'] | undefined;

/** Calls that a worker makes even with nothing to do. */
export const ROUTINE: readonly CallName[] = [
  'source.open',
  'source.receive',
  'ledger.open',
  'ledger.register',
  'ledger.awaitsFinalize',
  'custody.claim',
  'custody.due',
  'operating.linkConsumer',
  'operating.contractsOf',
  'operating.report',
  'operating.unserved',
  'outbox.due',
  'retention.prune',
];

export function isProcessFault(what: InjectedFault['what']): what is Fault {
  return ['crash', 'freeze', 'lose', 'delay', 'straggle'].includes(what.kind);
}

/** A bounded number of faults, drawn mostly where work is under way. */
export function randomSchedule(chance: Chance, most: number): FaultSchedule {
  const rate = chance.oneOf([0.03, 0.08, 0.2]);
  let left = chance.between(1, most);
  return (_, boundary) => {
    if (left === 0 || !chance.happens(ROUTINE.includes(boundary.call) ? rate / 8 : rate)) return undefined;
    const what = draw(chance);
    if (isProcessFault(what) && !canStrike(what.kind, boundary)) return undefined;
    left--;
    return what;
  };
}

export function fixedSchedule(faults: readonly InjectedFault[]): FaultSchedule {
  return (process, { call, nth, side }) =>
    faults.find(({ boundary: at, ...fault }) => {
      return fault.process === process && at.call === call && at.nth === nth && at.side === side;
    })?.what;
}

function draw(chance: Chance): InjectedFault['what'] {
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
      'careless-action',
      'careless-action',
      'prune-later',
      'silent-takeover',
      'silent-takeover',
    ]),
  };
}
