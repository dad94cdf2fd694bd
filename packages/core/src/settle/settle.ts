import type { CustodySubscription } from '../custody/custody-subscription.ts';
import { type DeadLetterTarget, isDeadLetter, publishCopy } from '../custody/dead-letter.ts';
import { strandedBy } from '../custody/stranded.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import type { DeliveryRenewer } from '../lease/delivery-renewer.ts';
import type { Services } from '../ledger/services.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import type { Arrival } from '../ports/ledger/store.ts';
import { safeReason } from '../privacy/reason.ts';
import { storable } from '../privacy/text.ts';
import { acknowledge, rejectToBroker } from './gate.ts';
import type { Outcome } from './outcome.ts';
import { Proof } from './proof.ts';
import type { Settled } from './recorder.ts';
import type { Sendable, Settler } from './settler.ts';

/** How long a dead letter that cannot leave yet waits in custody: the first time, and from then on. */
const SOON_MS = 5_000;
const AGAIN_MS = 30_000;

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
}

/** Carries out an outcome. */
export function settle(settling: Settling, outcome: Outcome): Promise<Settled> {
  // Worth sending even for a lost delivery: the effect is durable, and the broker may still take it.
  if (outcome.kind === 'ack')
    return send(settling, 'acked', acknowledge(settling.inFlight, outcome.steps, outcome.proofs));
  if (outcome.kind === 'hand-over' && !settling.inFlight.lost) {
    return isDeadLetter(outcome.terms) ? deadLetter(settling, outcome.terms) : handOver(settling, outcome.terms);
  }
  return release(settling, outcome);
}

async function release(settling: Settling, outcome: Outcome): Promise<Settled> {
  const { inFlight, feed } = settling;
  await feed.renewer.drop(inFlight);
  if (outcome.kind === 'release' && !inFlight.lost) {
    return send(settling, 'released', { action: 'release', delivery: inFlight.delivery, delayMs: outcome.delayMs });
  }
  settling.releaseKey();
  return { disposition: 'lost', result: undefined };
}

async function deadLetter(settling: Settling, terms: CustodyTerms): Promise<Settled> {
  const { inFlight, feed, parts } = settling;
  const { deadLetter: target } = parts.config;
  const fields = { messageId: inFlight.arrival.messageId, cause: terms.cause, reason: terms.reason };

  // This worker cannot read a message for which another has called a provider, as during a rolling deploy.
  const stranded = strandedBy(inFlight);
  if (stranded?.hasCalled) {
    parts.log.warn(fields, 'a message with an unfinished outside call was refused, and waits for another worker');
    return handOver(settling, { ...terms, operationId: stranded.operationId, dueInMs: AGAIN_MS });
  }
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
  const trouble = safeReason(copy.reason, { delivery: inFlight.info });
  parts.log.warn({ ...fields, trouble }, 'a dead letter could not be published, so it goes into custody');
  const hopeless = copy.status === 'refused' && copy.permanent;
  const reason = storable(`Its dead-letter copy was not confirmed (${trouble}). ${terms.reason}`);
  const dueInMs = feed.via === 'broker' ? SOON_MS : AGAIN_MS;
  return handOver(settling, { ...terms, reason, dueInMs: hopeless ? undefined : dueInMs });
}

/**
 * Nothing is stored of this one, so its key goes on only once the broker has taken it. Otherwise it comes again first.
 */
async function reject({ inFlight, feed, releaseKey }: Settling, reason: string): Promise<Settled> {
  void feed.renewer.drop(inFlight);
  const result = await feed.settler.send(rejectToBroker(inFlight.delivery, feed.subscription.scope, reason));
  if (result.status === 'refused' || result.status === 'unknown') inFlight.cancelFollowers();
  releaseKey();
  return { disposition: 'dead-lettered', result };
}

async function handOver(settling: Settling, asked: CustodyTerms): Promise<Settled> {
  const { inFlight, feed } = settling;
  const { ledger, custody, log, events, config } = settling.parts;
  const terms: CustodyTerms = {
    ...asked,
    holdsFollowers: asked.holdsFollowers || config.holdFollowers,
    earlierSteps: inFlight.operations.map(({ operationId }) => operationId).filter((id) => id !== asked.operationId),
  };
  const stored = (): void => {
    custody.nudge();
    const { cause, reason, dueInMs } = terms;
    const fields = { messageId: inFlight.arrival.messageId, cause, reason, dueInMs };
    events.emit('custody', {
      consumer: config.name,
      messageId: fields.messageId,
      cause,
      reason,
      needsPerson: dueInMs === undefined,
    });
    if (dueInMs === undefined) log.error(fields, 'a message is in custody, and needs a person');
    else
      log[cause === 'unknown-fingerprint-version' || cause === 'codec-unavailable' ? 'warn' : 'debug'](
        fields,
        'a message waits in custody',
      );
  };

  if (feed.via === 'custody') {
    await feed.renewer.drop(inFlight);
    const result = await custody.keep(inFlight.delivery, terms);
    stored();
    settling.releaseKey();
    return { disposition: 'handed-over', result };
  }
  const { id: deliveryId, consumer } = inFlight.arrival;
  const receipt = await ledger.handovers.add({ deliveryId, consumer, message: inFlight.delivery, terms });
  stored();
  return send(settling, 'handed-over', acknowledge(inFlight, [], [Proof.ofCustody(receipt)]));
}

async function send(
  { inFlight, feed, releaseKey }: Settling,
  disposition: Settled['disposition'],
  settlement: Sendable,
): Promise<Settled> {
  void feed.renewer.drop(inFlight);
  releaseKey();
  return { disposition, result: await feed.settler.send(settlement) };
}
