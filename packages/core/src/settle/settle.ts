import { unservedTerms } from '../custody/binding.ts';
import type { CustodySubscription } from '../custody/custody-subscription.ts';
import { type DeadLetterTarget, isDeadLetter, publishCopy } from '../custody/dead-letter.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import type { DeliveryRenewer } from '../lease/delivery-renewer.ts';
import type { Services } from '../ledger/services.ts';
import { isNearLimit } from '../ports/broker/scope.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Arrival } from '../ports/ledger/arrival.ts';
import type { CustodyCause, CustodyReceipt, CustodyTerms, Handover, Unstorable } from '../ports/ledger/custody.ts';
import { storable } from '../privacy/text.ts';
import { backoff } from '../time/waiting.ts';
import { acknowledge, rejectToBroker } from './gate.ts';
import type { Outcome } from './outcome.ts';
import { Proof } from './proof.ts';
import type { Settled } from './recorder.ts';
import type { Sendable, Settler } from './settler.ts';

/** How long a dead letter that cannot leave yet waits in custody: the first time, and from then on. */
const SOON_MS = 5_000;
const AGAIN_MS = 30_000;

const WORTH_A_WARNING: readonly CustodyCause[] = ['unknown-fingerprint-version', 'codec-unavailable', 'unrouted'];

export interface SettleParts extends Pick<Services, 'runtime' | 'log' | 'events' | 'ledger'> {
  readonly custody: CustodySubscription;
  readonly config: { readonly name: string; readonly deadLetter: DeadLetterTarget; readonly holdFollowers: boolean };
}

/** Where a delivery goes back to. */
export interface SettleFeed {
  readonly via: Arrival['via'];
  readonly subscription: Subscription;
  readonly renewer: DeliveryRenewer;
  readonly settler: Settler;
}

/** A delivery on its way out. */
export interface Settling {
  readonly inFlight: InFlight;
  readonly feed: SettleFeed;
  readonly parts: SettleParts;
  /**
   * Lets the next message of the key go on. That is safe once this one is proven or stored, before the broker answers.
   */
  releaseKey(): void;
  /** Stores the message in place of `parts.ledger`, where there is a shard to choose. */
  readonly store?: ((handover: Handover) => Promise<Stored>) | undefined;
}

/** What came of a handover, and the terms on which it was made. */
export interface Stored<Result = CustodyReceipt | Unstorable> {
  readonly result: Result;
  readonly terms: CustodyTerms;
}

/** Carries out an outcome. */
export function settle(settling: Settling, asked: Outcome): Promise<Settled> {
  const { inFlight, parts } = settling;
  if (asked.kind === 'ack') {
    // Worth sending even for a lost delivery: the effect is durable, and the broker may still take it.
    const ack = acknowledge(inFlight, asked.steps, asked.proofs);
    if (inFlight.row) parts.custody.noteProven(inFlight);
    return send(settling, asked.proofs.some(({ ending }) => ending === 'compensated') ? 'compensated' : 'acked', ack);
  }
  if (asked.kind === 'passed-on') {
    return send(settling, 'handed-over', acknowledge(inFlight, [], [Proof.ofCustody(asked.receipt)]));
  }
  if (inFlight.lost || (inFlight.mustReturn && !inFlight.row)) return release(settling, 0);
  if (asked.kind === 'hand-over') {
    return isDeadLetter(asked.terms) ? deadLetter(settling, asked.terms) : handOver(settling, asked.terms);
  }
  const terms = asked.toSource ? undefined : termsInsteadOfRelease(settling, asked.delayMs);
  return terms ? handOver(settling, terms) : release(settling, asked.delayMs);
}

/** A message is not given back to a broker that is about to give up on it, nor while an outside effect needs it. */
function termsInsteadOfRelease({ inFlight, feed }: Settling, dueInMs: number): CustodyTerms | undefined {
  if (inFlight.row) return undefined;
  if (inFlight.unreached?.hasOpenEffect) {
    return { cause: 'retry', reason: 'A call that was made for it is not yet settled.', dueInMs, holdsFollowers: true };
  }
  if (!isNearLimit(feed.subscription.scope, inFlight.delivery)) return undefined;
  return { cause: 'near-limit', reason: 'The broker is close to giving up on it.', dueInMs, holdsFollowers: true };
}

async function release(settling: Settling, delayMs: number): Promise<Settled> {
  const { inFlight, feed } = settling;
  // Where it is lost or must return, those that were behind it then have been told. Later ones start the key afresh.
  if (!inFlight.lost && !inFlight.mustReturn) inFlight.cancelFollowers();
  await feed.renewer.drop(inFlight);
  if (!inFlight.lost) return send(settling, 'released', { action: 'release', delivery: inFlight.delivery, delayMs });
  settling.releaseKey();
  return { disposition: 'lost', result: undefined };
}

