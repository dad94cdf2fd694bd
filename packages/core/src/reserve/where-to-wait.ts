import type { Delivery } from '../ports/broker/delivery.ts';
import { isNearLimit, type ScopeLabel } from '../ports/broker/scope.ts';
import type { Wait } from './decide.ts';

/** A shorter wait is not worth one of the broker's deliveries. */
const SHORTEST_RELEASE_MS = 1_000;
/** How long, in all, one delivery's retries may take up room in the worker. */
const LONGEST_HOLD_MS = 30_000;
/** A relay that is well needs far less. Messages that wait on a blocked entry must not fill the worker. */
const PUBLICATION_HOLD_MS = 3_000;

export interface Circumstances {
  readonly scope: ScopeLabel;
  readonly delivery: Delivery;
  /** Since its receipt. */
  readonly ageMs: number;
  /** How much of that it has spent waiting here for this operation. */
  readonly waitedMs: number;
  readonly capMs: number;
}

/** Chooses who keeps a message while it waits: this worker, the broker, or the ledger. */
export function whereToWait(
  wait: Omit<Wait, 'next'>,
  { scope, delivery, ageMs, waitedMs, capMs }: Circumstances,
): 'here' | 'broker' | 'custody' {
  if (isNearLimit(scope, delivery) || !canHold(scope, ageMs + wait.forMs + capMs)) return 'custody';
  // Nothing says when these end, and to release the message each time would spend the broker's deliveries.
  if (wait.cause === 'busy' || wait.cause === 'refused') return waitedMs < capMs ? 'here' : 'custody';
  if (wait.cause === 'unpublished') return waitedMs < PUBLICATION_HOLD_MS ? 'here' : 'custody';

  if (wait.releasesKey && delivery.orderingKey !== undefined) return 'custody';

  // Brokers differ in what they deliver after the head of a key comes back, so an ordered message is never released.
  // Nor is one that is put off: that spends no attempt, and must not spend the broker's deliveries.
  const releasable =
    wait.cause === 'retry' && delivery.orderingKey === undefined && wait.forMs <= scope.maxReleaseDelayMs;
  if (releasable && wait.forMs >= SHORTEST_RELEASE_MS) return 'broker';
  return waitedMs + wait.forMs <= LONGEST_HOLD_MS ? 'here' : 'custody';
}

/** Whether an attempt can begin on the broker's copy, which would then be held for up to `heldForMs` since receipt. */
export function canRunAtBroker(scope: ScopeLabel, delivery: Delivery, heldForMs: number): boolean {
  // Every crash of its worker spends one of a message's deliveries, whether or not the message was the cause.
  const cameBack = (delivery.receiveCount ?? 1) > 1;
  return canHold(scope, heldForMs) && !(cameBack && isNearLimit(scope, delivery));
}

function canHold({ lease }: ScopeLabel, ms: number): boolean {
  return lease.kind !== 'message' || lease.totalMs === undefined || ms <= lease.totalMs;
}
