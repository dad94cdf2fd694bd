import { termsIfStranded } from '../custody/stranded.ts';
import { Refusal } from '../decode/refusal.ts';
import { hasCode, messageOf } from '../errors.ts';
import { Proof } from '../gate/proof.ts';
import { stepsFor } from '../identify/steps.ts';
import type { Feed } from '../intake/feed.ts';
import type { Held } from '../intake/held.ts';
import type { Turn } from '../intake/lanes.ts';
import { safeReason } from '../privacy/reason.ts';
import type { Recorder, Settled } from '../record/recorder.ts';
import { operate } from '../reserve/operate.ts';
import type { Outcome } from '../settle/outcome.ts';
import { refused } from '../settle/outcome.ts';
import { settle } from '../settle/settle.ts';
import { canRunAtBroker } from '../settle/where-to-wait.ts';
import type { Pipeline } from './services.ts';

/** The whole way of one delivery: its turn, decode, identify, reserve, run, commit, gate, settle, record. */
export async function journey(
  held: Held,
  turn: Turn,
  feed: Feed,
  pipeline: Pipeline,
  recorder: Recorder,
): Promise<void> {
  const { room, log } = pipeline;
  const leaving = { held, feed, pipeline, onward: turn.finish };
  if (turn.ready) {
    room.rest();
    await turn.ready;
    room.resume();
  }
  try {
    let outcome: Outcome;
    try {
      outcome = await handle(held, feed, pipeline);
    } finally {
      room.rest();
    }
    const settled = await settle(leaving, outcome);
    endTrace(held, settled, outcome);
    await recorder.record(held, settled);
  } catch (error) {
    // Nothing was acked, so the broker keeps its duty. What follows in this key must wait for the message to return.
    held.recallFollowers();
    if (!hasCode(error, 'STOPPING')) {
      const reason = safeReason(messageOf(error), { delivery: held.info });
      log.error({ messageId: held.arrival.messageId, reason }, 'a delivery could not be handled, and is released');
    }
    const outcome: Outcome = { kind: 'release', delayMs: 0 };
    endTrace(held, await settle(leaving, outcome), outcome);
  } finally {
    room.leave(held);
  }
}

function endTrace({ traced }: Held, { disposition, result }: Settled, outcome: Outcome): void {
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

async function handle(held: Held, feed: Feed, pipeline: Pipeline): Promise<Outcome> {
  if (pipeline.config.ackAfter === 'handoff' && feed.via === 'broker' && !held.recalled) {
    return viaCustody('handoff', 'Its consumer stores every message before it works on it.');
  }
  const proofs: Proof[] = [];
  const { route } = pipeline.config;
  const steps = route ? await stepsFor(route, held, pipeline) : pipeline.steps;
  if (steps instanceof Refusal) return refused(steps, held);
  for (const step of steps) {
    const heldForMs = pipeline.runtime.now() - held.receivedAt + step.handler.policy.lease.capMs;
    if (!held.recalled && !canRunAtBroker(feed.subscription.scope, held.delivery, heldForMs)) {
      return viaCustody('near-limit', 'The broker is close to giving up on it, so it is run from custody.');
    }
    const result = await operate(held, step, feed, pipeline);
    if (!(result instanceof Proof)) return result;
    proofs.push(result);
  }
  const terms = termsIfStranded(held, pipeline);
  return terms ? { kind: 'hand-over', terms } : { kind: 'ack', proofs, handlers: steps.length };
}

function viaCustody(cause: 'handoff' | 'near-limit', reason: string): Outcome {
  return { kind: 'hand-over', terms: { cause, reason, dueInMs: 0, holdsFollowers: true } };
}
