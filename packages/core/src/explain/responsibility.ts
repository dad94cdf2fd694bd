import type { CustodyEntry, Evidence } from '../ports/ledger/evidence.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { because, messageName } from './words.ts';

/** Who has the duty to move the operation on, and each of its messages that is in custody. */
export function whoActsNext(evidence: Evidence): string[] {
  return [...forOperation(evidence), ...evidence.custody.map(forCustody)];
}

function forOperation({ state, lease, fence, retryAt, custody, contract, effect, review }: Evidence): string[] {
  const { owner } = contract.terms;
  const person = typeof owner === 'string' ? `A person (${quoted(owner)})` : 'A person';
  // A conflicting payload is never run, so holding it does nothing for this operation.
  const inCustody = custody.some(({ cause }: CustodyEntry): boolean => cause !== 'conflict');

  switch (state) {
    case 'received': {
      const delay = retryAt === undefined ? '' : ` No attempt starts before ${retryAt.toISOString()}.`;
      return inCustody ? [] : [`The broker, by delivering the message again.${delay}`];
    }
    case 'reserved':
    case 'pending-effect':
      if (effect) return ['A relay, by publishing its outbox entries. The ack waits for that.'];
      if (review) return [`${person}, who must mend what keeps its record from committing, and redrive it.`];
      if (state === 'pending-effect' && lease.owner === undefined)
        return ['A worker, by recording the effect when it next gets the message.'];
      return [
        `The worker that holds fence ${fence}, until its lease ends at ${lease.expiresAt.toISOString()}. ` +
          `After that, the next delivery ${inCustody ? 'from custody' : 'from the broker'} takes over.`,
      ];
    case 'effect-indeterminate':
      if (review) return [`${person}, who must resolve it. Until then it is not repeated.`];
      return [`${person}, unless reconciliation shows whether it happened. Until then it is not repeated.`];
    case 'terminal-failure':
      return [`${person}. It runs again only by a redrive.`];
    case 'effect-confirmed':
    case 'ack-pending':
    case 'acknowledged':
      return ['Nobody, for this payload. If it is delivered again, it is acknowledged without being run.'];
  }
}

function forCustody({ custodyId, consumer, messageId, cause, reason, dueAt, attention }: CustodyEntry): string {
  const held = `${messageName(messageId)} is in custody as ${printable(custodyId)} (${cause}${because(reason)})`;
  if (attention) return `A person: ${held}, and is ${attention}.`;
  return dueAt === undefined
    ? `A person: ${held}, and no worker will retry it.`
    : `A worker of ${quoted(consumer)}, from ${dueAt.toISOString()}: ${held}.`;
}
