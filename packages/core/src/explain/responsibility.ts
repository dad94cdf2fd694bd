import type { CallEvidence, CustodyEntry, Evidence } from '../ports/ledger/evidence.ts';
import type { Incident } from '../ports/ledger/overview.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { ADVICE } from './advice.ts';
import { because, messageName } from './words.ts';

/** Who has the duty to move the operation on, each of its messages that is in custody, and each of its incidents. */
export function whoActsNext(evidence: Evidence, incidents: readonly Incident[]): string[] {
  const finished = evidence.effect !== undefined && evidence.state !== 'pending-effect';
  // Its state alone would name a worker, the broker or nobody, where it is a person's turn.
  const misleads = incidents.some(({ cause }) => (cause === 'no-message' ? !evidence.review : finished));
  return [
    ...(misleads ? [] : forOperation(evidence)),
    ...evidence.custody.map(forCustody),
    ...incidents.map(({ id, cause }) => `A person, for ${id} (${cause}): ${ADVICE[cause]}`),
  ];
}

/** The provider's word that it has a call whose result is still to come. */
export function pendingCall({ calls }: Evidence): CallEvidence['pending'] {
  return calls.find(({ pending, answer }) => pending && !answer)?.pending;
}

/** Whether a call's effect is known and not yet recorded, or its result is still to come. */
export function openCall(evidence: Evidence): 'unrecorded' | 'pending' | undefined {
  if (evidence.state !== 'pending-effect' || evidence.effect) return undefined;
  if (evidence.calls.some(({ answer }) => answer?.effectId !== undefined)) return 'unrecorded';
  return pendingCall(evidence) && 'pending';
}

function forOperation(evidence: Evidence): string[] {
  const { state, calls, lease, fence, retryAt, custody, contract, effect, review, history, onFailure } = evidence;
  const isCompensated = onFailure?.handled !== undefined;
  const pending = calls.some(({ answer }) => answer?.effectId !== undefined) ? undefined : pendingCall(evidence);
  const { owner } = contract.terms;
  const person = typeof owner === 'string' ? `A person (${quoted(owner)})` : 'A person';
  // A conflicting payload is never run, so holding it does nothing for this operation.
  const inCustody = custody.some(({ cause }: CustodyEntry): boolean => cause !== 'conflict');

  switch (state) {
    case 'received': {
      if (!inCustody && history.at(-1)?.kind === 'returned')
        return ['Whoever reads its queue, since a person returned its message to the broker.'];
      const delay = retryAt === undefined ? '' : ` No attempt starts before ${retryAt.toISOString()}.`;
      return inCustody ? [] : [`The broker, by delivering the message again.${delay}`];
    }
    case 'reserved':
    case 'pending-effect':
      if (pending && state === 'pending-effect' && !review) {
        const until = pending.until.toISOString();
        return [`The provider, by giving its result to a lookup or a completion. After ${until}, a person decides.`];
      }
      if (effect || isCompensated) return ['A relay, by publishing its outbox entries. The ack waits for that.'];
      if (review)
        return [`${person}, who must mend what keeps its record from committing and redrive it, or abandon it.`];
      if (state === 'pending-effect' && lease.owner === undefined) {
        const heldUp = custody.some(({ cause, dueAt, attention }) => cause !== 'conflict' && (attention || !dueAt));
        return heldUp ? [] : ['A worker, by recording the effect when it next gets the message.'];
      }
      return [
        `The worker that holds fence ${fence}, until its lease ends at ${lease.expiresAt.toISOString()}. ` +
          `After that, the next delivery ${inCustody ? 'from custody' : 'from the broker'} takes over.`,
      ];
    case 'effect-indeterminate':
      if (review) return [`${person}, who must resolve it. Until then it is not repeated.`];
      return [`${person}, unless reconciliation shows whether it happened. Until then it is not repeated.`];
    case 'terminal-failure':
      if (isCompensated) return ['Nobody. If it is delivered again, it is settled as compensated without being run.'];
      return [`${person}. It runs again only by a redrive.`];
    case 'effect-confirmed':
    case 'ack-pending':
    case 'acknowledged':
      return ['Nobody, for this payload. If it is delivered again, it is acknowledged without being run.'];
  }
}

function forCustody({ custodyId, consumer, messageId, cause, reason, dueAt, attention }: CustodyEntry): string {
  const held = `${messageName(messageId)} is in custody as ${printable(custodyId)} (${cause}${because(reason)})`;
  if (attention) return `A person: ${held}, and is ${attention}. ${ADVICE[attention]}`;
  return dueAt === undefined
    ? `A person: ${held}, and no worker will retry it.`
    : `A worker of ${quoted(consumer)}, from ${dueAt.toISOString()}: ${held}.`;
}
