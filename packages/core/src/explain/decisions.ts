import type { ActionFilter, ActionRecord } from '../ports/ledger/activity.ts';
import type { Resolution } from '../ports/ledger/calls.ts';
import type { Evidence } from '../ports/ledger/evidence.ts';
import type { OperationRef } from '../ports/ledger/intervention.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { PauseTarget } from '../ports/ledger/overview.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { openCall } from './reading.ts';

/** The one thing that a decision is about. */
export type DecisionSubject =
  | OperationRef
  | PauseTarget
  | { readonly custodyId: string }
  | { readonly entry: string }
  | { readonly incident: string }
  /** The rebuild of a workflow. */
  | { readonly rebuilt: string };

/** What somebody decides, or asks for. */
export type Decided = Pick<ActionRecord, 'action'> & { readonly terms?: ActionRecord['terms'] | undefined };

/** The terms in which two decisions of one kind can differ. */
const CHOICES = ['outcome', 'effectId', 'newKey', 'separately', 'alreadyDone', 'nothingLost', 'digest'];

/** Tokens, hashes and marks, which only `--json` shows. */
const UNREADABLE = ['preview', 'before', 'after', 'applied'];

/** Enough to get past the requests that lost a race, and changed nothing. */
const LOOKED_AT = 50;

/** The latest decision that changed this thing. */
export async function lastDecision(ledger: Ledger, about: DecisionSubject): Promise<ActionRecord | undefined> {
  const lists = await Promise.all(filtersOf(about).map((filter) => ledger.actions({ ...filter, limit: LOOKED_AT })));
  return lists
    .flat()
    .filter(({ done, messages, terms }) => (done || messages) && !('key' in about && 'entry' in terms))
    .sort((one, other) => other.at.getTime() - one.at.getTime())[0];
}

function filtersOf(about: DecisionSubject): ActionFilter[] {
  if ('rebuilt' in about)
    return (['rebuild', 'finish-rebuild'] as const).map((action) => ({ workflow: about.rebuilt, action }));
  const isPause = 'consumer' in about || ('workflow' in about && !('key' in about));
  return isPause ? (['pause', 'resume'] as const).map((action) => ({ ...about, action })) : [about];
}

/** Whether an operation has a call that can be given this outcome. */
export function canResolve(evidence: Evidence | undefined, { outcome }: Resolution): boolean {
  const call = evidence && openCall(evidence);
  if (call === 'unrecorded') return outcome === 'abandoned';
  return call === 'pending' || evidence?.state === 'effect-indeterminate';
}

export function isRepeatOf(made: ActionRecord, { action, terms = {} }: Decided): boolean {
  return made.action === action && CHOICES.every((name) => (made.terms[name] || false) === (terms[name] || false));
}

/** The answer to a request that changed nothing, because of a decision that came before it. */
export function decidedBefore(made: ActionRecord, asked: Decided): string {
  return isRepeatOf(made, asked)
    ? `Already done ${attribution(made)}.`
    : `Nothing was changed: it was ${verbOf(made)} ${attribution(made)}.`;
}

export function attribution({ by, at, reason }: Pick<ActionRecord, 'by' | 'at' | 'reason'>): string {
  return `by ${printable(by)}, at ${at.toISOString().slice(0, 19).replace('T', ' ')} UTC, because ${quoted(reason)}`;
}

const VERBS: Readonly<Record<ActionRecord['action'], string>> = {
  redrive: 'redriven',
  discard: 'discarded',
  resolve: 'resolved',
  edit: 'edited',
  replace: 'put in place of a failure',
  dismiss: 'dismissed',
  pause: 'paused',
  resume: 'resumed',
  move: 'moved',
  return: 'returned to the broker',
  'declare-loss': 'declared lost',
  import: 'imported',
  erase: 'erased',
  prune: 'pruned',
  rebuild: 'reset for a rebuild',
  'finish-rebuild': 'declared rebuilt',
  place: 'placed on another shard',
  retire: 'retired',
};

/** Whether it is a correction that a worker has refused, or has yet to read. */
export function isUnapplied({ action, terms }: Decided): boolean {
  return (action === 'edit' || action === 'replace') && !terms?.applied;
}

/** Words that follow "it was". */
export function verbOf({ action, terms = {} }: Decided): string {
  if (terms.outcome === 'abandoned') return 'abandoned';
  if (terms.outcome === 'happened') return `resolved as happened (${printable(String(terms.effectId))})`;
  if (terms.outcome === 'not-happened') return `resolved as not happened${terms.newKey ? ', with a new key' : ''}`;
  if (terms.separately) return 'redriven separately';
  if (terms.alreadyDone) return 'marked as done already';
  if (terms.nothingLost) return 'dismissed with nothing lost';
  if (action === 'redrive' && terms.entry) return 'sent again';
  if (isUnapplied({ action, terms })) return 'offered a correction';
  // A later release may have recorded it.
  return VERBS[action] ?? printable(action);
}

/** The terms that `verbOf` leaves unsaid, such as a filter, and that are not among `shown`. */
export function termsOf({ terms, shard }: ActionRecord, shown: readonly string[]): string {
  const unsaid = Object.entries(terms).filter(([name]) => ![...CHOICES, ...UNREADABLE, ...shown].includes(name));
  const words = unsaid.map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  return [...words, ...(shard ? [`on the shard ${shard}`] : [])].join(', ');
}
