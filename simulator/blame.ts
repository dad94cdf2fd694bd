import type { Facts } from './facts.ts';
import type { InjectedFault } from './faults.ts';
import { nameOf, subjectOf } from './releases.ts';
import type { OperationRow } from './rows.ts';
import type { Behaviour } from './scenario.ts';
import { ATTEMPTS } from './timing.ts';
import type { Verdict } from './verdict.ts';

const SOUND: readonly Behaviour[] = ['normal', 'slow', 'not-yet', 'steps-aside', 'is-timed', 'ends-list', 'pends'];

/** Faults that no message can have caused, and whose worker lives to say so. */
const INTERRUPTIONS: ReadonlyArray<InjectedFault['what']['kind']> = [
  'stop',
  'expire-leases',
  'forget-ack',
  'broker-outage',
  'person-acts',
  'careless-action',
];

/**
 * Requires that a sound message pays only for what the ledger cannot tell from its own doing: one attempt for each such
 * fault, and none for an interruption. However often another message kills the process, that alone never makes it fail.
 */
export function checkBlame(operation: OperationRow, facts: Facts, verdict: Verdict): void {
  const subject = subjectOf(operation);
  const { sent, tables, killings } = facts;
  if (!subject || !sent.some(({ order }) => order?.id === subject.orderId && SOUND.includes(order.behaviour))) return;
  const { state, attempts } = operation;
  const ambiguous = ambiguousFaults(facts);
  const name = nameOf(operation);
  if (state === 'received') {
    // A call is an attempt, however it ended.
    const allowed = ambiguous + killings + tables.callsOf(operation).length;
    verdict.require(attempts <= allowed, 'only the guilty fail', `${name} spent an attempt on an interruption`);
  }
  if (state === 'terminal-failure') {
    const unlucky = ambiguous > 0 && ambiguous + killings + tables.callsOf(operation).length >= ATTEMPTS;
    verdict.require(unlucky, 'only the guilty fail', `${name} failed for good`);
  }
}

/** Where all that went wrong is another message's doing, a sound one may not be left to the broker's delivery limit. */
export function checkDeadLetters({ sent, deadElsewhere, faults, scenario }: Facts, verdict: Verdict): void {
  if (faults.length + scenario.events.length > 0) return;
  for (const { id, order } of sent) {
    if (!order || !SOUND.includes(order.behaviour) || !deadElsewhere.has(id)) continue;
    // A copy may be a conflict, or meet pruned evidence.
    const hasCopy = sent.some((other) => other.id !== id && other.order?.id === order.id);
    verdict.require(hasCopy, 'only the guilty fail', `${id} became a dead letter`);
  }
}

function ambiguousFaults({ faults, scenario: { events, workers } }: Facts): number {
  const kills = events.filter((event) => 'kills' in event && event.kills).length * workers;
  const restores = events.filter(({ kind }) => kind === 'restore').length;
  return kills + restores + faults.filter(({ what }) => !INTERRUPTIONS.includes(what.kind)).length;
}
