import { handoverTerms } from '../custody/terms.ts';
import { Refusal } from '../decode/refusal.ts';
import { Proof } from '../gate/proof.ts';
import { readOperation } from '../identify/read-operation.ts';
import type { Feed } from '../intake/feed.ts';
import type { Held } from '../intake/held.ts';
import type { Valve } from '../intake/valve.ts';
import type { Outcome } from '../settle/outcome.ts';
import { refused } from '../settle/outcome.ts';
import { whereToWait } from '../settle/where-to-wait.ts';
import { backoff } from '../time/waiting.ts';
import type { Pipeline, Step } from '../worker/services.ts';
import type { FreeSlot } from './slots.ts';
import { type TurnResult, takeTurn } from './take-turn.ts';

/** Takes turns at one handler's operation until its effect is proven, or the delivery has to leave this worker. */
export async function operate(held: Held, step: Step, feed: Feed, pipeline: Pipeline): Promise<Proof | Outcome> {
  const { runtime, books } = pipeline;
  let alone = false;
  let waitedMs = 0;

  for (let turns = 1; !held.recalled; turns++) {
    const operation = await readOperation(held, step, pipeline);
    if (operation instanceof Refusal) return refused(operation, held);
    const freeSlot = await (step.valve ? slotBeyond(step.valve, held, alone, pipeline) : slot(held, alone, pipeline));
    if (!freeSlot) break;
    let turn: TurnResult;
    try {
      turn = await takeTurn(operation, alone, pipeline);
    } finally {
      freeSlot();
    }
    const { decision, standing } = turn;

    if (decision.next === 'ack' && standing) return Proof.ofEffect(standing);
    if (decision.next === 'hand-over') {
      if (decision.cause === 'conflict' && standing) {
        await books.write((store) => store.recordConflict(standing.operationId, operation.fingerprint, held.arrival));
      }
      return { kind: 'hand-over', terms: handoverTerms(decision.cause, operation, standing) };
    }
    alone = decision.next === 'run-alone';
    if (alone) continue;

    // Another owner may finish at any moment, so it is asked after; a retry is due when the ledger says.
    let pauseMs = backoff(runtime, turns, 10, 1_000);
    if (decision.next === 'wait') {
      const place = whereToWait(decision, {
        scope: feed.subscription.scope,
        delivery: held.delivery,
        ageMs: runtime.now() - held.receivedAt,
        waitedMs,
        capMs: step.handler.policy.lease.capMs,
      });
      if (place === 'broker') return { kind: 'release', delayMs: decision.forMs };
      if (place === 'custody') return { kind: 'hand-over', terms: handoverTerms(decision.cause, operation, standing) };
      pauseMs = decision.cause === 'retry' ? decision.forMs : Math.min(pauseMs, decision.forMs);
    }
    waitedMs += pauseMs;
    await pause(held, pauseMs, pipeline);
  }
  return { kind: 'release', delayMs: 0 };
}

function slot(held: Held, alone: boolean, { requestSlot }: Pipeline): Promise<FreeSlot | undefined> {
  return held.wait<FreeSlot>((grant) => requestSlot(alone, grant));
}

async function slotBeyond(valve: Valve, held: Held, alone: boolean, pipeline: Pipeline): Promise<FreeSlot | undefined> {
  for (let woken = false; ; woken = true) {
    const freeSlot = await slot(held, alone, pipeline);
    const passage = freeSlot && valve.pass(woken);
    if (!freeSlot || passage === 'pass') return freeSlot;
    if (passage === 'probe') {
      return (): void => {
        valve.breaker?.endProbe();
        freeSlot();
      };
    }
    freeSlot();
    // Resting makes room for others, or bad messages alone could fill the consumer and keep the breaker open.
    const rests = valve.breaker?.tripped;
    const tried =
      held.operationIds.length > 0 || held.arrival.via === 'custody' || (held.delivery.receiveCount ?? 1) > 1;
    if (rests) pipeline.room.rest();
    await held.wait<void>((wake) => valve.wait(wake, tried));
    if (rests) pipeline.room.resume();
  }
}

async function pause(held: Held, ms: number, { room, runtime }: Pipeline): Promise<void> {
  room.rest();
  await held.wait<void>((done) => runtime.after(ms, done));
  room.resume();
}
