import { Chance } from '../../packages/testing/src/simulation/chance.ts';
import { edited } from '../releases.ts';
import { scenarioOf } from '../scenario.ts';
import * as faulty from './sabotage.ts';

const { sabotaged, rewritten } = faulty;

const BACK_UP = { kind: 'back-up', afterCalls: 0 };
const restore = (afterCalls) => ({ kind: 'restore', afterCalls, from: 'snapshot', kills: false });
const deploy = (afterCalls, kills) => ({ kind: 'deploy', afterCalls, release: 1, gapMs: 0, kills });

/**
 * Ways to break the product, and what the simulator must then say. Each has a profile in which its fault shows often,
 * so that no test rests on what one seed happens to do.
 */
export const MUTANTS = [
  {
    fault: 'a deploy runs a stored message as new work',
    ledgers: (database) => sabotaged(database, faulty.bindsNoStoredMessage),
    profile: { type: 'lookup', edit: 'key', orders: ['loses-reply-once'], events: [deploy(4, false)] },
    found: /^(open work keeps its operation|no doubled effect)/,
  },
  {
    fault: 'evidence goes by a serial id that a restore gives to another operation',
    ledgers: (database) => sabotaged(rewritten(database, faulty.withSerialIds), faulty.showsNoOtherPayload),
    patch: faulty.compareNoProofs,
    profile: {
      type: 'reproducible',
      orders: ['slow', 'normal'],
      gapMs: 50,
      events: [BACK_UP, restore('next-message')],
    },
    found: /^no ack without evidence/,
  },
  {
    fault: 'a worker does not miss the commits that a restore took',
    ledgers: (database) => sabotaged(database, faulty.remembersNoCommit),
    profile: { type: 'blind', orders: ['normal'], events: [BACK_UP, restore(40)] },
    found: /^(lost commits are reported|no doubled effect)/,
  },
  {
    fault: "nobody is told of a renamed consumer's custody",
    ledgers: (database) => sabotaged(database, faulty.hides('unserved')),
    profile: { type: 'lookup', edit: 'consumer', orders: ['loses-reply-once'], events: [deploy(4, false)] },
    found: /^everything has a holder or is shown: nobody holds m1 in orders/,
  },
  {
    fault: 'nobody is told of an operation with no message',
    ledgers: (database) => sabotaged(database, faulty.hides('no-message')),
    profile: { type: 'transaction', edit: 'key', orders: ['slow'], events: [deploy(2, true)] },
    found: /^everything has a holder or is shown: .* which has no message/,
  },
  {
    fault: 'a message fails for good because another killed the process',
    ledgers: (database) => sabotaged(database, faulty.blamesBystanders),
    profile: { type: 'reproducible', orders: ['always-kills', 'slow'] },
    found: /^only the guilty fail: .* failed for good/,
  },
  {
    fault: 'a graceful stop spends an attempt',
    ledgers: (database) => sabotaged(database, faulty.spendsInterruptions),
    profile: { type: 'transaction', edit: 'contract', orders: ['slow'], events: [deploy(2, false)] },
    found: /^only the guilty fail: .* on an interruption/,
  },
];

/** A scenario with the profile's handler, messages and events. The seed still decides the broker, delays and faults. */
export function scenarioFor({ type, edit, orders, gapMs = 0, events = [] }, seed) {
  const first = { consumer: 'orders', handlers: [{ step: 'step-1', type, workflow: 'step-1', versions: [1] }] };
  return {
    ...scenarioOf(seed, 'none'),
    releases: edit ? [first, edited(first, edit, new Chance(`edit:${seed}`))] : [first],
    edits: edit ? [edit] : [],
    consumer: { concurrency: 2, ackAfter: 'commit', holdFollowers: false },
    deadLetter: 'custody',
    events,
    messages: orders.map((behaviour, index) => ({
      id: `m${index + 1}`,
      atMs: index * gapMs,
      orderingKey: undefined,
      order: { id: `order-${index + 1}`, amount: 10, behaviour },
    })),
  };
}
