import { isDeadLetter, publishCopy } from '../custody/dead-letter.ts';
import { strandedBy } from '../custody/stranded.ts';
import { acknowledge, surrender } from '../gate/gate.ts';
import { Proof } from '../gate/proof.ts';
import type { Feed } from '../intake/feed.ts';
import type { Held } from '../intake/held.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import { safeReason } from '../privacy/reason.ts';
import { storable } from '../privacy/text.ts';
import type { Settled } from '../record/recorder.ts';
import type { Pipeline } from '../worker/services.ts';
import type { Outcome } from './outcome.ts';
import type { Sendable } from './settler.ts';

/** How long a dead letter that cannot leave yet waits in custody: the first time, and from then on. */
const SOON_MS = 5_000;
const AGAIN_MS = 30_000;

/** A delivery on its way out. */
export interface Leaving {
  readonly held: Held;
  readonly feed: Feed;
  readonly pipeline: Pipeline;
  /**
   * Lets the next message of the key go on. That is safe once this one is proven or stored, before the broker answers.
   */
  onward(): void;
}

/** Carries out an outcome. */
export function settle(leaving: Leaving, outcome: Outcome): Promise<Settled> {
  // Worth sending even for a lost delivery: the effect is durable, and the broker may still take it.
  if (outcome.kind === 'ack')
    return send(leaving, 'acked', acknowledge(leaving.held.delivery, outcome.proofs, outcome.handlers));
  if (outcome.kind === 'hand-over' && !leaving.held.lost) {
    return isDeadLetter(outcome.terms) ? deadLetter(leaving, outcome.terms) : handOver(leaving, outcome.terms);
  }
  return letGo(leaving, outcome);
}

async function letGo(leaving: Leaving, outcome: Outcome): Promise<Settled> {
  const { held, feed } = leaving;
  await feed.keeper.drop(held);
  if (outcome.kind === 'release' && !held.lost) {
    return send(leaving, 'released', { action: 'release', delivery: held.delivery, delayMs: outcome.delayMs });
  }
  leaving.onward();
  return { disposition: 'lost', result: undefined };
}

async function deadLetter(leaving: Leaving, terms: CustodyTerms): Promise<Settled> {
  const { held, feed, pipeline } = leaving;
  const { deadLetter: target } = pipeline.config;
  const fields = { messageId: held.arrival.messageId, cause: terms.cause, reason: terms.reason };

  // This worker cannot read a message for which another has called a provider, as during a rolling deploy.
  const stranded = strandedBy(held, pipeline);
  if (stranded?.hasCalled) {
    pipeline.log.warn(fields, 'a message with an unfinished outside call was refused, and waits for another worker');
    return handOver(leaving, { ...terms, operationId: stranded.operationId, dueInMs: AGAIN_MS });
  }
  // A message that was run from custody has left its broker, which can no longer be asked to take it.
  if (target === 'custody' || (target === 'broker' && feed.via === 'custody')) {
    return handOver(leaving, terms);
  }
  if (target === 'broker') {
    pipeline.log.error(fields, "a message goes to the broker's dead letters, and needs a person");
    return reject(leaving, terms.reason);
  }

  const copy = await publishCopy(held, terms.cause, target, pipeline.runtime);
  if (copy.status === 'confirmed') {
    pipeline.log.error(fields, 'a message was published as a dead letter, and needs a person');
    return send(leaving, 'dead-lettered', acknowledge(held.delivery, [Proof.ofCopy(copy)], 0));
  }
  const trouble = safeReason(copy.reason, { delivery: held.info });
  pipeline.log.warn({ ...fields, trouble }, 'a dead letter could not be published, so it goes into custody');
  const hopeless = copy.status === 'refused' && copy.permanent;
  const reason = storable(`Its dead-letter copy was not confirmed (${trouble}). ${terms.reason}`);
  const dueInMs = feed.via === 'broker' ? SOON_MS : AGAIN_MS;
  return handOver(leaving, { ...terms, reason, dueInMs: hopeless ? undefined : dueInMs });
}

/**
 * Nothing is stored of this one, so its key goes on only once the broker has taken it. Otherwise it comes again first.
 */
async function reject({ held, feed, onward }: Leaving, reason: string): Promise<Settled> {
  void feed.keeper.drop(held);
  const result = await feed.settler.send(surrender(held.delivery, feed.subscription.scope, reason));
  if (result.status === 'refused' || result.status === 'unknown') held.recallFollowers();
  onward();
  return { disposition: 'dead-lettered', result };
}

async function handOver(leaving: Leaving, asked: CustodyTerms): Promise<Settled> {
  const { held, feed } = leaving;
  const { books, custody, log, events, config } = leaving.pipeline;
  const terms: CustodyTerms = {
    ...asked,
    holdsFollowers: asked.holdsFollowers || config.holdFollowers,
    earlierSteps: held.operationIds.filter((id) => id !== asked.operationId),
  };
  const stored = (): void => {
    custody.nudge();
    const { cause, reason, dueInMs } = terms;
    const fields = { messageId: held.arrival.messageId, cause, reason, dueInMs };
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
    await feed.keeper.drop(held);
    const result = await custody.keep(held.delivery, terms);
    stored();
    leaving.onward();
    return { disposition: 'handed-over', result };
  }
  const receipt = await books.handovers.add({ consumer: held.arrival.consumer, message: held.delivery, terms });
  stored();
  return send(leaving, 'handed-over', acknowledge(held.delivery, [Proof.ofCustody(receipt)], 0));
}

async function send(
  { held, feed, onward }: Leaving,
  disposition: Settled['disposition'],
  settlement: Sendable,
): Promise<Settled> {
  void feed.keeper.drop(held);
  onward();
  return { disposition, result: await feed.settler.send(settlement) };
}
