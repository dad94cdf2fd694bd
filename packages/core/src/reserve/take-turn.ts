import { decode } from '../decode/decode.ts';
import { Refusal } from '../decode/refusal.ts';
import { sharesCommits } from '../handler/handler.ts';
import { fingerprintOf } from '../identify/fingerprint.ts';
import type { Fingerprint, Standing } from '../ports/ledger/standing.ts';
import type { Bid } from '../ports/ledger/store.ts';
import { Attempt } from '../run/attempt.ts';
import { runAttempt } from '../run/run-attempt.ts';
import type { Pipeline } from '../worker/services.ts';
import { type Claimant, type Decision, decide } from './decide.ts';
import { logFields, type Operation } from './operation.ts';

/** Where a turn left the operation, and what is to be done about it. */
export interface TurnResult {
  readonly decision: Decision;
  /** Absent where no operation was created: for a follower, and in a retention gap. */
  readonly standing: Standing | undefined;
}

/** With a handler slot in hand: reads the evidence, reserves the operation if it is free, and makes one attempt. */
export async function takeTurn(operation: Operation, alone: boolean, pipeline: Pipeline): Promise<TurnResult> {
  const { books, runtime, log } = pipeline;
  const { held, identity, fingerprint, contract, occurredAt, messageVersion } = operation;
  const { policy } = operation.handler;
  const bid: Bid = {
    owner: sharesCommits(operation.handler) ? pipeline.commitQueues.newOwner() : runtime.uuid(),
    leaseMs: policy.lease.durationMs,
    contract,
    retentionMs: policy.retentionMs,
  };
  const { arrival } = held;
  // Custody hands out only the first row of a key, so what comes from there has nothing ahead of it.
  const orderingKey = arrival.via === 'broker' ? held.delivery.orderingKey : undefined;

  const askedAt = runtime.now();
  const waivesGap = pipeline.custody.rowOf(held)?.waivedIn.includes(policy.workflow) ?? false;
  const admission = { identity, fingerprint, arrival, bid, orderingKey, occurredAt, messageVersion, waivesGap };
  const { standing: seen, behindCustody, gap } = await books.admissions.add(admission);
  if (!seen) return { decision: { next: 'hand-over', cause: gap ? 'retention-gap' : 'follower' }, standing: undefined };
  if (!held.operationIds.includes(seen.operationId)) held.operationIds.push(seen.operationId);

  const comparable =
    seen.fingerprint.version === fingerprint.version
      ? fingerprint
      : await fingerprintAs(seen.fingerprint, operation, pipeline);
  const payload = comparePayload(comparable, seen.fingerprint);
  const claimant: Claimant = { owner: bid.owner, payload, behindCustody, alone, maxAttempts: policy.retry.attempts };

  let standing = seen;
  const { next } = decide(seen, claimant);
  if (next === 'reserve') {
    standing = await books.write((store) => store.reserve(seen, bid, { alone }));
    if (seen.owner !== undefined && standing.owner === bid.owner) {
      log.warn({ ...logFields(operation), fence: standing.fence }, 'took over from an owner whose lease ran out');
    }
  } else if (next === 'exhaust') {
    const reason = `Its worker died or froze during attempt ${seen.attempts}, while running nothing else.`;
    standing = await books.write((store) => store.exhaust(seen, reason));
  }

  if (decide(standing, claimant).next === 'run') {
    standing = await runAttempt(new Attempt(operation, { standing, owner: bid.owner, askedAt }, pipeline));
  }
  return { decision: decide(standing, claimant), standing };
}

/** The payload's fingerprint under a stored version, or its current one where that version is not known. */
async function fingerprintAs(
  { version }: Fingerprint,
  { handler, held, fingerprint }: Operation,
  pipeline: Pipeline,
): Promise<Fingerprint> {
  // Decoded afresh, since a schema may have changed the first copy.
  const sent = await decode(held, pipeline);
  if (sent instanceof Refusal) throw new Error(sent.reason);
  try {
    return fingerprintOf(handler.policy.fingerprint, sent.value, version) ?? fingerprint;
  } catch {
    // The stored version could read the first payload, so one that it cannot read is another.
    return { version, hash: '' };
  }
}

function comparePayload(ours: Fingerprint, stored: Fingerprint): Claimant['payload'] {
  if (stored.version === ours.version) return stored.hash === ours.hash ? 'same' : 'different';
  return stored.version > ours.version ? 'newer-version' : 'retired-version';
}
