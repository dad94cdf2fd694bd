import type { CustodyEntry, Evidence } from '../ports/ledger/evidence.ts';
import type { PublicationEvidence } from '../ports/ledger/outbox.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { ADVICE } from './advice.ts';
import { abandonment, effectiveCall, isCompensated, isRunning, pendingCall } from './reading.ts';
import type { Context } from './situation.ts';
import { because, messageName, nameOf } from './words.ts';

/** Who has the duty to move on the operation, and each of its messages in custody, outbox entries and incidents. */
export function whoActsNext(evidence: Evidence, context: Context): string[] {
  const { effect, custody, publications, state } = evidence;
  const { incidents = [] } = context;
  const others = [
    ...custody.map((entry) => forCustody(entry, context)),
    ...publications.flatMap((entry) => forPublication(entry, context)),
    ...incidents.map(({ id, cause }) => `A person, for ${id} (${cause}): ${ADVICE[cause]}`),
  ];
  if (effect || isCompensated(evidence)) return forFinished(evidence, context, others);
  return [...(state === 'terminal-failure' ? forFailed(evidence) : forOpen(evidence, context)), ...others];
}

/** It says "nobody" only where no other line names somebody. */
function forFinished(evidence: Evidence, { rebuild, relatives = [] }: Context, others: string[]): string[] {
  if (rebuild === 'missed')
    return ['Nobody: the rebuild was finished without it. Only another rebuild runs it again.', ...others];
  if (rebuild) return ['Whoever is rebuilding its projection, by sending its message again.', ...others];
  const later = relatives.filter(({ relation }) => relation === 'later-step');
  const stopped = later.find((step) => !step.evidence.effect && !isCompensated(step.evidence));
  if (stopped) {
    const theirs = whoActsNext(stopped.evidence, stopped.context);
    return [...others, ...theirs.map((line) => `For the later step ${nameOf(stopped)}: ${line}`)];
  }
  if (others.length > 0) return others;
  return [evidence, ...later.map((step) => step.evidence)].some(isCompensated)
    ? ['Nobody. If its message is delivered again, it is settled as compensated without being run.']
    : ['Nobody, for this operation. If its message is delivered again, it is not run again.'];
}

function forFailed(evidence: Evidence): string[] {
  const { history, deliveries, custody } = evidence;
  const gaveUp = abandonment(evidence);
  if (gaveUp) return [`No worker will run it again, since ${quoted(gaveUp.by ?? 'a person')} gave it up.`];
  // A message that waits for a worker, as with a correction, has a line of its own.
  if (custody.some(({ dueAt }) => dueAt)) return [];
  if (!isInCustody(evidence)) {
    if (deliveries.at(-1)?.settlement?.disposition === 'dead-lettered')
      return [
        `${personOf(evidence)}. Its message went to dead letters outside the ledger: redrive it, and send that again.`,
      ];
    const last = history.at(-1);
    if (last?.kind === 'returned') return [RETURNED];
    if (last?.by !== undefined && (last.kind === 'discarded' || last.kind === 'terminal')) {
      const what = last.kind === 'discarded' ? 'discarded its message' : 'dismissed it';
      return [`Nobody, since ${quoted(last.by)} ${what}. If that message is sent again, it is a dead letter.`];
    }
  }
  return [`${personOf(evidence)}. It does not run again unless a person says so.`];
}

const RETURNED = 'Whoever reads its queue, since a person returned its message to the broker.';

function forOpen(evidence: Evidence, context: Context): string[] {
  const { state, lease, fence, retryAt, review, history } = evidence;
  const inCustody = isInCustody(evidence);
  const isRecording = effectiveCall(evidence) !== undefined;
  const person = personOf(evidence);
  if (review && isRecording)
    return [`${person}, who must mend what keeps its record from committing and redrive it, or abandon it.`];
  if (review) return [`${person}, who must resolve it. Until then it is not repeated.`];
  // No worker or broker is known to have its message, and its incident says so.
  if (context.incidents?.some(({ cause }) => cause === 'no-message')) return [];

  const pending = isRecording ? undefined : pendingCall(evidence);
  if (pending && state === 'pending-effect') {
    const until = pending.until.toISOString();
    return [`The provider, by giving its result to a lookup or a completion. After ${until}, a person decides.`];
  }
  if (isRunning(evidence, context)) {
    return [
      `The worker that holds fence ${fence}, until its lease ends at ${lease.expiresAt.toISOString()}. ` +
        `After that, the next delivery ${inCustody ? 'from custody' : 'from the broker'} takes over.`,
    ];
  }
  if (inCustody) return [];
  if (history.at(-1)?.kind === 'returned') return [RETURNED];
  const work = isRecording ? 'records its effect' : state === 'effect-indeterminate' && 'reconciles its call';
  const task = work ? `, so that a worker ${work}` : '';
  const isDelayed = retryAt !== undefined && !(context.at && retryAt <= context.at);
  const delay = isDelayed ? ` No attempt starts before ${retryAt.toISOString()}.` : '';
  return [
    hindrance(context, 'Its message is then due from the broker.') ??
      `The broker, by delivering the message again${task}.${delay}`,
  ];
}

function forCustody(entry: CustodyEntry, context: Context): string {
  const { custodyId, consumer, messageId, cause, reason, dueAt, attention } = entry;
  const held = `${messageName(messageId)} is in custody as ${printable(custodyId)} (${cause}${because(reason)})`;
  if (attention) return `A person: ${held}, and is ${attention}. ${ADVICE[attention]}`;
  if (dueAt === undefined) return `A person: ${held}, and no worker will retry it.`;
  const when = cause === 'follower' ? 'after the earlier messages of its ordering key' : `from ${dueAt.toISOString()}`;
  // `attention` has said whether a worker serves it.
  return (
    hindrance({ ...context, isServed: true }, `Until then, ${held}.`) ??
    `A worker of ${quoted(consumer)}, ${when}: ${held}.`
  );
}

function forPublication({ id, destination, state, reason, at }: PublicationEvidence, context: Context): string[] {
  const entry = `outbox entry ${printable(id)} for ${quoted(destination)}`;
  if (state === 'blocked') return [`A person: ${entry} is blocked${because(reason)}. Redrive it, or discard it.`];
  if (state !== 'pending') return [];
  if (context.relayed?.includes(destination) === false)
    return [`A person, by starting a worker with that destination: no live one publishes ${entry}.`];
  const when =
    context.at && at > context.at ? `from ${at.toISOString()}` : 'once no earlier entry of its ordering key waits';
  return [`A relay, by publishing ${entry}, ${when}.`];
}

/** What a person must do before any worker takes its message. */
function hindrance({ pauses: [pause] = [], isServed }: Context, afterwards: string): string | undefined {
  if (pause) {
    const { kind, name, by, reason } = pause;
    return `A person, by resuming the ${kind} ${quoted(name)}, which ${quoted(by)} paused${because(reason)}. ${afterwards}`;
  }
  return isServed === false ? `A person, by starting a worker: no live one has code for it. ${afterwards}` : undefined;
}

/** A conflicting payload is never run, so holding it does nothing for this operation. */
function isInCustody({ custody }: Evidence): boolean {
  return custody.some(({ cause }) => cause !== 'conflict');
}

function personOf({ contract: { terms } }: Evidence): string {
  return typeof terms.owner === 'string' ? `A person (${quoted(terms.owner)})` : 'A person';
}
