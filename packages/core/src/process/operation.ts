import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { readOperation } from '../delivery/read-operation.ts';
import type { Step } from '../delivery/step.ts';
import { acquireSlot } from '../intake/acquire-slot.ts';
import { handoverTerms } from '../reserve/custody-terms.ts';
import { whereToWait } from '../reserve/where-to-wait.ts';
import { type Outcome, RELEASE_NOW, refused } from '../settle/outcome.ts';
import { Proof } from '../settle/proof.ts';
import { backoff } from '../time/waiting.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import type { Feed } from './feed.ts';
import { type Tried, tryOnce } from './try-once.ts';

/** Tries one handler's operation until its effect is proven, or the delivery has to leave this worker. */
export async function processOperation(
  inFlight: InFlight,
  step: Step,
  feed: Feed,
  parts: ConsumerParts,
): Promise<Proof | Outcome> {
  const { runtime, ledger, buffer } = parts;
  let alone = false;
  let waitedMs = 0;
  for (let tries = 1; !inFlight.cancelled; tries++) {
    const operation = await readOperation(inFlight, step, parts);
    if (operation instanceof Refusal) return refused(operation, inFlight);

    const freeSlot = await acquireSlot(inFlight, step.throttle, alone, parts);
    if (!freeSlot) break;
    let tried: Tried;
    try {
      tried = await tryOnce(operation, alone, parts);
    } finally {
      freeSlot();
    }

    const { decision, snapshot } = tried;
    if (decision.next === 'ack') return Proof.ofEffect(decision.receipt, inFlight.arrival.id);
    if (decision.next === 'hand-over') {
      if (decision.cause === 'conflict' && snapshot) {
        await ledger.write((store) =>
          store.recordConflict(snapshot.operationId, operation.fingerprint, inFlight.arrival),
        );
      }
      return { kind: 'hand-over', terms: handoverTerms(decision.cause, operation, snapshot) };
    }
    alone = decision.next === 'run-alone';
    if (alone) continue;

    // Another owner may finish at any moment, so it is asked after; a retry is due when the ledger says.
    let pauseMs = backoff(runtime, tries, 10, 1_000);
    if (decision.next === 'wait') {
      const place = whereToWait(decision, {
        scope: feed.subscription.scope,
        delivery: inFlight.delivery,
        ageMs: runtime.now() - inFlight.receivedAt,
        waitedMs,
        capMs: step.handler.policy.lease.capMs,
      });
      if (place === 'broker') return { kind: 'release', delayMs: decision.forMs };
      if (place === 'custody') return { kind: 'hand-over', terms: handoverTerms(decision.cause, operation, snapshot) };
      pauseMs = decision.cause === 'retry' ? decision.forMs : Math.min(pauseMs, decision.forMs);
    }
    waitedMs += pauseMs;
    await buffer.whileWaiting(inFlight.wait<void>((done) => runtime.after(pauseMs, done)));
  }
  return RELEASE_NOW;
}
