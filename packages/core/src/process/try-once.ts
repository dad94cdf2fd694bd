import type { Operation } from '../delivery/operation.ts';
import { awaitsPublication } from '../delivery/step.ts';
import { sharesCommits } from '../handler/handler.ts';
import { REFUSAL_RETRY_MS } from '../ledger/availability.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';
import { type Admitting, admit } from '../reserve/admit.ts';
import { mayCall } from '../reserve/crashes.ts';
import { type Decision, decide, decideCommitted } from '../reserve/decide.ts';
import { reserve } from '../reserve/reserve.ts';
import { Attempt } from '../run/attempt.ts';
import { runAttempt } from '../run/run-attempt.ts';
import type { ConsumerParts } from './consumer-parts.ts';

/** The reservation was asked for and not given: another transaction has the operation's row locked. */
const LOCKED: Decision = { next: 'wait', cause: 'busy', forMs: 1_000 };
const REFUSED: Decision = { next: 'wait', cause: 'refused', forMs: REFUSAL_RETRY_MS };

/** What is to be done about an operation next, and what the ledger last said of it. */
export interface Tried {
  readonly operation: Operation;
  readonly decision: Decision;
  /** Absent where no operation was created: for a follower, in a retention gap, and if the database refuses. */
  readonly snapshot: OperationSnapshot | undefined;
}

export function admitAsNewOwner(operation: Operation, ahead: boolean, parts: ConsumerParts): Admitting {
  const owner = sharesCommits(operation.handler) ? parts.commitQueues.newOwner() : parts.runtime.uuid();
  return admit(operation, owner, ahead, parts);
}

/** With a handler slot in hand: reads the evidence, reserves the operation if it is free, and makes one attempt. */
export async function tryOnce(
  operation: Operation,
  admitting: Admitting,
  group: number | undefined,
  parts: ConsumerParts,
): Promise<Tried> {
  const { concurrency } = parts.config.limits;
  const asker = { group, concurrency, awaitsPublication: awaitsPublication(operation, parts) };
  const reserved = await reserve(operation, admitting, asker, parts);
  if ('refused' in reserved) return { operation, decision: REFUSED, snapshot: reserved.snapshot };
  if ('notCreated' in reserved)
    return { operation, decision: { next: 'hand-over', cause: reserved.notCreated }, snapshot: undefined };

  const { snapshot, claimant } = reserved;
  const decision = decide(snapshot, claimant);
  if (decision.next === 'reserve' || decision.next === 'exhaust') return { operation, decision: LOCKED, snapshot };
  if (decision.next !== 'run') return { operation, decision, snapshot };

  const granted = { snapshot, owner: claimant.owner, askedAt: admitting.askedAt, mayCall: mayCall(snapshot, claimant) };
  const ended = await runAttempt(new Attempt(operation, granted, parts));
  return 'state' in ended
    ? { operation, decision: decide(ended, claimant), snapshot: ended }
    : { operation, decision: decideCommitted(ended, claimant), snapshot };
}
