import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { readOperation } from '../delivery/read-operation.ts';
import { awaitsPublication, type Step } from '../delivery/step.ts';
import { RefusedStatement } from '../errors.ts';
import { type Acquired, acquireSlot, inReadingSlot } from '../intake/acquire-slot.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import { hasOpenEffect } from '../ports/ledger/operation.ts';
import type { Admitting } from '../reserve/admit.ts';
import { type HandoverCause, handoverTerms } from '../reserve/custody-terms.ts';
import { REFUSED_TERMS } from '../reserve/refused.ts';
import { whereToWait } from '../reserve/where-to-wait.ts';
import { type Outcome, RELEASE_NOW, refused } from '../settle/outcome.ts';
import { Proof } from '../settle/proof.ts';
import { backoff, waitAtMost } from '../time/waiting.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import type { Feed } from './feed.ts';
import { acquireSlotAhead } from './reserve-ahead.ts';
import { admitAsNewOwner, type Tried, tryOnce } from './try-once.ts';

const BRIEF_WAIT_MS = 250;

/** Tries one handler's operation until its effect is proven, or the delivery has to leave this worker. */
export async function processOperation(
  inFlight: InFlight,
  step: Step,
  feed: Feed,
  parts: ConsumerParts,
): Promise<Proof | Outcome> {
  try {
    return await tryUntilOutcome(inFlight, step, feed, parts);
  } catch (error) {
    if (!(error instanceof RefusedStatement)) throw error;
    return { kind: 'hand-over', terms: { ...REFUSED_TERMS, operationId: operationIdOf(inFlight, step) } };
  }
}

async function tryUntilOutcome(
  inFlight: InFlight,
  step: Step,
  feed: Feed,
  parts: ConsumerParts,
): Promise<Proof | Outcome> {
  const { runtime, ledger, buffer } = parts;
  let group: number | undefined;
  let waitedMs = 0;
  /** Set while the operation has an outside effect that needs this message, which then may not go back to the broker. */
  let kept: Outcome | undefined;
  for (let tries = 1; !inFlight.cancelled; tries++) {
    const tried = await readAndTry(inFlight, step, tries === 1, group, parts);
    if (!tried) break;
    if (tried === 'slowed') {
      if (parts.buffer.hasSurplus && isWorthReleasing(inFlight, feed)) return RELEASE_NOW;
      continue;
    }
    if (tried instanceof Refusal) return (inFlight.cancelled && kept) || refused(tried, inFlight);
    if (tried === 'held-too-long') return { kind: 'hand-over', terms: throttledTerms(inFlight, step) };

    const { operation, decision, snapshot } = tried;
    const handOver = (cause: HandoverCause): Outcome => ({
      kind: 'hand-over',
      terms: handoverTerms(cause, operation, snapshot),
    });
    if (decision.next === 'ack') {
      inFlight.noteReceipt(decision.receipt);
      return Proof.ofEffect(decision.receipt, inFlight.arrival.id, awaitsPublication(step, parts));
    }
    if (decision.next === 'hand-over') {
      if (decision.cause === 'conflict' && snapshot) {
        await ledger.writeUnlessRefused((store) =>
          store.recordConflict(snapshot.operationId, operation.fingerprint, inFlight.arrival),
        );
      }
      return handOver(decision.cause);
    }
    if (snapshot) {
      const needed = hasOpenEffect(snapshot) && !(decision.next === 'wait' && decision.cause === 'unpublished');
      const cause = snapshot.owner ? 'busy' : snapshot.calls?.inDoubt ? 'reconciling' : 'retry';
      kept = needed ? handOver(cause) : undefined;
    }
    group = decision.next === 'isolate' ? decision.group : undefined;
    if (group !== undefined) continue;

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
      if (place === 'broker') return kept ?? { kind: 'release', delayMs: decision.forMs };
      if (place === 'custody') return handOver(decision.cause);
      const endsAnyTime = decision.cause === 'busy' || decision.cause === 'unpublished';
      pauseMs = endsAnyTime ? Math.min(pauseMs, decision.forMs) : decision.forMs;
    }
    waitedMs += pauseMs;
    await buffer.whileWaiting(
      inFlight,
      inFlight.wait<void>((done) => runtime.after(pauseMs, done)),
    );
  }
  return kept ?? RELEASE_NOW;
}

/** Holds the decoded message and a slot for no longer than one try. Gives `undefined` if the delivery is cancelled first. */
async function readAndTry(
  inFlight: InFlight,
  step: Step,
  isFirstTry: boolean,
  group: number | undefined,
  parts: ConsumerParts,
): Promise<Tried | Refusal | 'held-too-long' | 'slowed' | undefined> {
  const { decoding, lookahead } = parts.buffer;
  const room = decoding.take(inFlight);
  if (room !== true) {
    // Behind slow handlers it must not keep intake from smaller messages, which could run.
    await waitAtMost(parts.runtime, BRIEF_WAIT_MS, room);
    if (!(await parts.buffer.whileWaiting(inFlight, room))) return undefined;
  }
  let freeSlot: Acquired;
  inFlight.hold(() => {
    if (typeof freeSlot === 'function') freeSlot();
    decoding.giveBack(inFlight);
  });
  try {
    const operation = await inReadingSlot(inFlight, parts, () => readOperation(inFlight, step, parts));
    if (!operation || operation instanceof Refusal) return operation;
    let admitting: Admitting | undefined;
    if (isFirstTry && !step.throttle && (lookahead.size > 0 || parts.buffer.hasSurplus)) {
      const ready = await acquireSlotAhead(operation, parts);
      if (typeof ready !== 'object') return ready;
      ({ freeSlot, admitting } = ready);
    } else {
      freeSlot = await acquireSlot(inFlight, step, group, parts);
      if (typeof freeSlot !== 'function') return freeSlot;
    }
    // What a throttle lets through in one moment says nothing of the next.
    if (!step.throttle) lookahead.noteStart();
    return await tryOnce(operation, admitting ?? admitAsNewOwner(operation, false, parts), group, parts);
  } finally {
    inFlight.letGo();
  }
}

/**
 * Whether a message that was taken for quick handlers should go to another worker now that they are slow. That costs it
 * one of its deliveries, so it happens once. An ordered message is never released, nor one whose sender waits: that would
 * be an error to the sender, whose own deadline takes the message into custody.
 */
function isWorthReleasing({ delivery, row }: InFlight, { subscription }: Feed): boolean {
  if (subscription.scope.settleWithinMs !== undefined) return false;
  return row !== undefined || (delivery.orderingKey === undefined && (delivery.receiveCount ?? 1) === 1);
}

function operationIdOf({ operations }: InFlight, { handler }: Step): string | undefined {
  return operations.find(({ identity }) => identity.workflow === handler.policy.workflow)?.operationId;
}

function throttledTerms(inFlight: InFlight, step: Step): CustodyTerms {
  return {
    cause: 'retry',
    reason: 'A breaker or a rate limit has held it back for as long as lease.cap.',
    operationId: operationIdOf(inFlight, step),
    dueInMs: 0,
    holdsFollowers: true,
  };
}
