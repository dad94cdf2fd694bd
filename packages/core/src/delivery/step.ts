import type { Handler } from '../handler/handler.ts';
import type { Throttle } from '../limits/throttle.ts';
import type { FormerName } from '../ports/ledger/operation.ts';

/** One of a consumer's handlers, with the hash of its contract there. */
export interface Step {
  readonly handler: Handler;
  readonly contract: string;
  readonly formerNames: readonly FormerName[];
  /** Absent without a rate limit or a breaker. */
  readonly throttle: Throttle | undefined;
}

/** Whether the ack must wait until what the step's operation added to the outbox is published. */
export function awaitsPublication(
  { handler }: Step,
  { config }: { readonly config: { readonly ackAfter: string } },
): boolean {
  return handler.awaitsPublication || config.ackAfter === 'publication';
}
