import { unservedTerms } from '../custody/binding.ts';
import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { isRouted, stepsFor } from '../delivery/route.ts';
import type { Step } from '../delivery/step.ts';
import { hasCode, messageOf, StaleView } from '../errors.ts';
import { inReadingSlot } from '../intake/acquire-slot.ts';
import { canRunAtBroker } from '../reserve/where-to-wait.ts';
import { type Outcome, RELEASE_NOW, RETURN_TO_SOURCE, refused } from '../settle/outcome.ts';
import { Proof } from '../settle/proof.ts';
import type { Settled } from '../settle/recorder.ts';
import { settle } from '../settle/settle.ts';
import { bind, mayHaveRun, termsIfUnserved } from './binding.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import { withinSendersTime } from './deadline.ts';
import type { Feed } from './feed.ts';
import { processOperation } from './operation.ts';
import type { ShardedDelivery } from './shards/sharded-delivery.ts';
import { trialReading } from './trial-reading.ts';

const NEAR_LIMIT = viaCustody('near-limit', 'The broker is close to giving up on it, so it is run from custody.');

/**
 * Takes one delivery through every stage, and resolves to its settlement once that is recorded. Never rejects. `parts` are
 * its feed's. On a sharded ledger, `sharded` chooses those with which its handlers run.
 */
export async function processDelivery(
  inFlight: InFlight,
  feed: Feed,
  parts: ConsumerParts,
  sharded?: ShardedDelivery,
): Promise<Settled> {
  const { buffer, recorder, log } = parts;
  const ticket = feed.order.join(inFlight);
  const settling = { inFlight, feed, parts, releaseKey: ticket.finish, store: sharded?.store };
  buffer.enter(inFlight);
  feed.renewer.keep(inFlight);
  if (ticket.ready) await buffer.whileWaiting(inFlight, ticket.ready);

  const { settleWithinMs } = feed.subscription.scope;
  const work = outcomeOf(inFlight, feed, parts, sharded);
  try {
    const decided = settleWithinMs ? withinSendersTime(work, inFlight, settleWithinMs, parts.runtime) : work;
    const outcome = await (sharded ? sharded.outcome(work, decided) : decided);
    const settled = await settle(settling, outcome);
    endTrace(inFlight, settled, outcome);
    await (sharded ? sharded.record(settled) : recorder.record(inFlight, settled));
    return settled;
  } catch (error) {
    // Nothing was acked, so the broker keeps its duty. What follows in this key must wait for the message to return.
    inFlight.cancelFollowers();
    if (!hasCode(error, 'STOPPING')) {
      const reason = inFlight.redactor.reason(messageOf(error));
      log.error({ messageId: inFlight.arrival.messageId, reason }, 'a delivery could not be handled, and is released');
    }
    const settled = await settle(settling, RETURN_TO_SOURCE);
    endTrace(inFlight, settled, RETURN_TO_SOURCE);
    return settled;
  } finally {
    // A handler may have outlasted its sender. Whatever came of it is in the ledger, where custody's copy finds it.
    if (sharded) await sharded.finished(work);
    else if (settleWithinMs) await Promise.allSettled([work]);
    buffer.leave(inFlight);
  }
}

/** Starts the message's list again if the ledger turns out not to be as this delivery had seen it. */
async function outcomeOf(
  inFlight: InFlight,
  feed: Feed,
  parts: ConsumerParts,
  sharded: ShardedDelivery | undefined,
): Promise<Outcome> {
  try {
    const stopped = inFlight.row && (await trialReading(inFlight, inFlight.row, parts));
    if (stopped) return stopped;
    for (let again = false; ; again = true) {
      const own = sharded ? await sharded.route() : parts;
      if ('kind' in own) return own;
      if (again || mayHaveRun(inFlight, own)) await bind(inFlight, own);
      try {
        return await processSteps(inFlight, feed, own);
      } catch (error) {
        if (!(error instanceof StaleView)) throw error;
        parts.log.warn({ messageId: inFlight.arrival.messageId, reason: error.message }, 'a delivery starts again');
        inFlight.forgetAdmissions();
      }
    }
  } finally {
    parts.buffer.markWaiting(inFlight);
  }
}

/** Runs the message's handlers in order, and stops at the first whose effect is not proven. */
async function processSteps(inFlight: InFlight, feed: Feed, parts: ConsumerParts): Promise<Outcome> {
  const { config, runtime } = parts;
  if (config.ackAfter === 'handoff' && feed.via === 'broker' && !inFlight.cancelled) {
    return viaCustody('handoff', 'Its consumer stores every message before it works on it.');
  }
  // Before anything is decoded, since that may be what has kept it coming back.
  if (!inFlight.cancelled && !canRunAtBroker(feed.subscription.scope, inFlight.delivery, 0)) return NEAR_LIMIT;
  const steps =
    isRouted(inFlight, parts) || inFlight.bound.length > 0
      ? await inReadingSlot(inFlight, parts, () => chooseSteps(inFlight, parts))
      : parts.steps;
  if (!steps) return RELEASE_NOW;
  if ('kind' in steps) return steps;

  const proofs: Proof[] = [];
  for (const step of steps) {
    const heldForMs = runtime.now() - inFlight.receivedAt + step.handler.policy.lease.capMs;
    if (!inFlight.cancelled && !canRunAtBroker(feed.subscription.scope, inFlight.delivery, heldForMs))
      return NEAR_LIMIT;
    const result = await processOperation(inFlight, step, feed, parts);
    if (!(result instanceof Proof)) return result;
    proofs.push(result);
    if (!result.ending) continue;
    const { unreached } = inFlight;
    if (!unreached) break;
    const why = `${step.handler.policy.workflow} now comes before it, and has ended the list`;
    return { kind: 'hand-over', terms: unservedTerms(inFlight, unreached, why) };
  }
  return { kind: 'ack', steps, proofs };
}

/** The message's handlers, unless its route refuses it or they would not come to its own operations. */
async function chooseSteps(inFlight: InFlight, parts: ConsumerParts): Promise<readonly Step[] | Outcome> {
  const steps = await stepsFor(inFlight, parts);
  if (steps instanceof Refusal && steps.cause !== 'unrouted') return refused(steps, inFlight);
  const found = steps instanceof Refusal ? [] : steps;
  const unserved = inFlight.bound.length > 0 && (await termsIfUnserved(inFlight, found, parts));
  if (unserved) return { kind: 'hand-over', terms: unserved };
  return steps instanceof Refusal ? refused(steps, inFlight) : steps;
}

function viaCustody(cause: 'handoff' | 'near-limit', reason: string): Outcome {
  return { kind: 'hand-over', terms: { cause, reason, dueInMs: 0, holdsFollowers: true } };
}

function endTrace({ traced }: InFlight, { disposition, result }: Settled, outcome: Outcome): void {
  if (!traced) return;
  const terms = outcome.kind === 'hand-over' ? outcome.terms : undefined;
  const attributes = {
    'quittance.disposition': disposition,
    'quittance.ack.result': result?.status,
    'quittance.cause': terms?.cause,
  };
  traced.end(
    attributes,
    terms && terms.dueInMs === undefined ? { type: terms.cause, reason: terms.reason } : undefined,
  );
}
