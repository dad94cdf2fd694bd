import { termsIfStranded } from '../custody/stranded.ts';
import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { routeMessage } from '../delivery/route.ts';
import { hasCode, messageOf } from '../errors.ts';
import { safeReason } from '../privacy/reason.ts';
import { canRunAtBroker } from '../reserve/where-to-wait.ts';
import { type Outcome, RELEASE_NOW, refused } from '../settle/outcome.ts';
import { Proof } from '../settle/proof.ts';
import type { Settled } from '../settle/recorder.ts';
import { settle } from '../settle/settle.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import type { Feed } from './feed.ts';
import { processOperation } from './operation.ts';

/** Takes one delivery through every stage, and resolves to its settlement once that is recorded. Never rejects. */
export async function processDelivery(inFlight: InFlight, feed: Feed, parts: ConsumerParts): Promise<Settled> {
  const { buffer, recorder, log } = parts;
  const ticket = feed.order.join(inFlight);
  const settling = { inFlight, feed, parts, releaseKey: ticket.finish };
  buffer.enter(inFlight);
  feed.renewer.keep(inFlight);
  if (ticket.ready) await buffer.whileWaiting(ticket.ready);

  try {
    let outcome: Outcome;
    try {
      outcome = await processSteps(inFlight, feed, parts);
    } finally {
      buffer.markWaiting();
    }
    const settled = await settle(settling, outcome);
    endTrace(inFlight, settled, outcome);
    await recorder.record(inFlight, settled);
    return settled;
  } catch (error) {
    // Nothing was acked, so the broker keeps its duty. What follows in this key must wait for the message to return.
    inFlight.cancelFollowers();
    if (!hasCode(error, 'STOPPING')) {
      const reason = safeReason(messageOf(error), { delivery: inFlight.info });
      log.error({ messageId: inFlight.arrival.messageId, reason }, 'a delivery could not be handled, and is released');
    }
    const settled = await settle(settling, RELEASE_NOW);
    endTrace(inFlight, settled, RELEASE_NOW);
    return settled;
  } finally {
    buffer.leave(inFlight);
  }
}

/** Runs the message's handlers in order, and stops at the first whose effect is not proven. */
async function processSteps(inFlight: InFlight, feed: Feed, parts: ConsumerParts): Promise<Outcome> {
  const { config, runtime } = parts;
  if (config.ackAfter === 'handoff' && feed.via === 'broker' && !inFlight.cancelled) {
    return viaCustody('handoff', 'Its consumer stores every message before it works on it.');
  }
  const steps = config.route ? await routeMessage(config.route, inFlight, parts) : parts.steps;
  if (steps instanceof Refusal) return refused(steps, inFlight);

  const proofs: Proof[] = [];
  for (const step of steps) {
    const heldForMs = runtime.now() - inFlight.receivedAt + step.handler.policy.lease.capMs;
    if (!inFlight.cancelled && !canRunAtBroker(feed.subscription.scope, inFlight.delivery, heldForMs)) {
      return viaCustody('near-limit', 'The broker is close to giving up on it, so it is run from custody.');
    }
    const result = await processOperation(inFlight, step, feed, parts);
    if (!(result instanceof Proof)) return result;
    proofs.push(result);
  }
  const terms = termsIfStranded(inFlight);
  return terms ? { kind: 'hand-over', terms } : { kind: 'ack', steps, proofs };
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