async function deadLetter(settling: Settling, terms: CustodyTerms): Promise<Settled> {
  const { inFlight, feed, parts } = settling;
  const { deadLetter: target } = parts.config;
  const fields = { messageId: inFlight.arrival.messageId, cause: terms.cause, reason: terms.reason };

  // An unfinished operation keeps its message in the ledger, whatever this worker's code makes of it.
  const needing = inFlight.unreached;
  if (needing?.hasOpenEffect) {
    const refused = terms.operationId === undefined;
    const kept = refused
      ? unservedTerms(inFlight, needing, `the deployed code refuses it: ${terms.reason.replace(/\.$/, '')}`)
      : terms;
    return handOver(settling, { ...kept, holdsFollowers: true });
  }
  if (needing) return handOver(settling, terms);
  // A message that was run from custody has left its broker, which can no longer be asked to take it.
  if (target === 'custody' || (target === 'broker' && feed.via === 'custody')) {
    return handOver(settling, terms);
  }
  if (target === 'broker') {
    parts.log.error(fields, "a message goes to the broker's dead letters, and needs a person");
    return reject(settling, terms.reason);
  }

  const copy = await publishCopy(inFlight, terms.cause, target, parts.runtime);
  if (copy.status === 'confirmed') {
    parts.log.error(fields, 'a message was published as a dead letter, and needs a person');
    return send(settling, 'dead-lettered', acknowledge(inFlight, [], [Proof.ofCopy(copy)]));
  }
  const trouble = inFlight.redactor.reason(copy.reason);
  parts.log.warn({ ...fields, trouble }, 'a dead letter could not be published, so it goes into custody');
  const hopeless = copy.status === 'refused' && copy.permanent;
  const reason = storable(`Its dead-letter copy was not confirmed (${trouble}). ${terms.reason}`);
  const dueInMs = feed.via === 'broker' ? SOON_MS : AGAIN_MS;
  return handOver(settling, { ...terms, reason, dueInMs: hopeless ? undefined : dueInMs });
}

/**
 * Nothing is stored of this one, so its key goes on only once the broker has taken it. Otherwise it comes again first.
 */
async function reject({ inFlight, feed, parts, releaseKey }: Settling, reason: string): Promise<Settled> {
  const attemptedAt = parts.runtime.now();
  void feed.renewer.drop(inFlight);
  const result = await feed.settler.send(rejectToBroker(inFlight.delivery, feed.subscription.scope, reason));
  if (result.status === 'refused' || result.status === 'unknown') inFlight.cancelFollowers();
  releaseKey();
  return { disposition: 'dead-lettered', result, attemptedAt };
}

async function handOver(settling: Settling, asked: CustodyTerms): Promise<Settled> {
  const { inFlight, feed } = settling;
  const { custody, log, events, config } = settling.parts;
  const operationId = asked.operationId ?? (asked.gapIn === undefined ? inFlight.unreached?.operationId : undefined);
  const terms: CustodyTerms = {
    ...asked,
    operationId,
    holdsFollowers: asked.holdsFollowers || config.holdFollowers,
    earlierSteps: inFlight.operationsBeside(operationId),
  };
  const announce = ({ cause, reason, dueInMs }: CustodyTerms): void => {
    if (dueInMs !== undefined || inFlight.row) custody.nudge();
    const fields = { messageId: inFlight.arrival.messageId, cause, reason, dueInMs };
    events.emit('custody', {
      consumer: config.name,
      messageId: fields.messageId,
      cause,
      reason,
      needsPerson: dueInMs === undefined,
    });
    if (dueInMs === undefined) log.error(fields, 'a message is in custody, and needs a person');
    else log[WORTH_A_WARNING.includes(cause) ? 'warn' : 'debug'](fields, 'a message waits in custody');
  };

  if (feed.via === 'custody') {
    await feed.renewer.drop(inFlight);
    const result = await custody.keep(inFlight.delivery, terms);
    announce(terms);
    settling.releaseKey();
    return { disposition: 'handed-over', result };
  }
  const stored = await store(settling, terms);
  if (!stored) return release(settling, 0);
  announce(stored.terms);
  return send(settling, 'handed-over', acknowledge(inFlight, [], [Proof.ofCustody(stored.result)]));
}

/**
 * A message that the ledger cannot encrypt waits here, holding up only its own key, until it is stored or cancelled.
 * Releasing it after each try would spend the broker's deliveries.
 */
async function store(settling: Settling, terms: CustodyTerms): Promise<Stored<CustodyReceipt> | undefined> {
  const { inFlight, parts } = settling;
  const { ledger, log, runtime } = parts;
  const { arrival, delivery: message, operations } = inFlight;
  const { id: deliveryId, consumer, messageId } = arrival;
  const handover = { deliveryId, consumer, message, terms, arrival: operations.length === 0 ? arrival : undefined };
  for (let failures = 1; ; failures++) {
    const stored = settling.store
      ? await settling.store(handover)
      : { result: await ledger.handovers.add(handover), terms };
    const { result } = stored;
    if (!('unstorable' in result)) return { ...stored, result };
    const reason = inFlight.redactor.reason(result.unstorable);
    log.error(
      { messageId, cause: terms.cause, reason },
      'a message cannot be stored in custody, so its broker keeps it',
    );
    await inFlight.wait<void>((done) => runtime.after(backoff(runtime, failures, 1_000, AGAIN_MS), done));
    if (inFlight.cancelled) return undefined;
  }
}

async function send(
  { inFlight, feed, parts, releaseKey }: Settling,
  disposition: Settled['disposition'],
  settlement: Sendable,
): Promise<Settled> {
  void feed.renewer.drop(inFlight);
  releaseKey();
  return { disposition, attemptedAt: parts.runtime.now(), result: await feed.settler.send(settlement) };
}
